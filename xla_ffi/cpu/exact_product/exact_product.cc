// Cuts an exact product into blocks that suit its shape.
#include "cpu/exact_product/exact_product.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "cpu/exact_product/dots.h"
#include "cpu/exact_product/estimator.h"
#include "math/common/product_results.h"

namespace jax_ops::cpu {
namespace {

using Axis = Product::Axis;

// A block's packed b and its totals share L2.
constexpr int kBlockRows = 384, kBlockColumns = 256;
constexpr int kFewestBlockRows = 48, kColumnUnit = 32;

// With few rows, reading b is most of the work, so its blocks follow its layout and stay in L1.
constexpr int kFewRows = 8;
constexpr int kStreamedColumns = 256, kStreamedDepth = 16;

// Matrices with no more terms in all, counting a few for each result, take a lane each.
constexpr int kTinyWork = 512, kLanesAtOnce = 64, kFewestLanes = 4;

// With no more results for each matrix, lanes would be mostly empty.
constexpr int kFewResults = 4;

// Multiply-adds in float64 that are worth a task: some 20 microseconds.
constexpr double kTaskCost = 1 << 19;

int64_t count_tasks(double cost, int64_t threads) {
  return threads == 1 ? 1 : std::clamp<double>(cost / kTaskCost, 1, 16.0 * threads);
}

// Reading an element costs about as much as 8 multiply-adds, and finishing one as 32.
int64_t count_tasks(const ExactProduct& product, int64_t threads) {
  const double rows = product.rows.extent, columns = product.columns.extent;
  const double per_term =
      rows * columns * (is_double(product.dtype) ? 4 : 1) + 8 * (rows + columns);
  const double terms = double(product.inner.extent) * product.parts() * product.parts();
  return count_tasks(product.batch_size() * (terms * per_term + 32 * rows * columns), threads);
}

// Takes the remainder off `index`, and returns it.
int64_t peel(int64_t& index, int64_t extent) {
  return std::exchange(index, index / extent) % extent;
}

class TilePlan final : public Plan {
 public:
  TilePlan(const ExactProduct& product, int64_t thread_count)
      : product_(product), tasks_(count_tasks(product, thread_count)) {
    const int64_t rows = product.rows.extent, columns = product.columns.extent;
    int most_columns = kBlockColumns;
    if (rows <= kFewRows && std::abs(product.columns.strides[kB]) != 1) {
      most_columns = kColumnUnit;
    } else if (rows <= kFewRows && !is_double(product.dtype) && columns >= kStreamedColumns) {
      most_columns = kStreamedColumns;
      depth_ = kStreamedDepth;
    }
    int64_t down = ceil_div(rows, kBlockRows), across = ceil_div(columns, most_columns);
    const int64_t threads = std::min(thread_count, tasks_);
    const auto leaves_threads_idle = [&] {
      const int64_t blocks = product.batch_size() * down * across;
      return blocks < threads || (blocks < 4 * threads && blocks % threads != 0);
    };
    while (leaves_threads_idle() && columns / (across + 1) >= kColumnUnit) ++across;
    while (leaves_threads_idle() && rows / (down + 1) >= kFewestBlockRows) ++down;
    block_rows_ = round_up(ceil_div(rows, down), 2 * kMaxTileRows);
    block_columns_ = round_up(ceil_div(columns, across), kColumnUnit);
  }

  void run(const ThreadPool& pool) override {
    const Axis &rows = product_.rows, &columns = product_.columns;
    const int64_t down = ceil_div(rows.extent, block_rows_);
    const int64_t across = ceil_div(columns.extent, block_columns_);
    pool.for_each_range(
        product_.batch_size() * down * across, tasks_, [&](int64_t at, int64_t end) {
          Estimator estimator(product_);
          for (; at < end; ++at) {
            int64_t index = at;
            const int64_t top = peel(index, down) * block_rows_;
            const int64_t left = peel(index, across) * block_columns_;
            const int height = std::min(block_rows_, rows.extent - top);
            const int width = std::min(block_columns_, columns.extent - left);
            const Product::PerRole corner =
                columns.moved(rows.moved(product_.locate(index), top), left);
            estimator.multiply_tiles({corner, rows, height, columns, width}, depth_);
          }
        });
  }

 private:
  const ExactProduct& product_;
  const int64_t tasks_;
  int64_t block_rows_, block_columns_;
  int depth_ = kChainLength;
};

// The lanes lie along the product's first batch axis.
class LanePlan final : public Plan {
 public:
  LanePlan(const ExactProduct& product, int64_t thread_count)
      : product_(product), tasks_(count_tasks(product, thread_count)) {}

  void run(const ThreadPool& pool) override {
    const Axis& lanes = product_.batch[0];
    const int64_t groups = ceil_div(lanes.extent, kLanesAtOnce);
    const int64_t blocks = product_.batch_size() / lanes.extent * groups;
    pool.for_each_range(blocks, tasks_, [&](int64_t at, int64_t end) {
      Estimator estimator(product_);
      for (; at < end; ++at) {
        const int64_t first = at % groups * kLanesAtOnce;
        const Product::PerRole matrix = product_.locate(at / groups * lanes.extent + first);
        const int count = std::min<int64_t>(kLanesAtOnce, lanes.extent - first);
        estimator.multiply_lanes(matrix, lanes, count);
      }
    });
  }

 private:
  const ExactProduct& product_;
  const int64_t tasks_;
};

// Threads share the elements or, if those are few, their terms.
class DotPlan final : public Plan {
 public:
  DotPlan(const ExactProduct& product, int64_t thread_count)
      : product_(product), tasks_(count_tasks(product, thread_count)) {}

  void run(const ThreadPool& pool) override {
    const int64_t size = product_.size();
    if (size <= kDotLines && tasks_ > 1) {
      Elements elements;
      return compute_long_dots(product_, locate(0, size, elements), tasks_, pool);
    }
    pool.for_each_range(size, tasks_, [&](int64_t at, int64_t end) {
      for (Elements elements; at < end; at += kDotLines) {
        compute_dots(product_, locate(at, std::min<int64_t>(kDotLines, end - at), elements));
      }
    });
  }

 private:
  using Elements = std::array<Product::PerRole, kDotLines>;

  std::span<const Product::PerRole> locate(int64_t first, size_t count, Elements& elements) const {
    const Axis &rows = product_.rows, &columns = product_.columns;
    for (size_t i = 0; i < count; ++i) {
      int64_t index = first + i;
      const int64_t column = peel(index, columns.extent), row = peel(index, rows.extent);
      elements[i] = columns.moved(rows.moved(product_.locate(index), row), column);
    }
    return {elements.data(), count};
  }

  const ExactProduct& product_;
  const int64_t tasks_;
};

class MergePlan final : public Plan {
 public:
  MergePlan(const ExactMerge& merge, int64_t thread_count)
      : merge_(merge), tasks_(count_tasks(32 * merge.step_count(), thread_count)) {}

  void run(const ThreadPool& pool) override {
    using baseline::merge_shards;
    constexpr void (*kMerges[2][2])(const ExactMerge&, int64_t) = {
        {merge_shards<float, false>, merge_shards<float, true>},
        {merge_shards<double, false>, merge_shards<double, true>}};
    const auto merge_one =
        kMerges[is_double(DType(merge_.accumulator))][merge_.form == ExactForm::kAccumulator];
    pool.for_each_range(merge_.size, tasks_, [&](int64_t at, int64_t end) {
      for (; at < end; ++at) merge_one(merge_, at);
    });
  }

 private:
  const ExactMerge& merge_;
  const int64_t tasks_;
};

}  // namespace

std::unique_ptr<Plan> plan_exact_product(ExactProduct& product, int64_t thread_count) {
  if (product.size() == 0) return std::make_unique<EmptyPlan>();
  if (product.form == ExactForm::kAccumulator) {
    return std::make_unique<DotPlan>(product, thread_count);
  }
  const Axis &rows = product.rows, &columns = product.columns;
  const int64_t results = rows.extent * columns.extent;
  const auto longest = std::ranges::max_element(product.batch, {}, &Axis::extent);
  if (longest != product.batch.end() && longest->extent >= kFewestLanes &&
      product.inner.extent > 0 && product.inner.extent + 4 <= kTinyWork / results) {
    std::iter_swap(product.batch.begin(), longest);
    return std::make_unique<LanePlan>(product, thread_count);
  }
  if (results <= kFewResults) return std::make_unique<DotPlan>(product, thread_count);
  const bool is_wide = std::min(rows.extent, columns.extent) >= kColumnUnit;
  if (is_wide ? rows.strides[kResult] == 1 : rows.extent > columns.extent) {
    product.exchange_operands();
  }
  return std::make_unique<TilePlan>(product, thread_count);
}

std::unique_ptr<Plan> plan_exact_merge(const ExactMerge& merge, int64_t thread_count) {
  if (merge.size == 0) return std::make_unique<EmptyPlan>();
  return std::make_unique<MergePlan>(merge, thread_count);
}

}  // namespace jax_ops::cpu
