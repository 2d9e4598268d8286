// Chooses the instruction set at run time.
#pragma once

#include <string_view>
#include <vector>

#include "cpu/runtime/kernel.h"

namespace jax_ops::cpu {

// Lists the instruction sets that this build has and this CPU runs, from the narrowest.
std::vector<std::string_view> available_isas();

// Returns the widest of them that JAX_OPS_ISA allows. Throws std::invalid_argument if it names
// none.
std::string_view active_isa();

// The catalog must list this op code and this dtype.
Kernel find_kernel(int code, DType dtype);

// Returns null if the dtypes are the same. The op code of a cast is the number of its result's
// dtype.
inline Kernel find_cast(DType from, DType to) {
  return from == to ? nullptr : find_kernel(static_cast<int>(to), from);
}

}  // namespace jax_ops::cpu
