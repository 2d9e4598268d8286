// The shape that all row functions share. Each is a chain of steps, and a step is a struct whose
// fields, all F64, are what it knows of its row. V is F64 for float64 rows, and F32 for the others.
//
//   every step but the first   `Previous` is the pass before it, and `after` makes it from that
//   a pass                     `add` puts an element in a `Run`, which then gives its `Totals`
//   the last step              gives the result for an element, or holds the row's in `value`
//
// The first pass finds extremes. Those scale each element to a weight of at most 1, which the
// second pass sums. A derivative also sums weights times tangents, in a third.
#pragma once

#include "lanes/memory.h"
#include "math/rows/powers.h"
#include "math/rows/totals.h"

namespace jax_ops::JAX_OPS_ISA {

template <class V, bool kMasked>
struct RowElement {
  static constexpr bool kIsMasked = kMasked;

  V x;
  F64 wide_x, direction;
  Mask<1, kLanes> is_live;
  double* memo;  // Room for a weight that is costly to compute again, or null.

  template <class Value>
  Value live(Value value, [[maybe_unused]] double otherwise) const {
    if constexpr (kMasked) {
      return select(is_live, value, otherwise);
    } else {
      return value;
    }
  }
};

// Those that a row has one of. Each is 0 if the call has none.
struct RowOperands {
  F64 constant, cotangent;
};

template <class Step>
concept FollowsAPass = requires { typename Step::Previous; };

template <class Step>
constexpr int passes_before() {
  if constexpr (FollowsAPass<Step>) {
    return 1 + passes_before<typename Step::Previous>();
  } else {
    return 0;
  }
}

// A derivative sums products such as these. The weight is at most 1 for any live element.
struct Term {
  F64 weight, direction;
};

struct NoTerms {
  static constexpr int kCount = 0;
};

// The second pass. It also finds how large each of the derivative's terms gets.
template <class Weights, class Terms = NoTerms>
struct WeightPass {
  using Previous = typename Weights::Previous;
  using Totals = RowTotals<Terms::kCount, 0, Weights::kSums>;

  Weights weights;

  static WeightPass after(Previous, const typename Previous::Totals& totals, RowOperands) {
    return {Weights::of(totals)};
  }

  struct Run {
    FixedSum sums[Weights::kSums];
    F64 largest[2] = {0.0, 0.0};

    Totals totals() const {
      Totals found;
      JAX_OPS_UNROLL
      for (int k = 0; k < Terms::kCount; ++k) found.planes[k] = largest[k];
      JAX_OPS_UNROLL
      for (int k = 0; k < Weights::kSums; ++k) found.set_sum(k, sums[k].limbs());
      return found;
    }
  };

  template <class Element>
  void add(Run& run, const Element& element) const {
    [[maybe_unused]] const F64 weight = weights.add(run.sums, element);
    if constexpr (Terms::kCount > 0) {
      JAX_OPS_UNROLL
      for (int k = 0; k < Terms::kCount; ++k) {
        const Term term = Terms::term(k, weights, weight, element);
        run.largest[k] = max(abs(term.weight * term.direction), run.largest[k]);
      }
    }
  }

  auto summary(const Totals& totals, RowOperands operands) const {
    return weights.summary(totals, operands);
  }
};

// Sum k is scaled[k] 2^exponent.
struct TermSums {
  Pair scaled[2];
  F64 exponent;
};

// The third pass. Each sum has its own scale, so a term that is alone in it loses nothing.
template <class Weights, class Terms>
struct TermPass {
  using Previous = WeightPass<Weights, Terms>;
  using Totals = RowTotals<0, 0, Terms::kCount>;

  Weights weights;
  typename Weights::Summary summary;
  F64 exponents[Terms::kCount], multipliers[Terms::kCount];

  static TermPass after(const Previous& pass, const typename Previous::Totals& totals,
                        RowOperands operands) {
    TermPass next{pass.weights, pass.summary(totals, operands), {}, {}};
    JAX_OPS_UNROLL
    for (int k = 0; k < Terms::kCount; ++k) {
      next.exponents[k] = max(exponent_above(max(totals.planes[k], 0.0)), -1000.0);
      next.multipliers[k] = times_power(1.0, -next.exponents[k]);
    }
    return next;
  }

  struct Run {
    FixedSum sums[Terms::kCount];

    Totals totals() const {
      Totals found;
      JAX_OPS_UNROLL
      for (int k = 0; k < Terms::kCount; ++k) found.set_sum(k, sums[k].limbs());
      return found;
    }
  };

  template <class Element>
  void add(Run& run, const Element& element) const {
    const F64 weight = weights.recall(element);
    JAX_OPS_UNROLL
    for (int k = 0; k < Terms::kCount; ++k) {
      const Term term = Terms::term(k, weights, weight, element);
      run.sums[k].add_product(term.weight * multipliers[k], term.direction);
    }
  }

  TermSums sums(const Totals& totals) const {
    TermSums found{{}, max(exponents[0], exponents[Terms::kCount - 1])};
    JAX_OPS_UNROLL
    for (int k = 0; k < Terms::kCount; ++k) {
      found.scaled[k] = times_power(totals.sum(k).value(), exponents[k] - found.exponent);
    }
    return found;
  }
};

}  // namespace jax_ops::JAX_OPS_ISA
