// The float64 sine and cosine of one operand, which cost hardly more together than either alone.
#pragma once

#include <stddef.h>

namespace jax_ops::cpu {

// As a Kernel, with two results.
using SinCosKernel = void (*)(const void* x, void* sines, void* cosines, size_t count);

}  // namespace jax_ops::cpu
