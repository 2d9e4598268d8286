// Device code: the three steps of a reduction, as one thread takes them. They know nothing of
// blocks or launches, so any kernel may use them. R is a reducer of math/common/reducers.h.
//
//   step        on totals     on exact sums, for a result in doubt
//   accumulate  accumulate    accumulate_exactly
//   merge       R::combine    merge_atomically
//   finish      finish        finish_exactly
#pragma once

#include "math/common/long_accumulator.h"
#include "math/common/reducers.h"

namespace jax_ops::JAX_OPS_ISA {

// The positions first, first + step, and so on, that are less than end.
struct TermRange {
  int64_t first, end, step;
};

// `term(position)` gives an R::Term.
template <class R, class Term>
__forceinline__ typename R::Total accumulate(TermRange range, Term term) {
  constexpr int kLoadsInFlight = 4;
  typename R::Total total = R().total();
  for (int64_t index = range.first; index < range.end;) {
    R reducer;
    JAX_OPS_KEEP_LOOP
    for (int taken = 0; taken < kLongestRun; taken += kLoadsInFlight) {
      if (index >= range.end) break;
      typename R::Term terms[kLoadsInFlight];
      JAX_OPS_UNROLL
      for (int i = 0; i < kLoadsInFlight; ++i, index += range.step) {
        terms[i] = index < range.end ? term(index) : R::neutral();
      }
      JAX_OPS_UNROLL
      for (int i = 0; i < kLoadsInFlight; ++i) reducer.add(terms[i]);
    }
    total = R::combine(total, reducer.total());
  }
  return total;
}

// The same, where position p is the aligned pack at `data + p * stride`. There is a total for each
// lane, or one for them all.
template <class R, class Io, int kWidth, int kTotals>
__forceinline__ void accumulate_packs(const typename Io::Element* data, int64_t stride,
                                      TermRange range, typename R::Total (&totals)[kTotals]) {
  constexpr int kLoadsInFlight = kWidth > 4 ? 2 : 4;
  constexpr int kRounds = kLongestRun / (kLoadsInFlight * kWidth / kTotals);
  JAX_OPS_UNROLL
  for (auto& total : totals) total = R().total();
  for (int64_t index = range.first; index < range.end;) {
    R reducers[kTotals];
    JAX_OPS_KEEP_LOOP
    for (int round = 0; round < kRounds && index < range.end; ++round) {
      typename Io::template PackOf<kWidth> packs[kLoadsInFlight];
      JAX_OPS_UNROLL
      for (int i = 0; i < kLoadsInFlight; ++i) {
        const int64_t at = index + i * range.step;
        if (at < range.end) packs[i].load_aligned(data, at * stride);
      }
      JAX_OPS_UNROLL
      for (int i = 0; i < kLoadsInFlight; ++i, index += range.step) {
        if (index >= range.end) continue;
        JAX_OPS_UNROLL
        for (int lane = 0; lane < kWidth; ++lane) {
          reducers[lane % kTotals].add(Io::convert(packs[i][lane]));
        }
      }
    }
    JAX_OPS_UNROLL
    for (int i = 0; i < kTotals; ++i) totals[i] = R::combine(totals[i], reducers[i].total());
  }
}

// Sets `sum` to the exact sum of the terms.
template <class Term>
__forceinline__ void accumulate_exactly(TermRange range, Term term, LongAccumulator& sum) {
  sum.clear();
  int taken = 0;
  JAX_OPS_KEEP_LOOP
  for (int64_t index = range.first; index < range.end; index += range.step) {
    sum.add(term(index).reg);
    if (++taken % kLongestRun == 0) sum.carry();
  }
}

// Many threads may merge into one sum at once, since integers add up to the same in any order.
__forceinline__ void merge_atomically(LongAccumulator& into, LongAccumulator& from) {
  from.carry();
  JAX_OPS_KEEP_LOOP
  for (int i = 0; i < LongAccumulator::kWords; ++i) {
    if (from.words[i] == 0) continue;
    atomicAdd(reinterpret_cast<unsigned long long*>(into.words + i),
              static_cast<unsigned long long>(from.words[i]));
  }
}

template <class Result>
struct Finished {
  Result value;
  bool in_doubt;  // If so, the value may be wrong, and the terms must be accumulated exactly.
};

// Turns the total of all `term_count` terms into a result.
template <class Result, class R, ReduceOp kOp>
__forceinline__ Finished<Result> finish(typename R::Total total, int64_t term_count) {
  if constexpr (kSame<typename R::Total, SumEstimate>) {
    if (term_count == 0) total.hi = 0.0;  // A total starts as -0, but a sum of no terms is +0.
    if constexpr (kOp == ReduceOp::kMean) total = total / double(term_count);
    const auto rounding = round_estimate<Result>(total, kSame<typename R::Term, F64>);
    return {rounding.value, any(rounding.in_doubt)};
  } else {
    return {cast<Result>(total), false};
  }
}

// This spends the sum.
template <class Result, ReduceOp kOp>
__forceinline__ Result finish_exactly(LongAccumulator& sum, int64_t term_count) {
  const int64_t divisor = kOp == ReduceOp::kMean ? term_count : 1;
  return cast<Result>(F64(sum.round(divisor, !kSame<Result, F64>)));
}

}  // namespace jax_ops::JAX_OPS_ISA
