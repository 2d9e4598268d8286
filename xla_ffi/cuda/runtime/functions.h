// The kernels that are loaded, in each context. Failures throw std::runtime_error.
#pragma once

#include "cuda/runtime/driver.h"
#include "cuda/runtime/plan.h"

namespace jax_ops::cuda {

// Compiles and loads the kernel, unless the scope's context has it already.
void load_function(const StreamScope& scope, const Kernel& kernel);

// Returns what `load_function` loaded. This never compiles or loads, so it is safe during a
// capture.
Function loaded_function(const StreamScope& scope, const Kernel& kernel);

}  // namespace jax_ops::cuda
