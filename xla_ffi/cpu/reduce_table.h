// `reduce_table()`: the active instruction set's kernels of reductions.
#pragma once

#include "cpu/per_isa.h"
#include "cpu/reduce_kernels.h"

namespace jax_ops {
JAX_OPS_PER_ISA(ReduceTable, reduce_table)
}
