// Finds the active instruction set's kernels of reductions.
#pragma once

#include "cpu/reduce/kernels.h"
#include "cpu/runtime/per_isa.h"

namespace jax_ops {
JAX_OPS_PER_ISA(ReduceTable, reduce_table)
}

namespace jax_ops::cpu {

inline const ReduceKernels& find_reduce_kernels(ReduceOp op, ReduceTypes types) {
  const ReduceTable& table = reduce_table();
  const int working = int(types.working);
  if (op == ReduceOp::kMax) return table.max[working];
  if (op == ReduceOp::kMin) return table.min[working];
  return is_rounded_sum(op, types.result) ? table.rounded_sum[working]
                                          : table.wrapping_sum[working];
}

}  // namespace jax_ops::cpu
