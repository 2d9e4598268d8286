// Sums of products that are more precise than float64.
//
// Each running sum starts from an offset that is four times a bound on all its terms together. It
// thus stays within a factor of two of its last value, so the difference of the two is exact, and
// tells what was rounded away. That is Dekker's fast sum, with no test of which number is larger.
#pragma once

#include "cpu/exact_product/widening.h"

namespace jax_ops::JAX_OPS_ISA::exact {

using cpu::Totals;

// Adds x to the sum, and returns exactly what that left out.
inline F64 fold(F64& sum, F64 x) {
  const F64 before = sum;
  sum = before + x;
  return x + (before - sum);
}

// The same for a b. The result is exact only if that product is.
inline F64 fold_product(F64& sum, F64 a, F64 b) {
  const F64 before = sum;
  sum = fma(a, b, before);
  return fma(a, b, before - sum);
}

// Adds the levels of a chain to those of a total. What no level can hold goes to the error.
template <int kLevels>
[[gnu::noinline, gnu::flatten]] void add_levels(const F64 (&chain)[kLevels], const F64& lost,
                                                const Totals& totals, int64_t at) {
  F64 levels[kLevels], error = load<F64>(totals.error + at) + lost;
  JAX_OPS_UNROLL
  for (int i = 0; i < kLevels; ++i) levels[i] = load<F64>(totals.levels[i] + at);
  JAX_OPS_UNROLL
  for (int i = 0; i < kLevels; ++i) {
    F64 rest = chain[i];
    JAX_OPS_UNROLL
    for (int level = i; level < kLevels; ++level) {
      const Pair sum = exact_sum(levels[level], rest);
      levels[level] = sum.hi;
      rest = sum.lo;
    }
    error = error + abs(rest);
  }
  JAX_OPS_UNROLL
  for (int i = 0; i < kLevels; ++i) store(totals.levels[i] + at, levels[i]);
  store(totals.error + at, error);
}

// Four operations a term. With B a bound on the terms of a chain of 256, each rest is under
// 5.1 B 2^-53. Adding those up errs by under 2^15 times 2^-53 of that, so by under 2^-88 B.
struct Compensated {
  static constexpr int kRows = kRegisterBytes == 64 ? 4 : 2;

  F64 sum, rests;

  void start(F64 offset) {
    sum = offset;
    rests = 0.0;
  }
  void add(F64 a, F64 b) { rests = rests + fold_product(sum, a, b); }
  void end(F64 offset, const Totals& totals, int64_t at) const {
    add_levels<2>({sum - offset, rests}, 0.0, totals, at);
  }
};

// Each level takes some 41 bits of what the one before left out. Whether the last left out anything
// is seen, so an exact total is known to be, unless a product of float64 underflows.
template <bool kDouble>
struct Folded {
  static constexpr int kLevels = kDouble ? 3 : 2;
  static constexpr int kRows = kRegisterBytes == 64 ? (kDouble ? 2 : 3) : 1;

  // A level takes up to 512 rests, each under 1.3 times 2^-53 of the offset before.
  static constexpr double kNextOffset = 0x1p-41;

  F64 sums[kLevels];
  U64 left_out;

  void start(F64 offset) {
    JAX_OPS_UNROLL
    for (int i = 0; i < kLevels; ++i, offset = offset * kNextOffset) sums[i] = offset;
    left_out = 0;
  }

  void add(F64 a, F64 b) {
    const auto pass_down = [&](F64 rest) {
      JAX_OPS_UNROLL
      for (int i = 1; i < kLevels; ++i) rest = fold(sums[i], rest);
      left_out = left_out | to_bits(rest);
    };
    if constexpr (kDouble) {
      const Pair product = exact_product(a, b);
      pass_down(fold(sums[0], product.hi));
      pass_down(product.lo);
    } else {
      pass_down(fold_product(sums[0], a, b));
    }
  }

  void end(F64 offset, const Totals& totals, int64_t at) const {
    F64 levels[kLevels];
    JAX_OPS_UNROLL
    for (int i = 0; i < kLevels; ++i, offset = offset * kNextOffset) levels[i] = sums[i] - offset;
    const Mask64 is_exact = (left_out << 1) == 0;
    add_levels(levels, select(is_exact, 0.0, offset + kUnderflowError), totals, at);
  }
};

template <class Method, int kRows>
[[gnu::noinline, gnu::flatten]] void add_tile_rows(Rows a, const double* a_largest, Panels b,
                                                   const double* b_largest, Totals totals,
                                                   int pitch) {
  for (int j = 0; j < b.columns; j += kLanes) {
    const auto offset = [&](int i) {
      return 4.0 * b.depth * a_largest[i] * load<F64>(b_largest + j);
    };
    Method sums[kRows];
    JAX_OPS_UNROLL
    for (int i = 0; i < kRows; ++i) sums[i].start(offset(i));
    const double* column = b.column(j);
    for (int k = 0; k < b.depth; ++k, column += b.width) {
      const F64 right = load<F64>(column);
      JAX_OPS_UNROLL
      for (int i = 0; i < kRows; ++i) sums[i].add(a.data[i * a.pitch + k], right);
    }
    JAX_OPS_UNROLL
    for (int i = 0; i < kRows; ++i) sums[i].end(offset(i), totals, i * pitch + j);
  }
}

template <class Method>
void add_tiles(Rows a, const double* a_largest, Panels b, const double* b_largest, Totals totals,
               int pitch) {
  for (int top = 0; top < a.count;) {
    const bool is_whole = top + Method::kRows <= a.count;
    const Rows rows = {a.data + top * a.pitch, a.pitch, 0, a.depth};
    (is_whole ? add_tile_rows<Method, Method::kRows>
              : add_tile_rows<Method, 1>)(rows, a_largest + top, b, b_largest,
                                          totals.moved(top * pitch), pitch);
    top += is_whole ? Method::kRows : 1;
  }
}

inline SumEstimate load_total(const Totals& totals, int at) {
  return {load<F64>(totals.levels[0] + at), load<F64>(totals.levels[1] + at),
          load<F64>(totals.error + at)};
}

inline void store_total(const Totals& totals, int at, SumEstimate total) {
  store(totals.levels[0] + at, total.hi);
  store(totals.levels[1] + at, total.lo);
  store(totals.error + at, total.error);
}

[[gnu::flatten]] inline void add_lanes(Panels a, Panels b, double sign, bool is_double,
                                       Totals totals) {
  for (int j = 0; j < a.columns; j += kLanes) {
    SumEstimate sum = load_total(totals, j);
    const double *left = a.column(j), *right = b.column(j);
    for (int at = 0; at < a.depth * a.width; at += a.width) {
      sum = sum + term_of(sign * load<F64>(left + at), load<F64>(right + at), is_double);
    }
    store_total(totals, j, sum);
  }
}

// Takes the leading bits off all the products at once, again and again, as Rump, Ogita and Oishi
// do. The pieces of each round are multiples of one unit, so they add up exactly.
template <bool kDouble>
[[gnu::flatten]] int condense(const double* x, const double* y, int count, double* terms) {
  constexpr int kMostRounds = 8;
  double* const rests = terms + cpu::kWidestVector;
  F64 largest = 0.0;
  Mask64 underflows = {};
  int size = 0;
  for (int k = 0; k < count; k += kLanes) {
    const SumEstimate term = term_of(load<F64>(x + k), load<F64>(y + k), kDouble);
    largest = larger(largest, abs(term.hi));
    store(rests + size, term.hi);
    size += kLanes;
    if constexpr (kDouble) {
      underflows = underflows | (term.error != 0.0);
      store(rests + size, term.lo);
      size += kLanes;
    }
  }
  if (any(underflows | ~(largest < 0x1p1000))) return -1;

  int found = 0;
  for (; any(largest != 0.0); ++found) {
    if (found == kMostRounds) {
      for (int k = 0; k < size; ++k) {
        terms[found] = rests[k];
        found += rests[k] != 0;
      }
      break;
    }
    // 1.5 times a power of two, and over four times the sum of 1,024 magnitudes.
    const uint64_t exponent = __builtin_bit_cast(uint64_t, largest_lane(largest, 0.0)) >> 52;
    const F64 offset = __builtin_bit_cast(double, (exponent + 13) << 52 | 1ull << 51);
    F64 sum = 0.0;
    largest = 0.0;
    for (int k = 0; k < size; k += kLanes) {
      const F64 rest = load<F64>(rests + k), piece = (offset + rest) - offset;
      sum = sum + piece;
      store(rests + k, rest - piece);
      largest = larger(largest, abs(rest - piece));
    }
    terms[found] = sum_of_lanes(sum);
  }
  return found;
}

}  // namespace jax_ops::JAX_OPS_ISA::exact
