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

// The dtypes that an element passes through, all of them real.
struct Route {
  DType input;
  DType term;     // What it stands for: a sum into an integer converts each element first.
  DType working;  // What the kernels take. It holds every term exactly.
  DType result;
};

}  // namespace jax_ops
