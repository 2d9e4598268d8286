// Finds the active instruction set's kernels of scattered sums.
#pragma once

#include "core/types.h"
#include "cpu/reduce/scatter/kernels.h"
#include "cpu/runtime/per_isa.h"

namespace jax_ops {
JAX_OPS_PER_ISA(ScatterTable, scatter_table)
}

namespace jax_ops::cpu {

template <class Term>
const ScatterKernels<Term>& scatter_kernels() {
  if constexpr (kSame<Term, float>) {
    return scatter_table().float32;
  } else {
    return scatter_table().float64;
  }
}

}  // namespace jax_ops::cpu
