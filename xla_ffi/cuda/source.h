// Writes a program's kernel, from numbers that were validated and names in the catalog.
#pragma once

#include <string>

#include "calls/program.h"
#include "cuda/runtime/plan.h"
#include "cuda/variant.h"

namespace jax_ops::cuda {

Source write_source(const Program& program, const Variant& variant);

// The kernel that reduces the one output of `program`. `parameters` are those of `map_reduce` in
// cuda/device/reduce_kernel.h, and `variant` has a width of 1.
Source write_source(const std::string& op, const std::string& parameters, const Program& program,
                    const Variant& variant);

}  // namespace jax_ops::cuda
