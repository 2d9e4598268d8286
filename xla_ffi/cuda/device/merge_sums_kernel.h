// Device code: a thread merges and rounds the partial sums of one output.
#pragma once

#include "cuda/device/terms.h"
#include "math/common/partial_sums.h"
#include "math/common/sum_estimate.h"

namespace jax_ops::JAX_OPS_ISA {

template <class Result>
__forceinline__ SumRounding<Result> merge_totals(const cuda::MergeArguments& call,
                                                 const PackedTotal* totals) {
  SumEstimate sum = {-0.0, 0.0, 0.0};
  bool has_terms = false;
  JAX_OPS_KEEP_LOOP
  for (int64_t shard = 0; shard < call.shards; ++shard) {
    const PackedTotal total = totals[shard * call.parts];
    sum = sum + SumEstimate{total.hi(), total.lo(), total.error()};
    has_terms |= total.has_terms();
  }
  if (!has_terms) sum.hi = 0.0;
  if (call.divisor > 1) sum = sum / double(call.divisor);
  return round_estimate<Result>(sum, call.may_overflow);
}

template <SumForm kForm, DType... kTypes>
__forceinline__ void merge_sums(const cuda::MergeArguments& call) {
  using Io = TermIo<kTypes...>;
  using Result = typename Io::Result;
  const int64_t output = int64_t(blockIdx.x) * cuda::kBlockThreads + threadIdx.x;
  if (output >= call.count) return;
  bool in_doubt = false;
  JAX_OPS_KEEP_LOOP
  for (int64_t part = 0; part < call.parts; ++part) {
    const int64_t first = output * call.shards * call.parts + part;
    const int64_t place = output * call.parts + part;
    if constexpr (kForm == SumForm::kTotal) {
      const auto rounding =
          merge_totals<Result>(call, static_cast<const PackedTotal*>(call.partials) + first);
      Io::write(call.values, place, rounding.value);
      in_doubt |= any(rounding.in_doubt);
    } else {
      const PackedSum& sum = static_cast<const PackedSum*>(call.partials)[first];
      Io::write(call.values, place, F64(sum.round(call.divisor, !kSame<Result, F64>)));
    }
  }
  static_cast<uint8_t*>(call.doubts)[output] = in_doubt;
}

}  // namespace jax_ops::JAX_OPS_ISA
