#include "cpu/reduce/merge_sums.h"

#include <algorithm>
#include <cstring>

#include "cpu/reduce/finish.h"
#include "cpu/reduce/merge.h"
#include "cpu/runtime/scratch.h"

namespace jax_ops::cpu {
namespace {

// Fewer words than this are not worth waking a thread for.
constexpr int64_t kWordsPerTask = 1 << 17;

struct MergeScratch {
  Totals merged, next;
  bool has_terms[kTileWidth];
  Results results;
};

class MergePlan final : public Plan {
 public:
  explicit MergePlan(const MergeSums& call)
      : call_(call),
        types_{DType::kNone, DType::kNone, call.may_overflow ? DType::kFloat64 : DType::kFloat32,
               call.result},
        finisher_(ReduceOp::kMean, types_, call.divisor) {}

  void run(const ThreadPool& pool) override {
    const bool is_exact = call_.form == SumForm::kExact;
    const int64_t step = (is_exact ? kPadding : kTileWidth) / call_.parts;
    const int64_t tasks = std::min<double>(call_.step_count() / kWordsPerTask, pool.size());
    pool.for_each_range(call_.count, tasks, [&](int64_t begin, int64_t end) {
      MergeScratch& scratch = thread_scratch<MergeScratch>();
      for (int64_t first = begin; first < end; first += step) {
        const int count = std::min(step, end - first), size = call_.parts * size_of(call_.result);
        std::memset(call_.doubts + first, 0, count);
        is_exact ? round_exact_sums(first, count, scratch) : merge_totals(first, count, scratch);
        std::memcpy(call_.values + first * size, scratch.results.values, count * size);
      }
    });
  }

 private:
  // Each of these sets `scratch.results`, for `count` outputs from `first` on.

  void merge_totals(int64_t first, int count, MergeScratch& scratch) const {
    const int parts = call_.parts, width = count * parts;
    const int64_t stride = call_.shards * parts;
    const auto* partials = reinterpret_cast<const PackedTotal*>(call_.partials) + first * stride;
    std::fill_n(scratch.has_terms, width, false);
    for (int64_t shard = 0; shard < call_.shards; ++shard, partials += parts) {
      auto& [hi, lo, error] = (shard == 0 ? scratch.merged : scratch.next).planes;
      for (int i = 0; i < width; ++i) {
        const PackedTotal total = partials[parts == 1 ? i * stride : i / 2 * stride + i % 2];
        hi[i] = total.hi(), lo[i] = total.lo(), error[i] = total.error();
        scratch.has_terms[i] |= total.has_terms();
      }
      if (shard > 0) merge(ReduceOp::kSum, types_, scratch.merged, scratch.next, width);
    }
    for (int i = 0; i < width; ++i) {
      if (!scratch.has_terms[i]) scratch.merged.planes[0][i] = 0.0;
    }
    for (const int i : finisher_.finish(scratch.merged, width, scratch.results)) {
      call_.doubts[first + i / parts] = std::byte{1};
    }
  }

  void round_exact_sums(int64_t first, int count, MergeScratch& scratch) const {
    const int width = count * call_.parts;
    const auto* sums = reinterpret_cast<const PackedSum*>(call_.partials) + first * call_.parts;
    double wide[kPadding] = {};
    for (int i = 0; i < width; ++i) {
      wide[i] = sums[i].round(call_.divisor, call_.result != DType::kFloat64);
    }
    cast_or_copy(wide, DType::kFloat64, scratch.results.values, call_.result, width);
  }

  const MergeSums& call_;
  const ReduceTypes types_;
  const Finisher finisher_;
};

}  // namespace

std::unique_ptr<Plan> plan_merge_sums(const MergeSums& merge, int64_t) {
  if (merge.count == 0) return std::make_unique<EmptyPlan>();
  return std::make_unique<MergePlan>(merge);
}

}  // namespace jax_ops::cpu
