// Additions at scattered places cannot be done in vectors, but finding their rounding errors can.
// So one pass adds plainly and notes what each sum was before, and the next works out the errors.
#include "cpu/reduce/scatter/kernels.h"
#include "lanes/memory.h"
#include "math/common/pair.h"

namespace jax_ops::JAX_OPS_ISA {
namespace {

using cpu::Losses;
using cpu::ScatterTarget;

constexpr int kIdsAhead = 32;
constexpr int kLineDoubles = 8;

// Rows are often short, so they are added in pieces of this length on every instruction set.
constexpr int kPiece = 4;

template <class Term>
void add_piece(const Term* terms, double* sums, double* before) {
  typedef Term Terms __attribute__((vector_size(kPiece * sizeof(Term))));
  typedef double Sums __attribute__((vector_size(kPiece * sizeof(double))));
  Terms x;
  Sums sum;
  __builtin_memcpy(&x, terms, sizeof x);
  __builtin_memcpy(&sum, sums, sizeof sum);
  __builtin_memcpy(before, &sum, sizeof sum);
  sum += __builtin_convertvector(x, Sums);
  __builtin_memcpy(sums, &sum, sizeof sum);
}

// A kWidth of 0 stands for any. A segment has kLevels rows of sums.
template <int kWidth, int kLevels, bool kPrefetches, class Term, class Id>
void add_plainly(const Term* terms, const Id* ids, int count, ScatterTarget target,
                 double* before) {
  const int width = kWidth ? kWidth : target.width;
  const auto sums_of = [&](uint64_t id) {
    return target.sums + (id < target.segment_count ? id : target.segment_count) * kLevels * width;
  };
#pragma GCC unroll 4
  for (int i = 0; i < count; ++i, terms += width, before += width) {
    if constexpr (kPrefetches) {
      const double* const later = sums_of(ids[i + kIdsAhead]);
      for (int at = 0; at < kLevels * width; at += kLineDoubles) __builtin_prefetch(later + at, 1);
    }
    double* const sums = sums_of(ids[i]);
    int column = 0;
    for (; column + kPiece <= width; column += kPiece) {
      add_piece(terms + column, sums + column, before + column);
    }
    // Of a loop up to `width`, GCC would make a call to memcpy.
    JAX_OPS_UNROLL
    for (int rest = 1; rest < kPiece; ++rest, ++column) {
      if (column == width) break;
      const double sum = sums[column];
      before[column] = sum;
      sums[column] = sum + terms[column];
    }
  }
}

template <int kLevels, bool kPrefetches, class Term, class Id>
void add_rows(const Term* terms, const Id* ids, int count, ScatterTarget target, double* before) {
  switch (target.width) {
    case 1:
      return add_plainly<1, kLevels, kPrefetches>(terms, ids, count, target, before);
    case 2:
      return add_plainly<2, kLevels, kPrefetches>(terms, ids, count, target, before);
    case 3:
      return add_plainly<3, kLevels, kPrefetches>(terms, ids, count, target, before);
    default:
      return add_plainly<0, kLevels, kPrefetches>(terms, ids, count, target, before);
  }
}

inline F64 load_terms(const float* from) { return load_widened(from); }
inline F64 load_terms(const double* from) { return load<F64>(from); }

inline Mask64 is_negative_zero(F64 x) { return to_bits(x) == uint64_t{1} << 63; }

struct Findings {
  bool has_loss, has_negative_zero;
};

// Replaces what each sum was before a term by what their addition lost.
template <class Term>
Findings find_losses(const Term* terms, int count, double* before) {
  Mask64 has_loss{}, has_negative_zero{};
  const auto take = [&](F64 x, double* at) {
    const F64 loss = exact_sum(load<F64>(at), x).lo;
    store(at, loss);
    has_loss = has_loss | (loss != 0.0);
    has_negative_zero = has_negative_zero | is_negative_zero(x);
  };
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) take(load_terms(terms + i), before + i);
  if (i < count) {
    Term last[kLanes] = {};
    for (int k = i; k < count; ++k) last[k - i] = terms[k];
    store(before + count, F64(0.0));
    take(load_terms(last), before + i);
  }
  return {any(has_loss), any(has_negative_zero)};
}

// Rows of one term whose sums are not cached. Here the arithmetic can hide in the wait for memory,
// which it could not in a pass of its own. It needs kIdsAhead more ids.
template <class Term, class Id>
bool add_in_one_pass(const Term* terms, const Id* ids, int count, ScatterTarget target,
                     double* losses) {
  constexpr int kLevels = kSame<Term, double> ? 2 : 1;
  const auto sums_of = [&](uint64_t id) {
    return target.sums + (id < target.segment_count ? id : target.segment_count) * kLevels;
  };
  for (int i = 0; i < count; ++i) {
    __builtin_prefetch(sums_of(ids[i + kIdsAhead]), 1);
    double* const sums = sums_of(ids[i]);
    double x = terms[i];
    JAX_OPS_UNROLL
    for (int level = 0; level < kLevels; ++level) {  // As exact_sum.
      const double before = sums[level], sum = before + x, part = sum - before;
      sums[level] = sum;
      x = (before - (sum - part)) + (x - part);
    }
    losses[i] = x;
  }
  Mask64 found{};
  for (int i = 0; i < count; i += kLanes) {
    found = found | (load<F64>(losses + i) != 0.0) | is_negative_zero(load_terms(terms + i));
  }
  return any(found);
}

template <class Term, class Id>
[[gnu::flatten]] bool scatter_rows(const Term* terms, const Id* ids, const Id* ids_end, int count,
                                   const ScatterTarget& target, Losses& losses) {
  static_assert(kLanes <= sizeof losses.of_term / sizeof(double) - cpu::kScatterChunk);
  constexpr int kLevels = kSame<Term, double> ? 2 : 1;
  const int size = count * target.width;
  Losses first_losses;
  double* const first = kLevels == 1 ? losses.of_term : first_losses.of_term;
  const int64_t room = target.is_cached ? 0 : ids_end - ids - kIdsAhead;
  const int early = room < 0 ? 0 : room < count ? room : count, done = early * target.width;
  if (target.width == 1 && early == count && count % kLanes == 0) {
    return add_in_one_pass(terms, ids, count, target, losses.of_term);
  }
  add_rows<kLevels, true>(terms, ids, early, target, first);
  add_rows<kLevels, false>(terms + done, ids + early, count - early, target, first + done);
  Findings found = find_losses(terms, size, first);
  if (kLevels == 2) {
    ScatterTarget low = target;
    low.sums += target.width;
    add_rows<kLevels, false>(first, ids, count, low, losses.of_term);
    found.has_loss = find_losses(first, size, losses.of_term).has_loss;
  }
  return found.has_loss || found.has_negative_zero;
}

// Stores the parts of a vector of terms. Returns the lanes that are off the grid, where the bits of
// the last part differ from those of what it stands for. No part is -0.
template <class Term>
Mask64 store_parts_of(F64 x, cpu::Shifters shifters, double* to) {
  const F64 coarse = (x + shifters.coarse) - shifters.coarse;
  if constexpr (kSame<Term, float>) {
    store(to, coarse);
    return to_bits(coarse) != to_bits(x);
  } else {
    const F64 rest = x - coarse, fine = (rest + shifters.fine) - shifters.fine;
    store_parts(to, coarse, fine);
    return to_bits(fine) != to_bits(rest);
  }
}

template <class Term>
[[gnu::flatten]] void split(const Term* terms, int count, cpu::Shifters shifters,
                            cpu::GridParts& parts) {
  using V = Vec<Term, kLanes>;
  constexpr int kLevels = kSame<Term, double> ? 2 : 1;
  V largest = 0.0;
  int stray_count = 0;
  const auto take = [&](const Term* from, int first) {
    __builtin_prefetch(
        reinterpret_cast<const void*>(uintptr_t(from) + sizeof(Term[cpu::kScatterChunk])));
    largest = max(abs(load<V>(from)), largest);
    const Mask64 is_stray =
        store_parts_of<Term>(load_terms(from), shifters, parts.values + first * kLevels);
    if (any(is_stray) && stray_count <= cpu::kMostStrays) [[unlikely]] {
      int64_t flags[kLanes];
      store(flags, all_ones(is_stray));
      for (int lane = 0; lane < kLanes; ++lane) {
        parts.strays[stray_count] = first + lane;
        stray_count += flags[lane] & 1;
      }
    }
  };
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) take(terms + i, i);
  if (i < count) {
    Term last[kLanes] = {};
    for (int k = i; k < count; ++k) last[k - i] = terms[k];
    take(last, i);
  }
  for (int stray = 0; stray < stray_count; ++stray) {
    for (int level = 0; level < kLevels; ++level) {
      parts.values[parts.strays[stray] * kLevels + level] = -0.0;
    }
  }
  parts.stray_count = stray_count;
  Term lanes[kLanes];
  store(lanes, largest);
  Term most = 0;
  for (const Term lane : lanes) most = lane > most ? lane : most;
  parts.largest = most;
}

template <int kCount>
void add_doubles(const double* from, double* to) {
  if constexpr (kCount == 1) {
    *to += *from;
  } else {
    typedef double Doubles __attribute__((vector_size(kCount * sizeof(double))));
    Doubles x, sum;
    __builtin_memcpy(&x, from, sizeof x);
    __builtin_memcpy(&sum, to, sizeof sum);
    sum += x;
    __builtin_memcpy(to, &sum, sizeof sum);
  }
}

// A kWidth of 0 stands for any.
template <int kWidth, class Id>
void add_exact_rows(const double* rows, const Id* ids, int count, int any_width,
                    uint64_t segment_count, double* sums) {
  const int width = kWidth ? kWidth : any_width;
  const auto add_row = [&](uint64_t id) {
    if (id < segment_count) [[likely]] {
      double* const to = sums + id * width;
      int column = 0;
      for (; column + kPiece <= width; column += kPiece)
        add_doubles<kPiece>(rows + column, to + column);
      if (width & 2) add_doubles<2>(rows + column, to + column);
      if (width & 1) add_doubles<1>(rows + width - 1, to + width - 1);
    }
    rows += width;
  };
  // Ids that are loaded well before the stores keep later loads from waiting on their addresses.
  constexpr int kBatch = 8;
  int i = 0;
  for (; i + kBatch <= count; i += kBatch) {
    uint64_t batch[kBatch];
    JAX_OPS_UNROLL
    for (int k = 0; k < kBatch; ++k) batch[k] = ids[i + k];
    JAX_OPS_UNROLL
    for (int k = 0; k < kBatch; ++k) add_row(batch[k]);
  }
  for (; i < count; ++i) add_row(ids[i]);
}

template <class Id>
[[gnu::flatten]] void add_exactly(const double* rows, const Id* ids, int count, int width,
                                  uint64_t segment_count, double* sums) {
  switch (width) {
    case 1:
      return add_exact_rows<1>(rows, ids, count, width, segment_count, sums);
    case 2:
      return add_exact_rows<2>(rows, ids, count, width, segment_count, sums);
    case 4:
      return add_exact_rows<4>(rows, ids, count, width, segment_count, sums);
    case 8:
      return add_exact_rows<8>(rows, ids, count, width, segment_count, sums);
    default:
      return add_exact_rows<0>(rows, ids, count, width, segment_count, sums);
  }
}

template <class Term>
constexpr cpu::ScatterKernels<Term> kKernels = {scatter_rows<Term, int32_t>,
                                                scatter_rows<Term, int64_t>,
                                                scatter_rows<Term, uint16_t>, split<Term>};

}  // namespace

extern constinit const cpu::ScatterTable scatter_table = {
    kKernels<float>, kKernels<double>, add_exactly<int32_t>, add_exactly<int64_t>};

}  // namespace jax_ops::JAX_OPS_ISA
