// Device code: some threads share the terms of each result. For vectors and tiny matrices.
#pragma once

#include "cuda/device/exact_product/terms.h"

namespace jax_ops::JAX_OPS_ISA {

template <class Types, ExactForm kForm>
__forceinline__ void multiply_exactly_skinny(const cuda::ProductArguments& arguments) {
  using Element = ExactElement<Types, kForm>;
  __shared__ SumEstimate shares[Element::kParts][cuda::kBlockThreads];

  const int results = int(arguments.block_results), thread = threadIdx.x, rank = thread / results;
  int64_t index = int64_t(blockIdx.x) * results + thread % results;
  const bool exists = index < arguments.size;
  const int64_t column = peel(index, arguments.columns.extent);
  const int64_t row = peel(index, arguments.rows.extent);
  const Place place =
      locate_matrix(arguments, index).moved(arguments.rows, row).moved(arguments.columns, column);

  TrackedSum<Element::kDouble> sums[Element::kParts] = {};
  if (exists && kForm != ExactForm::kAccumulator) {
    Element::for_each_term(arguments, place, rank, cuda::kBlockThreads / results,
                           [&](int part, F64 a, F64 b) { sums[part].add(a, b); });
  }
  JAX_OPS_UNROLL
  for (int part = 0; part < Element::kParts; ++part) shares[part][thread] = sums[part].total(0);
  __syncthreads();
  if (!exists || rank != 0) return;

  SumEstimate totals[2] = {surely(0.0), surely(0.0)};
  JAX_OPS_UNROLL
  for (int part = 0; part < Element::kParts; ++part) {
    JAX_OPS_KEEP_LOOP
    for (int i = thread; i < cuda::kBlockThreads; i += results) {
      totals[part] = merged(totals[part], shares[part][i]);
    }
  }
  Element::finish(arguments, place, totals);
}

}  // namespace jax_ops::JAX_OPS_ISA
