// softmax, log_softmax and logsumexp, and their derivatives.
//
// The weights are e^(x - base), where the base is the row's second greatest element. An element
// above that, the top, is set apart. So what the others add up to is known to full precision
// however small it is, and the results for a confident class do not cancel.
#pragma once

#include "math/common/exp_core.h"
#include "math/common/log_core.h"
#include "math/rows/passes.h"

namespace jax_ops::JAX_OPS_ISA {

// It passes over NaN, which the next pass finds.
template <class V>
struct TopTwo {
  using Totals = RowTotals<2, 0, 0, true>;

  struct Run {
    V greatest = -kInfinity, second = -kInfinity;

    Totals totals() const { return {{to_f64(greatest), to_f64(second)}}; }
  };

  template <class Element>
  void add(Run& run, const Element& element) const {
    const V x = element.live(element.x, -kInfinity);
    run.second = max(min(run.greatest, x), run.second);
    run.greatest = max(x, run.greatest);
  }
};

// e^(x - base) for x <= base. The difference is not rounded.
inline Scaled exp_of_difference(F64 x, F64 base) {
  constexpr double kVanishes = -800;
  const Pair difference = exact_sum(x, -base);
  return exp_scaled(
      Pair(max(kVanishes, difference.hi), select(difference.hi > kVanishes, difference.lo, 0.0)));
}

// e^x for x <= 0, within 2^-34. From -709 down, the power of two has no bits set, so it gives 0.
inline F64 short_exp_of_negative(F64 x) {
  constexpr double kShift = kRoundingShift + 1023;
  const F64 bounded = max(-709.0, x), shifted = fma(bounded, kLog2E.hi, kShift);
  const F64 r = fma(bounded, kLog2E.hi, kShift - shifted);
  return horner(r, kExp2Estimate) * from_bits(to_bits(shifted) << 52);
}

// All but `weight_sum` are NaN if the row holds NaN, or its greatest element is not finite.
struct Normalizer {
  Pair rest;    // The sum of e^(x - greatest), less the 1 of the greatest itself.
  Pair factor;  // Takes a weight to a probability.
  F64 top;      // The probability of the greatest element.
  F64 weight_sum;

  // 1 - top.
  F64 complement() const { return rest.hi * top; }
};

// `greatest` is finite or NaN. The sum is 1 or at least 2, so taking 1 from it does not cancel.
template <class V>
JAX_OPS_RARE Normalizer normalizer_of(F64 greatest, F64 base, Limbs weights) {
  const Pair sum = weights.value();
  if constexpr (kSame<V, F64>) {
    const Scaled gap = exp_of_difference(base, greatest);
    const Pair mantissa = normalized(gap.mantissa);
    const SmallPower power(gap.exponent);
    const auto times_gap = [&](Pair x) {
      const Pair product = normalized(x * mantissa);
      return Pair(power.times(product.hi), power.times(product.lo));
    };
    const Pair rest = times_gap(sum - 1.0), top = Pair(kOne) / (rest + 1.0);
    return {rest, times_gap(top), top.rounded(), sum.hi};
  } else {
    const F64 gap = short_exp_of_negative(base - greatest);
    const F64 rest = (sum.hi - 1.0) * gap, top = 1.0 / (rest + 1.0);
    return {Pair(rest), Pair(top * gap), top, sum.hi};
  }
}

// ln(1 + rest).
template <class V>
JAX_OPS_RARE Pair log_of_normalizer(Pair rest) {
  if constexpr (kSame<V, F64>) {
    const LogArgument sum = log1p_argument(rest);
    return select(isnan(rest.hi), rest, normalized(log_reduced(sum.k, sum.f.hi, sum.f.lo)));
  } else {
    const LogSplit sum = log_split(rest.hi + 1.0);
    const F64 f = select((sum.k == 0.0) | isnan(rest.hi), rest.hi, sum.mantissa - 1.0);
    return Pair(ShortLog{sum.k, f / (f + 2.0)}.estimate());
  }
}

template <class V>
struct Exponentials {
  using Previous = TopTwo<V>;
  using Summary = Normalizer;
  static constexpr int kSums = 1;

  F64 greatest, base;

  static Exponentials of(const typename Previous::Totals& totals) {
    constexpr double kLargest = 0x1.fffffffffffffp1023;
    // Which of two zeros is the greater depends on their order, so adding 0 drops the sign.
    return {totals.planes[0] + 0.0, clamp(totals.planes[1], -kLargest, kLargest) + 0.0};
  }

  template <class Element>
  Mask64 is_top(const Element& element) const {
    return element.wide_x > base;
  }

  // That of the top is 1.
  template <class Element>
  F64 weight(const Element& element) const {
    const F64 x = min(base, element.live(element.wide_x, -kInfinity));
    if constexpr (kSame<V, F64>) {
      const Scaled power = exp_of_difference(x, base);
      return SmallPower(power.exponent).times(power.mantissa.rounded());
    } else {
      return short_exp_of_negative(x - base);
    }
  }

  template <class Element>
  F64 add(FixedSum* sums, const Element& element) const {
    const F64 found = weight(element);
    if (element.memo) store(element.memo, found);
    sums[0].add(found);
    return found;
  }

  template <class Element>
  F64 recall(const Element& element) const {
    if (element.memo) return load<F64>(element.memo);
    return weight(element);
  }

  template <class Totals>
  Normalizer summary(const Totals& totals, RowOperands) const {
    return normalizer_of<V>(select(isfinite(greatest), greatest, kNaN), base, totals.sum(0));
  }
};

template <class V>
struct Softmax {
  using Previous = WeightPass<Exponentials<V>>;

  Exponentials<V> weights;
  Pair factor;
  F64 top;

  static Softmax of(Exponentials<V> weights, const Normalizer& normalizer) {
    return {weights, normalizer.factor, normalizer.top};
  }

  static Softmax after(const Previous& pass, const typename Previous::Totals& totals,
                       RowOperands operands) {
    return of(pass.weights, pass.summary(totals, operands));
  }

  template <class Element>
  F64 probability(const Element& element) const {
    const F64 weight = weights.recall(element);
    const F64 other =
        kSame<V, F64> ? fma(weight, factor.hi, weight * factor.lo) : weight * factor.hi;
    return select(weights.is_top(element), top, other);
  }

  template <class Element>
  F64 operator()(const Element& element) const {
    return element.live(probability(element), 0.0);
  }
};

template <class V>
struct LogSoftmax {
  using Previous = WeightPass<Exponentials<V>>;

  F64 greatest, logarithm;

  static LogSoftmax after(const Previous& pass, const typename Previous::Totals& totals,
                          RowOperands operands) {
    return {pass.weights.greatest, log_of_normalizer<V>(pass.summary(totals, operands).rest).hi};
  }

  template <class Element>
  F64 operator()(const Element& element) const {
    return element.live((element.wide_x - greatest) - logarithm, -kInfinity);
  }
};

template <class V>
struct LogSumExp {
  using Previous = WeightPass<Exponentials<V>>;

  F64 value;

  static LogSumExp after(const Previous& pass, const typename Previous::Totals& totals,
                         RowOperands operands) {
    const Normalizer normalizer = pass.summary(totals, operands);
    const F64 greatest = pass.weights.greatest;
    const F64 ordinary = (log_of_normalizer<V>(normalizer.rest) + greatest).hi;
    return {select(isinf(greatest) & ~isnan(normalizer.weight_sum), greatest, ordinary)};
  }
};

// The weighted tangents of all but the top; and the top's tangent.
struct WeightedTangents {
  static constexpr int kCount = 2;

  template <class Weights, class Element>
  static Term term(int index, const Weights& weights, F64 weight, const Element& element) {
    const Mask64 is_top = weights.is_top(element);
    return {index == 0 ? select(is_top, 0.0, weight) : select(is_top, 1.0, 0.0),
            element.live(element.direction, 0.0)};
  }
};

// t - sum(p t).
template <class V>
struct LogSoftmaxTangent {
  using Previous = TermPass<Exponentials<V>, WeightedTangents>;

  Softmax<V> softmax;
  F64 complement;
  F64 mean, mean_of_others;  // sum(p t), with the top and without it.

  static LogSoftmaxTangent after(const Previous& pass, const typename Previous::Totals& totals,
                                 RowOperands) {
    const TermSums sums = pass.sums(totals);
    const F64 others = sums.scaled[0].hi * pass.summary.factor.hi;
    const F64 all = fma(sums.scaled[1].hi, pass.summary.top, others);
    return {Softmax<V>::of(pass.weights, pass.summary), pass.summary.complement(),
            times_power(all, sums.exponent), times_power(others, sums.exponent)};
  }

  template <class Element>
  F64 centered(const Element& element) const {
    const F64 t = element.direction;
    return select(softmax.weights.is_top(element), fma(t, complement, -mean_of_others), t - mean);
  }

  template <class Element>
  F64 operator()(const Element& element) const {
    return element.live(centered(element), 0.0);
  }
};

// p (t - sum(p t)). The Jacobian is symmetric, so this gives the cotangent too.
template <class V>
struct SoftmaxTangent {
  using Previous = typename LogSoftmaxTangent<V>::Previous;

  LogSoftmaxTangent<V> tangent;

  static SoftmaxTangent after(const Previous& pass, const typename Previous::Totals& totals,
                              RowOperands operands) {
    return {LogSoftmaxTangent<V>::after(pass, totals, operands)};
  }

  template <class Element>
  F64 operator()(const Element& element) const {
    return element.live(tangent.softmax.probability(element) * tangent.centered(element), 0.0);
  }
};

// sum(p t).
template <class V>
struct LogSumExpTangent {
  using Previous = typename LogSoftmaxTangent<V>::Previous;

  F64 value;

  static LogSumExpTangent after(const Previous& pass, const typename Previous::Totals& totals,
                                RowOperands operands) {
    return {LogSoftmaxTangent<V>::after(pass, totals, operands).mean};
  }
};

struct LiveDirections {
  static constexpr int kCount = 1;

  template <class Weights, class Element>
  static Term term(int, const Weights&, F64, const Element& element) {
    return {1.0, element.live(element.direction, 0.0)};
  }
};

// g - p sum(g).
template <class V>
struct LogSoftmaxCotangent {
  using Previous = TermPass<Exponentials<V>, LiveDirections>;

  Softmax<V> softmax;
  F64 complement;
  Pair total;

  static LogSoftmaxCotangent after(const Previous& pass, const typename Previous::Totals& totals,
                                   RowOperands) {
    const TermSums sums = pass.sums(totals);
    return {Softmax<V>::of(pass.weights, pass.summary), pass.summary.complement(),
            times_power(sums.scaled[0], sums.exponent)};
  }

  // For the top it is g (1 - p) - p (sum(g) - g), which does not cancel.
  template <class Element>
  F64 operator()(const Element& element) const {
    const Mask64 is_top = softmax.weights.is_top(element);
    const F64 g = element.direction;
    const F64 shared = select(is_top, (total.hi - g) + total.lo, total.hi);
    const F64 own = select(is_top, g * complement, g);
    return element.live(fma(-softmax.probability(element), shared, own), 0.0);
  }
};

// p g.
template <class V>
struct LogSumExpCotangent {
  using Previous = typename Softmax<V>::Previous;

  Softmax<V> softmax;
  F64 cotangent;

  static LogSumExpCotangent after(const Previous& pass, const typename Previous::Totals& totals,
                                  RowOperands operands) {
    return {Softmax<V>::after(pass, totals, operands), operands.cotangent};
  }

  template <class Element>
  F64 operator()(const Element& element) const {
    return element.live(softmax.probability(element) * cotangent, 0.0);
  }
};

}  // namespace jax_ops::JAX_OPS_ISA
