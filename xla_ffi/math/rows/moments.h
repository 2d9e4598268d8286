// var, std and standardize, and their derivatives.
//
// The weights are the elements, moved and scaled exactly so that their range is near 1. The sums of
// those and of their squares are so precise that the variance can be their difference.
#pragma once

#include "math/rows/passes.h"

namespace jax_ops::JAX_OPS_ISA {

// It passes over NaN, which the next pass finds.
template <class V>
struct RangeAndCount {
  using Totals = RowTotals<2, 1, 0>;

  struct Run {
    V high = -kInfinity, low = kInfinity, count = 0.0;

    Totals totals() const { return {{to_f64(high), to_f64(-low), to_f64(count)}}; }
  };

  template <class Element>
  void add(Run& run, const Element& element) const {
    run.high = max(element.live(element.x, -kInfinity), run.high);
    run.low = min(element.live(element.x, kInfinity), run.low);
    run.count = run.count + element.live(V(1.0), 0.0);
  }
};

// Of the weights. Both are NaN if an element is not finite.
struct Spread {
  Pair mean;
  Pair squares;  // The sum of squared deviations. It is 0 only if the elements are all equal.
  F64 constant;  // `ddof` or `epsilon`.
};

JAX_OPS_RARE Spread spread_of(F64 count, Limbs weights, Limbs squares, F64 constant) {
  const Pair sum = weights.value(), mean = normalized(sum / Pair(count));
  return {mean, select(count > 0.0, squares.value() - sum * mean, Pair(F64(0.0))), constant};
}

template <class V>
struct Deviations {
  using Previous = RangeAndCount<V>;
  using Summary = Spread;
  static constexpr int kSums = 2;

  Rescaling rescaling;
  F64 center, count;

  // Elements within a factor of 2 of each other have exact differences. If they are further apart,
  // zero is near enough to them to be the center.
  static Deviations of(const typename Previous::Totals& totals) {
    const F64 high = totals.planes[0], low = -totals.planes[1];
    const F64 center = select((low > 0.0) & (high <= low + low), low,
                              select((high < 0.0) & (low >= high + high), high, 0.0));
    const F64 reach = max(high - center, center - low);
    const F64 exponent = select(reach > 0.0, exponent_above(reach), 0.0);
    return {Rescaling::of(center, exponent), center, totals.planes[2]};
  }

  template <class Element>
  F64 recall(const Element& element) const {
    return element.live(rescaling.template apply<V>(element.wide_x), 0.0);
  }

  template <class Element>
  F64 add(FixedSum* sums, const Element& element) const {
    const F64 weight = recall(element);
    sums[0].add(weight);
    sums[1].add_product(weight, weight);
    return weight;
  }

  template <class Totals>
  Spread summary(const Totals& totals, RowOperands operands) const {
    return spread_of(count, totals.sum(0), totals.sum(1), operands.constant);
  }
};

// Gives x - mean(x), on the scale of the rescaling.
template <class V>
struct Centering {
  Rescaling rescaling;
  Pair mean;

  template <class Element>
  F64 operator()(const Element& element) const {
    return (rescaling.template apply<V>(element.wide_x) - mean.hi) - mean.lo;
  }
};

// count - ddof, or NaN unless that is positive.
inline Pair freedom_of(F64 count, const Spread& spread) {
  const Pair freedom = exact_sum(count, -spread.constant);
  return {select(freedom.hi > 0.0, freedom.hi, kNaN), freedom.lo};
}

// The variance, or if kRoot the standard deviation.
template <class V, bool kRoot>
struct Variance {
  using Previous = WeightPass<Deviations<V>>;

  F64 value;

  static Variance after(const Previous& pass, const typename Previous::Totals& totals,
                        RowOperands operands) {
    const Spread spread = pass.summary(totals, operands);
    const Pair scaled = spread.squares / freedom_of(pass.weights.count, spread);
    const F64 exponent = pass.weights.rescaling.exponent;
    if constexpr (kRoot) {
      return {times_power(select(scaled.hi == 0.0, 0.0, sqrt(scaled).rounded()), exponent)};
    } else {
      return {times_power(scaled.rounded(), exponent + exponent)};
    }
  }
};

// The gradient of the variance or its root is gain 2^exponent times a centered weight.
struct VarianceSlope {
  F64 gain, exponent;

  template <bool kRoot, class Weights>
  static VarianceSlope of(const Weights& weights, const Spread& spread) {
    const F64 freedom = freedom_of(weights.count, spread).hi;
    if constexpr (kRoot) {
      return {1.0 / sqrt(spread.squares.hi * freedom), 0.0};
    } else {
      return {2.0 / freedom, weights.rescaling.exponent};
    }
  }
};

template <class V, bool kRoot>
struct VarianceCotangent {
  using Previous = WeightPass<Deviations<V>>;

  Centering<V> centered;
  WideFactor factor;

  static VarianceCotangent after(const Previous& pass, const typename Previous::Totals& totals,
                                 RowOperands operands) {
    const Spread spread = pass.summary(totals, operands);
    const VarianceSlope slope = VarianceSlope::of<kRoot>(pass.weights, spread);
    return {{pass.weights.rescaling, spread.mean},
            WideFactor::of(slope.gain * operands.cotangent, slope.exponent)};
  }

  template <class Element>
  F64 operator()(const Element& element) const {
    return element.live(factor.times(centered(element)), 0.0);
  }
};

// The directions, and their products with the weights. If kWithMasked, masked elements count too,
// but only where their direction is not zero: they may hold anything.
template <bool kWithMasked>
struct PlainAndWeighted {
  static constexpr int kCount = 2;

  template <class V, class Element>
  static Term term(int index, const Deviations<V>& weights, F64 weight, const Element& element) {
    F64 direction = element.direction;
    if constexpr (kWithMasked && Element::kIsMasked) {
      weight = select(direction != 0.0, weights.rescaling.template apply<V>(element.wide_x), 0.0);
    } else {
      direction = element.live(direction, 0.0);
    }
    return {index == 0 ? F64(1.0) : weight, direction};
  }
};

// The sum of the directions times the centered weights, on the scale of the sums.
inline F64 covariance_sum(const TermSums& sums, const Spread& spread) {
  return (sums.scaled[1] - sums.scaled[0] * spread.mean).hi;
}

template <class V, bool kRoot>
struct VarianceTangent {
  using Previous = TermPass<Deviations<V>, PlainAndWeighted<false>>;

  F64 value;

  static VarianceTangent after(const Previous& pass, const typename Previous::Totals& totals,
                               RowOperands) {
    const TermSums sums = pass.sums(totals);
    const VarianceSlope slope = VarianceSlope::of<kRoot>(pass.weights, pass.summary);
    const F64 scaled = covariance_sum(sums, pass.summary) * slope.gain;
    return {times_power(scaled, sums.exponent + slope.exponent)};
  }
};

// 1 / sqrt(variance + epsilon) is root 2^-exponent.
struct InverseDeviation {
  F64 root, exponent;
};

JAX_OPS_RARE InverseDeviation inverse_deviation(F64 count, F64 row_exponent, Spread spread) {
  const F64 least =
      select(spread.constant == 0.0, -1100.0, floor(exponent_above(spread.constant) * 0.5));
  const F64 exponent = select(spread.squares.hi > 0.0, max(row_exponent, least), least);
  const Pair variance = times_power(spread.squares / Pair(count), 2.0 * (row_exponent - exponent));
  const F64 epsilon = times_power(spread.constant, -2.0 * exponent);
  const F64 rough = variance.hi + epsilon;
  const F64 root = (Pair(kOne) / sqrt(variance + epsilon)).rounded();
  return {select(rough == 0.0, kInfinity, select(rough == kInfinity, 0.0, root)), exponent};
}

// Masked elements are standardized too, by the statistics of the others.
template <class V>
struct Standardize {
  using Previous = WeightPass<Deviations<V>>;

  Centering<V> centered;
  F64 gain;

  // It scales by epsilon if that is the larger, or a masked element might overflow on the way.
  static Standardize of(const Deviations<V>& weights, const Spread& spread,
                        InverseDeviation inverse) {
    const F64 row_exponent = weights.rescaling.exponent;
    const F64 exponent = max(row_exponent, inverse.exponent);
    return {{Rescaling::of(weights.center, exponent),
             times_power(spread.mean, row_exponent - exponent)},
            times_power(inverse.root, exponent - inverse.exponent)};
  }

  static Standardize after(const Previous& pass, const typename Previous::Totals& totals,
                           RowOperands operands) {
    const Deviations<V>& weights = pass.weights;
    const Spread spread = pass.summary(totals, operands);
    return of(weights, spread,
              inverse_deviation(weights.count, weights.rescaling.exponent, spread));
  }

  template <class Element>
  F64 operator()(const Element& element) const {
    return centered(element) * gain;
  }
};

// (t - sum(t) / n - y sum(y t) / n) / sigma, for the result y. A masked element changes no result
// but its own. So for a tangent it is left out of the sums, and for a cotangent it gets none of
// them.
template <class V, bool kTransposed>
struct StandardizeDerivative {
  using Previous = TermPass<Deviations<V>, PlainAndWeighted<kTransposed>>;

  Standardize<V> standardized;
  F64 mean, covariance;
  WideFactor inverse_sigma;

  static StandardizeDerivative after(const Previous& pass, const typename Previous::Totals& totals,
                                     RowOperands) {
    const F64 count = pass.weights.count, row_exponent = pass.weights.rescaling.exponent;
    const InverseDeviation inverse = inverse_deviation(count, row_exponent, pass.summary);
    const TermSums sums = pass.sums(totals);
    const F64 covariance = covariance_sum(sums, pass.summary) / count * inverse.root;
    return {Standardize<V>::of(pass.weights, pass.summary, inverse),
            times_power(sums.scaled[0].hi / count, sums.exponent),
            times_power(covariance, sums.exponent + (row_exponent - inverse.exponent)),
            WideFactor::of(inverse.root, -inverse.exponent)};
  }

  template <class Element>
  F64 operator()(const Element& element) const {
    F64 shared = fma(standardized(element), covariance, mean);
    if constexpr (kTransposed) shared = element.live(shared, 0.0);
    return inverse_sigma.times(element.direction - shared);
  }
};

}  // namespace jax_ops::JAX_OPS_ISA
