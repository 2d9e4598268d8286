// An elementwise call on a CUDA stream.
#pragma once

#include "core/call.h"
#include "cuda/driver.h"

namespace jax_ops::cuda {

// Enqueues one kernel, which is compiled and loaded the first time that it is needed.
void run_elementwise(const Call& call, Stream stream);

}  // namespace jax_ops::cuda
