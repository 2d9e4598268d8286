// A call of matmul or gemm, decoded and checked against its buffers. Backends may trust all of it.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "calls/encoded_call.h"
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
  bool is_exchanged;        // Whether a and b have changed places since it was decoded.

  // What the result holds beforehand, in the accumulator's dtype: nothing, totals to go on from, or
  // real chains that have room for all the terms. Only a relay sets this.
  enum class Start { kZero, kTotal, kChain } start;

  DType accumulator() const { return accumulator_of(dtype); }
  int64_t batch_size() const;
  int64_t size() const { return batch_size() * rows.extent * columns.extent; }
  double step_count() const { return double(size()) * (1 + inner.extent / 4); }

  // Returns the offset of one matrix of the batch in each array.
  PerRole locate(int64_t item) const;

  // Rewrites a @ b as the transpose of b.T @ a.T, which has the same bits.
  void exchange_operands();
};

// The inputs are a and b; then c, alpha and beta, or none of them; then an empty array of shape
// (0, inner length). The words are the version, the promoted dtype and the layout of each operand.
// The layouts of a and b are over the batch axes and their own two, and the others over the result.
//
// Batch axes are merged into the rows or columns where they can be. For example, a dense
// (8, 4, 3) @ (3, 5) becomes a single (32, 3) @ (3, 5).
Product decode_product(const EncodedCall& encoded);
void rebind(Product& product, const EncodedCall& encoded);

}  // namespace jax_ops
