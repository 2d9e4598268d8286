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

class ReductionRunner {
 public:
  // A segment sum writes only the segments that are listed.
  ReductionRunner(const Reduction& call, const ThreadPool& pool, Segments segments = {})
      : call_(call),
        pool_(pool),
        accumulator_(call, std::move(segments)),
        finisher_(call.op, call.types, call.reduced.size) {}

  void run() const {
    const int64_t blocks = accumulator_.block_count();
    if (blocks == 0) return;
    const int64_t work = accumulator_.term_count() + accumulator_.output_count() * kOutputCost;
    const bool splits_every_block =
        blocks < kTasksPerThread * pool_.size() && task_count(work / blocks) >= kTasksPerThread;
    const int64_t tasks = splits_every_block ? 1 : task_count(work);
    pool_.for_each_range(blocks, tasks, [&](int64_t begin, int64_t end) {
      Scratch& scratch = thread_scratch<Scratch>();
      for (int64_t index = begin; index < end; ++index) {
        const OutputBlock block = accumulator_.block(index);
        // Even among many segments, one may hold most of the terms.
        const int64_t terms = block.width * (block.end - block.begin);
        const bool splits = splits_every_block || terms > work / pool_.size();
        compute(block, splits ? task_count(terms) : 1, scratch);
      }
    });
  }

 private:
  // Returns the number of tasks that so many terms are worth.
  int64_t task_count(int64_t terms) const {
    if (pool_.size() == 1) return 1;
    const int64_t terms_per_task = std::max<int64_t>(kTermsPerTask / accumulator_.term_cost(), 1);
    return std::min(terms / terms_per_task, 4 * kTasksPerThread * pool_.size());
  }

  // Writes the outputs of a block, whose terms are split into `parts`.
  void compute(const OutputBlock& block, int64_t parts, Scratch& scratch) const {
    find_totals(block, parts, scratch);
    std::span<const int> doubts = finisher_.finish(scratch.totals, block.width, scratch.results);
    while (!doubts.empty()) {
      const std::span<const int> outputs = doubts.first(std::min(doubts.size(), kDoubtsAtOnce));
      LongAccumulator sums[kDoubtsAtOnce];
      find_exact_sums(block, outputs, parts, scratch, sums);
      finisher_.finish_exactly(sums, outputs, scratch.results);
      doubts = doubts.subspan(outputs.size());
    }
    const int size = size_of(call_.types.result);
    const int64_t first_output = block.segment * call_.kept.size + block.first;
    std::memcpy(call_.output + first_output * size, scratch.results.values, block.width * size);
  }

  // Sets `scratch.totals`.
  void find_totals(const OutputBlock& block, int64_t parts, Scratch& scratch) const {
    if (parts <= 1) return accumulator_.accumulate(block, scratch.tile, scratch.totals);
    std::unique_ptr<Totals> merged;  // This thread takes parts too, and they need its scratch.
    std::mutex mutex;
    for_each_part(block, parts, [&](const OutputBlock& part, Scratch& own) {
      accumulator_.accumulate(part, own.tile, own.totals);
      const std::lock_guard lock(mutex);
      if (merged) return merge(call_.op, call_.types, *merged, own.totals, block.width);
      merged = std::make_unique<Totals>(own.totals);
    });
    scratch.totals = *merged;
  }

  void find_exact_sums(const OutputBlock& block, std::span<const int> outputs, int64_t parts,
                       Scratch& scratch, LongAccumulator* sums) const {
    if (parts <= 1) return accumulator_.accumulate_exactly(block, outputs, scratch.tile, sums);
    std::fill_n(sums, outputs.size(), LongAccumulator{});
    std::mutex mutex;
    for_each_part(block, parts, [&](const OutputBlock& part, Scratch& own) {
      LongAccumulator partial_sums[kDoubtsAtOnce];
      accumulator_.accumulate_exactly(part, outputs, own.tile, partial_sums);
      const std::lock_guard lock(mutex);
      merge_exactly(sums, {partial_sums, outputs.size()});
    });
  }

  // Calls run(part, scratch) on the pool, where a part is the block with only some of its terms.
  template <class Run>
  void for_each_part(const OutputBlock& block, int64_t parts, const Run& run) const {
    parts = std::min(parts, kTasksPerThread * pool_.size());  // Each costs a merge.
    pool_.for_each_range(block.end - block.begin, parts, [&](int64_t begin, int64_t end) {
      OutputBlock part = block;
      part.begin = block.begin + begin;
      part.end = block.begin + end;
      run(part, thread_scratch<Scratch>());
    });
  }

  const Reduction& call_;
  const ThreadPool& pool_;
  const BlockAccumulator accumulator_;
  const Finisher finisher_;
};

// Zeroes the outputs of the segments that have no rows.
void clear_empty_segments(const Reduction& call, const Segments& segments, const ThreadPool& pool) {
  const int64_t row_bytes = call.kept.size * size_of(call.types.result);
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

}  // namespace

void run_reduction(const Reduction& reduction, const ThreadPool& pool) {
  if (reduction.output_count() == 0) return;
  if (reduction.reduced.size == 0) {
    std::memset(reduction.output, 0, reduction.output_count() * size_of(reduction.types.result));
  } else if (can_scatter(reduction)) {
    const std::vector<int64_t> in_doubt = scatter(reduction, pool);
    if (in_doubt.empty()) return;
    ReductionRunner(reduction, pool, sort_into_segments(reduction, in_doubt)).run();
  } else if (reduction.ids) {
    Segments segments = sort_into_segments(reduction);
    clear_empty_segments(reduction, segments, pool);
    ReductionRunner(reduction, pool, std::move(segments)).run();
  } else {
    ReductionRunner(reduction, pool).run();
  }
}

}  // namespace jax_ops::cpu
