// Runs the three steps of a reduction on a thread pool: accumulate, merge and finish.
//
// Threads take different blocks of outputs, and then there is nothing to merge. If the blocks are
// too few for that, threads take different parts of one block's terms. A sum that is left in doubt
// goes through the three steps again, with exact accumulators.
#include "cpu/reduce/reduce.h"

#include <cstring>
#include <mutex>

#include "cpu/reduce/accumulate.h"
#include "cpu/reduce/finish.h"
#include "cpu/reduce/merge.h"
#include "cpu/reduce/scatter/scatter.h"
#include "cpu/runtime/scratch.h"

namespace jax_ops::cpu {
namespace {

// Less work than this is not worth waking a thread for.
constexpr int64_t kTermsPerTask = 1 << 16;
constexpr int kTasksPerThread = 4;

// What an output costs, in terms.
constexpr int kOutputCost = 4;

// Sums in doubt are redone so many at a time, since neighbours share cache lines.
constexpr size_t kDoubtsAtOnce = 16;
static_assert(kDoubtsAtOnce <= kPadding);

struct Scratch {
  Tile tile;
  Totals totals;
  Results results;
};

class BlockPlan final : public Plan {
 public:
  // A segment sum writes only the segments that are listed.
  BlockPlan(const Reduction& call, int64_t thread_count, Segments segments = {})
      : call_(call),
        thread_count_(thread_count),
        accumulator_(call, std::move(segments)),
        finisher_(call.op, call.types, call.reduced.size),
        blocks_(accumulator_.block_count()),
        work_(accumulator_.term_count() + accumulator_.output_count() * kOutputCost),
        splits_every_block_(blocks_ > 0 && blocks_ < kTasksPerThread * thread_count &&
                            task_count(work_ / blocks_) >= kTasksPerThread),
        tasks_(splits_every_block_ ? 1 : task_count(work_)) {}

  void run(const ThreadPool& pool) override {
    if (blocks_ == 0) return;
    pool.for_each_range(blocks_, tasks_, [&](int64_t begin, int64_t end) {
      Scratch& scratch = thread_scratch<Scratch>();
      for (int64_t index = begin; index < end; ++index) {
        const OutputBlock block = accumulator_.block(index);
        // Even among many segments, one may hold most of the terms.
        const int64_t terms = block.width * (block.end - block.begin);
        const bool splits = splits_every_block_ || (tasks_ > 1 && terms > work_ / thread_count_);
        compute(block, splits ? task_count(terms) : 1, scratch, pool);
      }
    });
  }

 private:
  // Returns the number of tasks that so many terms are worth.
  int64_t task_count(int64_t terms) const {
    if (thread_count_ == 1) return 1;
    const int64_t terms_per_task = std::max<int64_t>(kTermsPerTask / accumulator_.term_cost(), 1);
    return std::min(terms / terms_per_task, 4 * kTasksPerThread * thread_count_);
  }

  // Writes the outputs of a block, whose terms are split into `parts`.
  void compute(const OutputBlock& block, int64_t parts, Scratch& scratch,
               const ThreadPool& pool) const {
    find_totals(block, parts, scratch, pool);
    const int size = call_.output_bytes();
    std::byte* output = call_.output + (block.segment * call_.kept.size + block.first) * size;
    const bool finishes = call_.form == SumForm::kRounded;
    std::span<const int> doubts =
        finishes ? finisher_.finish(scratch.totals, block.width, scratch.results)
                 : write_partial_sums(scratch, block.width, output);
    while (!doubts.empty()) {
      const std::span<const int> outputs = doubts.first(std::min(doubts.size(), kDoubtsAtOnce));
      LongAccumulator sums[kDoubtsAtOnce];
      find_exact_sums(block, outputs, parts, scratch, pool, sums);
      if (finishes) finisher_.finish_exactly(sums, outputs, scratch.results);
      for (size_t i = 0; !finishes && i < outputs.size(); ++i) {
        reinterpret_cast<PackedSum*>(output)[outputs[i]].set(sums[i]);
      }
      doubts = doubts.subspan(outputs.size());
    }
    if (finishes) std::memcpy(output, scratch.results.values, block.width * size);
  }

  // Writes them from `scratch.totals`, and lists the exact ones that the totals do not settle.
  std::span<const int> write_partial_sums(Scratch& scratch, int count, std::byte* output) const {
    const auto& [hi, lo, error] = scratch.totals.planes;
    size_t doubt_count = 0;
    for (int i = 0; i < count; ++i) {
      if (call_.form == SumForm::kTotal) {
        reinterpret_cast<PackedTotal*>(output)[i] = PackedTotal::of(hi[i], lo[i], error[i]);
      } else if (error[i] == 0) {
        reinterpret_cast<PackedSum*>(output)[i].set(hi[i], lo[i]);
      } else {
        scratch.results.doubts[doubt_count++] = i;
      }
    }
    return {scratch.results.doubts, doubt_count};
  }

  // Sets `scratch.totals`.
  void find_totals(const OutputBlock& block, int64_t parts, Scratch& scratch,
                   const ThreadPool& pool) const {
    if (parts <= 1) return accumulator_.accumulate(block, scratch.tile, scratch.totals);
    std::unique_ptr<Totals> merged;  // This thread takes parts too, and they need its scratch.
    std::mutex mutex;
    for_each_part(block, parts, pool, [&](const OutputBlock& part, Scratch& own) {
      accumulator_.accumulate(part, own.tile, own.totals);
      const std::lock_guard lock(mutex);
      if (merged) return merge(call_.op, call_.types, *merged, own.totals, block.width);
      merged = std::make_unique<Totals>(own.totals);
    });
    scratch.totals = *merged;
  }

  void find_exact_sums(const OutputBlock& block, std::span<const int> outputs, int64_t parts,
                       Scratch& scratch, const ThreadPool& pool, LongAccumulator* sums) const {
    if (parts <= 1) return accumulator_.accumulate_exactly(block, outputs, scratch.tile, sums);
    std::fill_n(sums, outputs.size(), LongAccumulator{});
    std::mutex mutex;
    for_each_part(block, parts, pool, [&](const OutputBlock& part, Scratch& own) {
      LongAccumulator partial_sums[kDoubtsAtOnce];
      accumulator_.accumulate_exactly(part, outputs, own.tile, partial_sums);
      const std::lock_guard lock(mutex);
      merge_exactly(sums, {partial_sums, outputs.size()});
    });
  }

  // Calls run(part, scratch) on the pool, where a part is the block with only some of its terms.
  template <class Run>
  void for_each_part(const OutputBlock& block, int64_t parts, const ThreadPool& pool,
                     const Run& run) const {
    parts = std::min(parts, kTasksPerThread * pool.size());  // Each costs a merge.
    pool.for_each_range(block.end - block.begin, parts, [&](int64_t begin, int64_t end) {
      OutputBlock part = block;
      part.begin = block.begin + begin;
      part.end = block.begin + end;
      run(part, thread_scratch<Scratch>());
    });
  }

  const Reduction& call_;
  const int64_t thread_count_;
  const BlockAccumulator accumulator_;
  const Finisher finisher_;
  const int64_t blocks_, work_;
  const bool splits_every_block_;
  const int64_t tasks_;
};

// Zeroes the outputs of the segments that have no rows.
void clear_empty_segments(const Reduction& call, const Segments& segments, const ThreadPool& pool) {
  const int64_t row_bytes = call.kept.size * call.output_bytes();
  const int64_t empty_outputs = (call.segment_count - segments.count()) * call.kept.size;
  if (empty_outputs == 0) return;
  const int64_t tasks = std::min(empty_outputs / kTermsPerTask, pool.size());
  pool.for_each_range(segments.count() + 1, tasks, [&](int64_t begin, int64_t end) {
    for (int64_t gap = begin; gap < end; ++gap) {
      const int64_t first = gap == 0 ? 0 : segments.number(gap - 1) + 1;
      const int64_t next = gap == segments.count() ? call.segment_count : segments.number(gap);
      std::memset(call.output + first * row_bytes, 0, (next - first) * row_bytes);
    }
  });
}

// A segment sum that sorts its rows. Its blocks depend on the ids, so each run plans them.
class SortingPlan final : public Plan {
 public:
  explicit SortingPlan(const Reduction& call) : call_(call) {}

  void run(const ThreadPool& pool) override {
    Segments segments = sort_into_segments(call_);
    clear_empty_segments(call_, segments, pool);
    BlockPlan(call_, pool.size(), std::move(segments)).run(pool);
  }

 private:
  const Reduction& call_;
};

// A segment sum that scatters its rows, and sorts only those of the segments that are in doubt.
class ScatterPlan final : public Plan {
 public:
  explicit ScatterPlan(const Reduction& call) : call_(call), scatter_(call) {}

  void run(const ThreadPool& pool) override {
    const std::vector<int64_t> in_doubt = scatter_.run(pool);
    if (in_doubt.empty()) return;
    BlockPlan(call_, pool.size(), sort_into_segments(call_, in_doubt)).run(pool);
  }

 private:
  const Reduction& call_;
  const Scatter scatter_;
};

// A sum of no terms.
class ZeroPlan final : public Plan {
 public:
  explicit ZeroPlan(const Reduction& call) : call_(call) {}

  void run(const ThreadPool&) override {
    std::memset(call_.output, 0, call_.output_count() * call_.output_bytes());
  }

 private:
  const Reduction& call_;
};

}  // namespace

std::unique_ptr<Plan> plan_reduction(const Reduction& reduction, int64_t thread_count) {
  if (reduction.output_count() == 0) return std::make_unique<EmptyPlan>();
  if (reduction.reduced.size == 0) return std::make_unique<ZeroPlan>(reduction);
  const bool scatters = reduction.form == SumForm::kRounded && can_scatter(reduction);
  if (scatters) return std::make_unique<ScatterPlan>(reduction);
  if (reduction.ids) return std::make_unique<SortingPlan>(reduction);
  return std::make_unique<BlockPlan>(reduction, thread_count);
}

}  // namespace jax_ops::cpu
