// Kernels, compiled and loaded the first time that they are needed.
#pragma once

#include "cuda/driver.h"
#include "cuda/source.h"

namespace jax_ops::cuda {

// From the caches in memory and on disk, or else from NVRTC. Each call loads a new module.
Function load_function(const StreamScope& scope, const Source& source);

// Loads it once for each context, by its name.
Function find_function(const StreamScope& scope, const Source& source);

}  // namespace jax_ops::cuda
