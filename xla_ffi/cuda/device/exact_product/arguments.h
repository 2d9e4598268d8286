// What the host and the kernels of an exact product agree on, besides a product's arguments.
#pragma once

#include "core/exact_product_forms.h"
#include "cuda/device/product/arguments.h"

namespace jax_ops::cuda {

// The side of each thread's tile. Its sums take up to 96 of the thread's 255 registers.
constexpr int exact_tile_side(DType dtype) { return is_double(dtype) || is_complex(dtype) ? 2 : 4; }

}  // namespace jax_ops::cuda
