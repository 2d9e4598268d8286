// A product on a CUDA stream.
#pragma once

#include <array>

#include "core/product.h"
#include "cuda/driver.h"
#include "cuda/product_arguments.h"
#include "cuda/source.h"

namespace jax_ops::cuda {

// All that a kernel's source depends on.
struct ProductVariant {
  uint8_t side;  // Of each thread's tile; 0 for the skinny kernel.
  DType dtype;
  std::array<DType, kRoleCount> arrays;
};

struct ProductLaunch {
  ProductVariant variant;
  unsigned blocks;
  ProductArguments arguments;
};

// For a product that is not empty. No choice made here changes a bit of the result.
ProductLaunch plan_launch(Product product);

Source write_source(const ProductVariant& variant);

// Enqueues one kernel, which is compiled and loaded the first time that it is needed.
void run_product(const Product& product, Stream stream);

}  // namespace jax_ops::cuda
