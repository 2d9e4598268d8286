// `reduce_table()`: the active instruction set's kernels of reductions.
#pragma once

#include "cpu/reduce/kernels.h"
#include "cpu/runtime/per_isa.h"

namespace jax_ops {
JAX_OPS_PER_ISA(ReduceTable, reduce_table)
}
