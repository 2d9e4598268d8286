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
    has_negative_zero = has_negative_zero | (to_bits(x) == uint64_t{1} << 63);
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

template <class Term>
constexpr cpu::ScatterKernels<Term> kKernels = {
    scatter_rows<Term, int32_t>, scatter_rows<Term, int64_t>, scatter_rows<Term, uint16_t>};

}  // namespace

extern constinit const cpu::ScatterTable scatter_table = {kKernels<float>, kKernels<double>};

}  // namespace jax_ops::JAX_OPS_ISA
