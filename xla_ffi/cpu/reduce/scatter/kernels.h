// The SIMD loops of the float segment sums that add each row where its id says, unsorted.
#pragma once

#include <stdint.h>

namespace jax_ops::cpu {

// The most terms in one call of a kernel. Their accumulators stay in L1 from pass to pass.
inline constexpr int kScatterChunk = 512;

// What the additions of a call lost. It has room for whole vectors.
struct alignas(64) Losses {
  double of_term[kScatterChunk + 16];
};

// Where rows go. A segment has `width` float64 sums. For float64 terms, `width` more follow, which
// add up the rounding errors of the first. Rows whose ids are out of range go to one more segment.
struct ScatterTarget {
  double* sums;
  uint64_t segment_count;
  int width;
  bool is_cached;  // Otherwise the sums are prefetched.
};

// Adds `count` rows, and sets what the accumulators lost of each term. Returns whether any loss is
// not zero, or any term is -0. The ids may be read up to `ids_end`, for prefetching.
template <class Term, class Id>
using ScatterKernel = bool (*)(const Term* terms, const Id* ids, const Id* ids_end, int count,
                               const ScatterTarget& target, Losses& losses);

// Adding a shifter and taking it away again rounds a number to a grid (grid_sums.h).
struct Shifters {
  double coarse, fine;
};

// More terms than this off the grid, in one call, are not listed.
inline constexpr int kMostStrays = kScatterChunk / 16;

// Terms as they lie on a grid. A float32 has one part, and a float64 a coarse and a fine one.
struct alignas(64) GridParts {
  double values[2 * (kScatterChunk + 16)];

  // The terms that are off the grid, or are -0. If they are few enough to list, their parts are -0.
  int strays[kMostStrays + 16];
  int stray_count;

  double largest;  // Of the terms' magnitudes, NaN aside. The rest is void if it passes the grid's.
};

// Adds `count` rows of `width` to the sums of their ids, and drops those that are out of range.
template <class Id>
using AddKernel = void (*)(const double* rows, const Id* ids, int count, int width,
                           uint64_t segment_count, double* sums);

template <class Term>
struct ScatterKernels {
  ScatterKernel<Term, int32_t> by_int32;
  ScatterKernel<Term, int64_t> by_int64;
  ScatterKernel<Term, uint16_t> by_uint16;
  void (*split)(const Term* terms, int count, Shifters shifters, GridParts& parts);
};

struct ScatterTable {
  ScatterKernels<float> float32;
  ScatterKernels<double> float64;
  AddKernel<int32_t> add_by_int32;
  AddKernel<int64_t> add_by_int64;
};

}  // namespace jax_ops::cpu
