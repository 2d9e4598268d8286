// What the backends and their kernels agree on about row functions, such as softmax.
//
// A row is read in two or three passes. Each pass gives totals, which do not depend on the order of
// the elements, and from which the next pass takes its parameters. So a row may be cut into parts
// in any way: for lanes, threads, blocks of a GPU or devices.
#pragma once

#include "core/types.h"

namespace jax_ops {

// Exported programs depend on the order of each of these three.
enum class RowFunction { kSoftmax, kLogSoftmax, kStandardize, kLogSumExp, kVar, kStd, kVectorNorm };
enum class RowMode { kValue, kTangent, kCotangent };
enum class RowRole {
  kInput,
  kMask,
  kDirection,  // The tangent or the cotangent.
  kConstant,   // `epsilon` or `ddof`, for each row.
  kTotals,     // Those of earlier passes, from every part of the row.
  kOutput,
};

inline constexpr int kRowFunctionCount = 7, kRowModeCount = 3, kRowRoleCount = 6;

constexpr bool is_reduction(RowFunction function) { return function >= RowFunction::kLogSumExp; }

// Whether the result has a number for each element, rather than one for each row.
constexpr bool writes_elements(RowFunction function, RowMode mode) {
  return !is_reduction(function) || mode == RowMode::kCotangent;
}

// Likewise for the tangent or cotangent.
constexpr bool reads_directions(RowFunction function, RowMode mode) {
  return mode == RowMode::kTangent || (mode == RowMode::kCotangent && !is_reduction(function));
}

// Those that give totals. Writing the elements takes one more.
constexpr int pass_count(RowFunction function, RowMode mode) {
  return reads_directions(function, mode) ? 3 : 2;
}
inline constexpr int kMostRowPasses = 3;

// Between calls, the totals of a pass are this many float64, as words of 32 bits, the low one
// first.
inline constexpr int kTotalPlanes = 8;
inline constexpr int kTotalWords = 2 * kTotalPlanes;

// A pass adds this many elements to a run at most, and must then take the run's totals.
inline constexpr int kLongestRowRun = 64;

// Totals must be carried before they hold more terms than this. They then count as one term.
inline constexpr int kMostUncarried = 256;

}  // namespace jax_ops
