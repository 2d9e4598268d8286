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

template <class Term>
struct ScatterKernels {
  ScatterKernel<Term, int32_t> by_int32;
  ScatterKernel<Term, int64_t> by_int64;
  ScatterKernel<Term, uint16_t> by_uint16;
};

struct ScatterTable {
  ScatterKernels<float> float32;
  ScatterKernels<double> float64;
};

}  // namespace jax_ops::cpu
