// A nest, decoded and checked against its buffers: elementwise work along rows, with reductions of
// those rows anywhere in it. It runs only on CUDA, and no exported program holds one.
#pragma once

#include "calls/elementwise.h"
#include "core/reduce_op.h"

namespace jax_ops {

// An instruction whose code is this, plus a ReduceOp, reduces each row of its one operand.
inline constexpr int kFirstReductionCode = kOpCodeLimit;

inline constexpr int kLongestNestRow = 4096;

struct Nest {
  std::vector<Array> arrays;  // The inputs, and then the outputs.
  Program program;
  std::vector<bool> is_per_row;  // For each value, whether all of a row shares it.
  Loop rows;                     // With a layout for each array.
  int64_t length;                // Of a row.
  std::vector<int64_t> steps;    // Each array's stride along a row.
};

// The words are the version; the rank and the shape of the loop, and which of its axes the rows lie
// along; a program; and each input's layout. An output is dense, without that axis if it has one
// value for each row.
Nest decode_nest(const EncodedCall& encoded);

}  // namespace jax_ops
