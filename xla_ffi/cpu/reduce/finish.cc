#include "cpu/reduce/finish.h"

#include <cstring>

#include "cpu/reduce/table.h"

namespace jax_ops::cpu {

void cast_or_copy(const void* from, DType from_dtype, void* to, DType to_dtype, int count) {
  if (const Kernel cast = find_cast(from_dtype, to_dtype)) return cast(&from, to, count);
  std::memcpy(to, from, count * size_of(to_dtype));
}

Finisher::Finisher(ReduceOp op, ReduceTypes types, int64_t term_count)
    : types_(types),
      divisor_(op == ReduceOp::kMean ? term_count : 1),
      round_(is_rounded_sum(op, types.result) ? reduce_table().round[int(types.result)] : nullptr) {
}

std::span<const int> Finisher::finish(const Totals& totals, int count, Results& results) const {
  if (!round_) {
    cast_or_copy(totals.planes[0], types_.working, results.values, types_.result, count);
    return {};
  }
  const bool may_overflow = types_.working == DType::kFloat64;
  const int doubt_count =
      round_(totals, count, divisor_, may_overflow, results.values, results.doubts);
  return {results.doubts, size_t(doubt_count)};
}

void Finisher::finish_exactly(LongAccumulator* sums, std::span<const int> outputs,
                              Results& results) const {
  // Rounding to odd keeps the second rounding, to a shorter float, from being a double rounding.
  const bool to_odd = types_.result != DType::kFloat64;
  double wide[kPadding] = {};
  for (size_t i = 0; i < outputs.size(); ++i) wide[i] = sums[i].round(divisor_, to_odd);

  alignas(double) std::byte rounded[sizeof wide];
  cast_or_copy(wide, DType::kFloat64, rounded, types_.result, outputs.size());
  const int size = size_of(types_.result);
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::memcpy(results.values + outputs[i] * size, rounded + i * size, size);
  }
}

}  // namespace jax_ops::cpu
