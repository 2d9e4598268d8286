// What the backends and their kernels agree on about reductions and scans.
#pragma once

#include "core/dtype.h"

namespace jax_ops {

// Exported programs depend on this order.
enum class ReduceOp { kSum, kMean, kMax, kMin };

// A reducer takes this many terms at most, and then a few merges, before it must give its total.
inline constexpr int kLongestRun = 512;

// A cumulative sum works in groups of 16, groups of 16 groups, and so on.
inline constexpr int kScanBits = 4;
inline constexpr int kScanGroup = 1 << kScanBits;

constexpr bool is_float(DType dtype) {
  return dtype >= DType::kFloat8E4M3FN && dtype <= DType::kFloat64;
}

// Only a sum or mean into a float is rounded, so no other result can be in doubt.
constexpr bool is_rounded_sum(ReduceOp op, DType result) {
  return (op == ReduceOp::kSum || op == ReduceOp::kMean) && is_float(result);
}

// The dtypes that an element passes through, all of them real. A sum of float16 into int8
// has float16, int8, int32 and int8; one of float16 into float16 works in float32.
struct ReduceTypes {
  DType input;
  DType term;     // What it stands for: a sum into an integer converts each element first.
  DType working;  // What the kernels take. It holds every term exactly.
  DType result;
};

}  // namespace jax_ops
