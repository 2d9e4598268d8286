// vector_norm, and its derivatives. The weights are the elements, scaled exactly to under 1.
#pragma once

#include "math/rows/passes.h"

namespace jax_ops::JAX_OPS_ISA {

// The plain sum of the magnitudes serves only to tell whether any is NaN.
template <class V>
struct LargestMagnitude {
  using Totals = RowTotals<1, 1, 0>;

  struct Run {
    V largest = 0.0, sum = 0.0;

    Totals totals() const { return {{to_f64(largest), to_f64(sum)}}; }
  };

  template <class Element>
  void add(Run& run, const Element& element) const {
    const V magnitude = element.live(abs(element.x), 0.0);
    run.largest = max(magnitude, run.largest);
    run.sum = run.sum + magnitude;
  }
};

template <class V>
struct Components {
  using Previous = LargestMagnitude<V>;
  using Summary = Pair;  // The sum of the squared weights.
  static constexpr int kSums = 1;

  Rescaling rescaling;
  F64 largest;

  static Components of(const typename Previous::Totals& totals) {
    const F64 largest = max(totals.planes[0], 0.0);
    const F64 exponent = select(largest > 0.0, exponent_above(largest), 0.0);
    return {Rescaling::of(0.0, exponent), select(isnan(totals.planes[1]), kNaN, largest)};
  }

  template <class Element>
  F64 recall(const Element& element) const {
    return element.live(rescaling.template apply<V>(element.wide_x), 0.0);
  }

  template <class Element>
  F64 add(FixedSum* sums, const Element& element) const {
    const F64 weight = recall(element);
    sums[0].add_product(weight, weight);
    return weight;
  }

  template <class Totals>
  Pair summary(const Totals& totals, RowOperands) const {
    return totals.sum(0).value();
  }
};

template <class V>
struct Norm {
  using Previous = WeightPass<Components<V>>;

  F64 value;

  static Norm after(const Previous& pass, const typename Previous::Totals& totals,
                    RowOperands operands) {
    const Pair squares = pass.summary(totals, operands);
    const F64 largest = pass.weights.largest;
    const F64 root = kSame<V, F64> ? sqrt(squares).rounded() : sqrt(squares.hi);
    return {select(isfinite(largest) & (largest > 0.0),
                   times_power(root, pass.weights.rescaling.exponent), largest)};
  }
};

struct WeightedDirections {
  static constexpr int kCount = 1;

  template <class Weights, class Element>
  static Term term(int, const Weights&, F64 weight, const Element& element) {
    return {weight, element.live(element.direction, 0.0)};
  }
};

// sum(x t) / |x|.
template <class V>
struct NormTangent {
  using Previous = TermPass<Components<V>, WeightedDirections>;

  F64 value;

  static NormTangent after(const Previous& pass, const typename Previous::Totals& totals,
                           RowOperands) {
    const TermSums sums = pass.sums(totals);
    return {times_power(sums.scaled[0].hi / sqrt(pass.summary.hi), sums.exponent)};
  }
};

// x g / |x|.
template <class V>
struct NormCotangent {
  using Previous = WeightPass<Components<V>>;

  Components<V> weights;
  F64 gain;

  static NormCotangent after(const Previous& pass, const typename Previous::Totals& totals,
                             RowOperands operands) {
    return {pass.weights, operands.cotangent / sqrt(pass.summary(totals, operands).hi)};
  }

  template <class Element>
  F64 operator()(const Element& element) const {
    return element.live(weights.recall(element) * gain, 0.0);
  }
};

}  // namespace jax_ops::JAX_OPS_ISA
