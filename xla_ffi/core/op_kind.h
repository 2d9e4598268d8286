// What the math headers, the program decoder and the backends agree on about an op.
#pragma once

#include "core/dtype.h"

namespace jax_ops {

inline constexpr int kOpCodeLimit = 512;
inline constexpr int kMaxArity = 3;

enum class OpKind {
  kCast,    // Changes the dtype.
  kSelect,  // Its first operand is a bool, whatever the others are.
  kCheap,   // Bound by memory.
  kCostly,  // Bound by arithmetic: threads pay early, and tables pay for narrow floats.
};

// The dtype of an op's operand, when it computes in `dtype`.
constexpr DType operand_dtype(OpKind kind, DType dtype, int operand) {
  return kind == OpKind::kSelect && operand == 0 ? DType::kBool : dtype;
}

}  // namespace jax_ops
