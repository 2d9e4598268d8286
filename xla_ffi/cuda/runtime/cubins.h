// Machine code for kernels: from memory, from the disk cache, or else from NVRTC.
#pragma once

#include <string>

#include "cuda/runtime/compiler.h"
#include "cuda/runtime/plan.h"

namespace jax_ops::cuda {

// The result of one compilation, which may hold several kernels.
struct Cubin {
  std::string id;  // The hash of the image.
  std::string image;
};

// Returns a cubin that holds the kernel, and lasts as long as the process. If the kernel has to be
// compiled, so are the others of its program (cuda/runtime/queue.h), in parallel. Devices of one
// architecture share the work. Throws std::runtime_error if this kernel does not compile.
const Cubin& find_cubin(const Kernel& kernel, Target target);

}  // namespace jax_ops::cuda
