// Cuts a product into blocks that suit its shape. No choice made here changes a bit of the result.
#include "cpu/product/product.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "core/float_mode.h"
#include "cpu/product/blocks.h"

namespace jax_ops::cpu {
namespace {

using Axis = Product::Axis;

// A chain's worth of packed b takes 256 KiB, so it stays in L2.
constexpr int kBlockRowBytes = 1024;
constexpr int kBlockRows = 768;

// Blocks are made no smaller than this to keep threads busy.
constexpr int kFewestBlockRowBytes = 256;
constexpr int kFewestBlockRows = 48;

// Multiply-adds of one byte that are worth a task: some 20 microseconds. They cost kLaneCost times
// as much outside tiles, and writing a result costs as much as kFinishCost of them.
constexpr double kTaskCost = 1 << 22;
constexpr int kLaneCost = 8;
constexpr int kFinishCost = 16;

constexpr int kWidestRegisterBytes = 64;

// A matrix of the batch with no more multiply-adds, or no more results, does not repay packing.
constexpr int kTinyWork = 256;
constexpr int kTinyResult = 4;

// Shallow products with no more results for each matrix, or no more columns, skip all staging. A
// block of them has few enough rows to stay in L1 from one pair of columns to the next.
constexpr int kSmallResult = 64;
constexpr int kSmallColumns = 4;
constexpr int kSmallBlockRows = 128;

// A product with few results and many chains is shared out along its inner axis.
constexpr int kFewResults = 4096;
constexpr int kFewMatrices = 8;
constexpr int kManyChains = 8;
constexpr int kWaveBytes = 1 << 20;

// `outer` holds the batch axes that lie outside the blocks, and `inside` those that each block
// repeats over while its operands are in cache.
struct Blocking {
  void (BlockWorker::*multiply)(const Block&);
  Axis down, across;
  int block_rows, block_columns;
  std::vector<Axis> inside, outer;
};

constexpr Axis kNoAxis = {1, {}};

// Returns the size that cuts `extent` into `count` blocks of whole units, as evenly as can be.
int even_block(int64_t extent, int64_t count, int unit) {
  return static_cast<int>(round_up(ceil_div(extent, count), unit));
}

Blocking plan_tiles(const Product& product, int64_t threads) {
  const int size = size_of(product.accumulator());
  const AccumulatorKernels& kernels = kernels_for(product.accumulator());
  const int64_t rows = product.rows.extent, row_bytes = product.columns.extent * size;
  int64_t down = ceil_div(rows, kBlockRows), across = ceil_div(row_bytes, kBlockRowBytes);
  const auto leaves_threads_idle = [&] {
    const int64_t blocks = product.batch_size() * down * across;
    return blocks < threads || (blocks < 4 * threads && blocks % threads != 0);
  };
  // Cutting the columns costs least, since each block packs its own part of b.
  while (leaves_threads_idle() && row_bytes / (across + 1) >= kFewestBlockRowBytes) ++across;
  while (leaves_threads_idle() && rows / (down + 1) >= kFewestBlockRows) ++down;
  const int tile_columns = kernels.tile_columns / (is_complex(product.accumulator()) ? 2 : 1);
  return {&BlockWorker::multiply_tiles,
          product.rows,
          product.columns,
          even_block(rows, down, kernels.tile_rows),
          even_block(product.columns.extent, across, tile_columns),
          {},
          product.batch};
}

bool has_adjacent_lanes(const Axis& lanes) {
  return std::abs(lanes.strides[kA]) <= 1 && std::abs(lanes.strides[kB]) <= 1;
}

Blocking plan_lanes(const Product& product, const Axis& lanes, std::vector<Axis> inside,
                    std::vector<Axis> outer, int64_t threads) {
  int count;
  if (has_adjacent_lanes(lanes)) {
    // Long runs of adjacent lanes stream best.
    const int64_t blocks = round_up(ceil_div(lanes.extent, kMaxChainLanes), threads);
    count = even_block(lanes.extent, blocks, kPadding);
  } else {
    // Each lane is a stream of its own, and prefetchers follow few.
    const int64_t wanted = std::min<int64_t>(ceil_div(4096, product.inner.extent + 1), 256);
    count = round_up(wanted, kWidestRegisterBytes / size_of(product.accumulator()));
  }
  return {
      &BlockWorker::multiply_lanes, kNoAxis, lanes, 1, count, std::move(inside), std::move(outer)};
}

std::vector<Axis> without(const std::vector<Axis>& axes, std::vector<Axis>::const_iterator axis) {
  std::vector<Axis> others = axes;
  others.erase(others.begin() + (axis - axes.begin()));
  return others;
}

// Plans a batch of small matrices, or many short rows times one. Lanes do better where the terms
// can be loaded as vectors, and for single dot products. May exchange the operands.
std::optional<Blocking> plan_small(Product& product) {
  if (!is_plain_and_shallow(product)) return {};
  const Axis &rows = product.rows, &columns = product.columns;
  const int64_t results = rows.extent * columns.extent;
  const auto longest = std::ranges::max_element(product.batch, {}, &Axis::extent);
  if (longest != product.batch.end() && results <= kSmallResult) {
    if (has_adjacent_lanes(*longest) || (results == 1 && product.inner.extent >= 4)) return {};
    const int height = rows.extent, matrices = kSmallBlockRows / height;
    return Blocking{&BlockWorker::multiply_small,   rows, *longest, height, matrices, {},
                    without(product.batch, longest)};
  }
  const Axis& longer = rows.extent >= columns.extent ? rows : columns;
  const int64_t width = results / longer.extent;
  if (width == 1 || width > kSmallColumns || has_adjacent_lanes(longer)) return {};
  if (&longer == &columns) product.exchange_operands();
  return Blocking{
      &BlockWorker::multiply_small, rows, kNoAxis, kSmallBlockRows, 1, {}, product.batch};
}

// This may exchange the operands.
Blocking choose_blocking(Product& product, int64_t threads) {
  if (std::optional<Blocking> blocking = plan_small(product)) return std::move(*blocking);
  const Axis &rows = product.rows, &columns = product.columns;
  const bool complex = is_complex(product.accumulator());
  const int narrow = kernels_for(product.accumulator()).tile_columns / (complex ? 2 : 1);
  const bool wide = std::min(rows.extent, columns.extent) >= narrow;
  if (wide ? rows.strides[kResult] == 1 : rows.extent > columns.extent) product.exchange_operands();
  if (product.start == Product::Start::kChain) return plan_tiles(product, threads);

  const int64_t results = rows.extent * columns.extent, depth = product.inner.extent;
  const auto longest = std::ranges::max_element(product.batch, {}, &Axis::extent);
  if (longest != product.batch.end() && longest->extent > columns.extent &&
      (results <= kTinyResult || depth <= kTinyWork / results)) {
    return plan_lanes(product, *longest, {columns, rows}, without(product.batch, longest), threads);
  }
  if (depth == 0 || (rows.extent == 1 && (!complex || results <= kTinyResult))) {
    return plan_lanes(product, columns, {rows}, product.batch, threads);
  }
  return plan_tiles(product, threads);
}

int64_t count_positions(const std::vector<Axis>& axes) {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.extent;
  return count;
}

Block find_block(const Blocking& blocking, Product::PerRole offsets, int64_t index) {
  // Moves to the block's place along an axis, and gives its length there.
  const auto place = [&](const Axis& axis, int block_size) {
    if (axis.extent <= block_size) return static_cast<int>(axis.extent);
    const int64_t count = ceil_div(axis.extent, block_size), start = index % count * block_size;
    index /= count;
    offsets = axis.moved(offsets, start);
    return static_cast<int>(std::min<int64_t>(block_size, axis.extent - start));
  };
  for (const Axis& axis : blocking.inside) place(axis, 1);
  const int columns = place(blocking.across, blocking.block_columns);
  const int rows = place(blocking.down, blocking.block_rows);
  for (const Axis& axis : blocking.outer) place(axis, 1);
  return {offsets, blocking.down, rows, blocking.across, columns};
}

// Returns the number of tasks that the product is worth.
double tasks_worth_of(const Product& product) {
  const bool skinny = std::min(product.rows.extent, product.columns.extent) < 4;
  const double bytes = double(product.size()) * size_of(product.accumulator());
  const double steps = double(product.inner.extent) * (is_complex(product.accumulator()) ? 2 : 1);
  return bytes * (steps * (skinny ? kLaneCost : 1) + kFinishCost) / kTaskCost;
}

// Threads take different blocks of the result.
class BlockPlan final : public Plan {
 public:
  // This may exchange the operands.
  BlockPlan(Product& product, int64_t thread_count)
      : product_(product),
        tasks_worth_(std::max(tasks_worth_of(product), 1.0)),
        threads_(std::min<double>(thread_count, tasks_worth_)),
        blocking_(choose_blocking(product, threads_)),
        repeats_(count_positions(blocking_.inside)),
        blocks_(repeats_ * ceil_div(blocking_.down.extent, blocking_.block_rows) *
                ceil_div(blocking_.across.extent, blocking_.block_columns) *
                count_positions(blocking_.outer)) {}

  void run(const ThreadPool& pool) override {
    if (threads_ == 1) return run_blocks(0, blocks_);
    const int64_t tasks = std::min<double>(tasks_worth_, 16.0 * threads_);
    const int64_t blocks_per_task = round_up(std::max<int64_t>(blocks_ / tasks, 1), repeats_);
    pool.for_each_chunk(ceil_div(blocks_, blocks_per_task), [&](int64_t task) {
      run_blocks(task * blocks_per_task, std::min(blocks_, (task + 1) * blocks_per_task));
    });
  }

 private:
  void run_blocks(int64_t begin, int64_t end) const {
    const DefaultFloatMode keep_subnormals;
    BlockWorker worker(product_);
    for (int64_t index = begin; index < end; ++index) {
      (worker.*blocking_.multiply)(find_block(blocking_, product_.offsets, index));
    }
  }

  const Product& product_;
  const double tasks_worth_;
  const int64_t threads_;
  const Blocking blocking_;
  const int64_t repeats_, blocks_;
};

// A wave is `count` chains of `depth` terms of each result, as a batch of products.
class Wave {
 public:
  Wave(const Product& product, int64_t count, int64_t depth, int64_t thread_count)
      : count(count),
        length(count * depth),
        chains_(chains_of(product, count, depth)),
        plan_(chains_, thread_count),
        exchanges_(chains_.is_exchanged != product.is_exchanged) {}

  // Writes the chains that start at `offsets` to `sums`, one matrix of results after another.
  void run(const Product& product, Product::PerRole offsets, char* sums, const ThreadPool& pool) {
    for (const Role role : {kA, kB}) {
      const Role other = role == kA ? kB : kA, own = exchanges_ ? other : role;
      chains_.arrays[own].data = product.arrays[role].data;
      chains_.offsets[own] = offsets[role];
    }
    chains_.arrays[kResult].data = reinterpret_cast<std::byte*>(sums);
    plan_.run(pool);
  }

  const int64_t count, length;

 private:
  static Product chains_of(const Product& product, int64_t count, int64_t depth) {
    Product chains = product;
    chains.scaled = false;
    chains.start = Product::Start::kZero;
    chains.arrays[kResult] = {nullptr, product.accumulator(), {}};
    chains.offsets = {};
    chains.inner.extent = depth;
    chains.columns.strides[kResult] = 1;
    chains.rows.strides[kResult] = product.columns.extent;
    chains.batch = {{count, product.inner.moved({}, kChainLength)}};
    chains.batch[0].strides[kResult] = product.rows.extent * product.columns.extent;
    return chains;
  }

  Product chains_;
  BlockPlan plan_;
  const bool exchanges_;
};

// Computes waves of chains side by side, and adds each wave to the totals in order.
class WavePlan final : public Plan {
 public:
  WavePlan(const Product& product, int64_t thread_count) : product_(product) {
    const int64_t results = product.rows.extent * product.columns.extent;
    const int64_t longest = kWaveBytes / size_of(product.accumulator()) / results;
    const int64_t chains = product.inner.extent / kChainLength;
    const auto add = [&](int64_t count, int64_t depth) {
      if (count == 0 || depth == 0) return;
      waves_.push_back(std::make_unique<Wave>(product, count, depth, thread_count));
    };
    if (chains >= longest) add(longest, kChainLength);
    add(chains % longest, kChainLength);
    add(1, product.inner.extent % kChainLength);
  }

  void run(const ThreadPool& pool) override {
    const DefaultFloatMode keep_subnormals;
    for (int64_t item = 0; item < product_.batch_size(); ++item) {
      run_matrix(product_.locate(item), pool);
    }
  }

 private:
  void run_matrix(const Product::PerRole& offsets, const ThreadPool& pool) {
    const DType accumulator = product_.accumulator();
    const int rows = product_.rows.extent, columns = product_.columns.extent;
    const int results = rows * columns;
    const int real_numbers = is_complex(accumulator) ? 2 * results : results;
    static thread_local Buffer totals_buffer, sums_buffer;
    char* totals = totals_buffer.zeros(results, accumulator);
    const Block whole = {offsets, product_.rows, rows, product_.columns, columns};
    BlockWorker(product_).resume(whole, totals, columns);
    int64_t start = 0;
    for (const std::unique_ptr<Wave>& wave : waves_) {
      char* sums = sums_buffer.reserve(wave->count * results, accumulator);
      for (; wave->length <= product_.inner.extent - start; start += wave->length) {
        wave->run(product_, product_.inner.moved(offsets, start), sums, pool);
        kernels_for(accumulator).add_rows(sums, wave->count, real_numbers, totals);
      }
    }
    BlockWorker(product_).finish(whole, totals, columns);
  }

  const Product& product_;
  std::vector<std::unique_ptr<Wave>> waves_;  // From the longest. Each runs as often as it fits.
};

}  // namespace

std::unique_ptr<Plan> plan_product(Product& product, int64_t thread_count) {
  if (product.size() == 0) return std::make_unique<EmptyPlan>();
  const int64_t matrices = product.batch_size(), results = product.size() / matrices;
  // A long row of results already has lanes and blocks enough.
  const bool few = results <= kFewResults &&
                   std::max(product.rows.extent, product.columns.extent) <= kFewResults / 16;
  if (!few || matrices >= kFewMatrices || product.inner.extent < kManyChains * kChainLength) {
    return std::make_unique<BlockPlan>(product, thread_count);
  }
  return std::make_unique<WavePlan>(product, thread_count);
}

}  // namespace jax_ops::cpu
