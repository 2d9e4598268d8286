// A kernel is one op on one dtype, as a tight loop over contiguous elements.
#pragma once

#include <stddef.h>

#include "core/dtype.h"

namespace jax_ops::cpu {

// Kernels work in whole vectors: their arrays must reach to the next multiple of this.
inline constexpr int kPadding = 64;

// A kernel may write its result over an operand whose elements have the same size. The result must
// not overlap an operand in any other way.
using Kernel = void (*)(const void* const* operands, void* result, size_t count);

struct KernelEntry {
  int code;
  DType dtype;
  Kernel kernel;
};

// The kernels of one family of ops for one instruction set. It is plain data, so that loading the
// library runs no code that the CPU may lack.
struct KernelSet {
  const KernelEntry* entries;
  int size;
};

}  // namespace jax_ops::cpu
