// A call of matmul or gemm, decoded and checked against its buffers. Backends may trust all of it.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "calls/array.h"
#include "core/product_order.h"

namespace jax_ops {

struct Product {
  using PerRole = std::array<int64_t, kRoleCount>;

  struct Axis {
    int64_t extent;
    PerRole strides;  // In elements; 0 for an array that lacks the axis.

    PerRole moved(PerRole offsets, int64_t steps) const {
      for (int role = 0; role < kRoleCount; ++role) offsets[role] += steps * strides[role];
      return offsets;
    }
  };

  DType dtype;  // What the operands are promoted to.
  bool scaled;  // Whether there are c, alpha and beta.
  std::array<Array, kRoleCount> arrays;
  PerRole offsets;
  Axis rows, columns, inner;
  std::vector<Axis> batch;  // From the innermost outwards; none has length 1.

  DType accumulator() const { return accumulator_of(dtype); }
  int64_t batch_size() const;
  int64_t size() const { return batch_size() * rows.extent * columns.extent; }

  // The offsets of one matrix of the batch.
  PerRole locate(int64_t item) const;

  // Computes the same result as the transpose of b.T @ a.T.
  void exchange_operands();
};

// `inputs` are a and b; then c, alpha and beta, or none of them; then an array of shape (0, inner
// length). `words` are the version, the promoted dtype and the layout of each operand: over the
// batch axes and its own two for a and b, and over the result for the others. Batch axes are merged
// into the rows or columns where they can be. Throws std::invalid_argument on any fault.
Product decode_product(std::span<const int64_t> words, std::span<const Array> inputs,
                       std::span<const Array> outputs);

}  // namespace jax_ops
