// The order of a product's operations, which every backend follows.
//
// The inner axis is cut into chains of kChainLength terms, of which the last may be shorter. A
// chain starts at +0 and takes in its terms in turn, each with one fused multiply-add. The total
// starts at +0 and adds the chains in turn. A complex chain is made of four real ones, as
// (re re - im im, re im + im re), so that the operands can change places without changing a bit.
//
// A total is never -0, so a kernel may pad a chain with products of zeros.
#pragma once

#include "core/dtype.h"

namespace jax_ops {

inline constexpr int kChainLength = 256;

// The arrays of result = alpha * a @ b + beta * c.
enum Role { kA, kB, kC, kAlpha, kBeta, kResult, kRoleCount };

// Integers wrap, so their sign does not matter. A float sum of zeros and ones is an `or` that
// cannot overflow.
constexpr DType accumulator_of(DType dtype) {
  if (dtype == DType::kBool || is_narrow(dtype)) return DType::kFloat32;
  if (dtype <= DType::kUint64) return size_of(dtype) == 8 ? DType::kUint64 : DType::kUint32;
  return dtype;
}

// What an operand is cast to on its way to the accumulator. The scales are not made narrow.
constexpr DType promoted_dtype(DType dtype, Role role) {
  return is_narrow(dtype) && (role == kAlpha || role == kBeta) ? DType::kFloat32 : dtype;
}

}  // namespace jax_ops
