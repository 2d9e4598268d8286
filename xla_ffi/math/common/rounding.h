// Correct rounding at three precisions, each tried only where the last leaves doubt (Ziv's
// strategy).
#pragma once

#include "math/common/pair.h"
#include "math/common/stages.h"

namespace jax_ops::JAX_OPS_ISA {

template <class V>
struct Rounding {
  V value;
  typename decltype(to_bits(V()))::Truth doubtful;
};

// Rounds both ends of the interval within a relative 2^-kGoodBits of y.
template <class V, int kGoodBits>
Rounding<V> try_rounding(F64 y) {
  constexpr double kError = 1.0 / double(1ull << kGoodBits);
  const V low = round_to<V>(y * (1 - kError));
  return {low, to_bits(low) != to_bits(round_to<V>(y * (1 + kError)))};
}

template <F64 (*kFloat64)(F64)>
JAX_OPS_RARE F64 out_of_line(F64 x) {
  return kFloat64(x);
}

template <Pair (*kPrecise)(F64)>
JAX_OPS_RARE F64 precise_to_odd(F64 x) {
  return to_odd(kPrecise(x));
}

template <F64 (*kFloat64)(F64), Pair (*kPrecise)(F64), class V>
JAX_OPS_RARE V settle_doubt(V x) {
  auto [value, doubtful] = try_rounding<V, 49>(out_of_line<kFloat64>(to_f64(x)));
  if (!any(doubtful)) return value;
  return select(doubtful, round_to<V>(precise_to_odd<kPrecise>(to_f64(x))), value);
}

// `quick` where it is sure, and the higher precisions elsewhere.
template <F64 (*kFloat64)(F64), Pair (*kPrecise)(F64), ShortFloat V>
V settled(Rounding<V> quick, V x) {
  if (any(quick.doubtful)) [[unlikely]] {
    return select(quick.doubtful, settle_doubt<kFloat64, kPrecise>(x), quick.value);
  }
  return quick.value;
}

// The two ends of an interval around a result, each rounded.
struct Bracket {
  F32 below, above;
};

// Rounds hi + factor * correction, where the correction is within `error`. NaN is not in doubt.
inline Rounding<F32> try_correction(F32 hi, F32 factor, F32 correction, float error) {
  const F32 low = fma(factor, correction - error, hi);
  return {low, low < fma(factor, correction + error, hi)};
}

// A normal float32 drops the last 29 bits of a float64, and is in doubt where those are near one
// half.
template <int kGoodBits>
Mask32 near_float32_tie(U32 low_words) {
  constexpr uint32_t kMargin = 1u << (53 - kGoodBits);
  return ((low_words + ((1u << 28) + kMargin)) & ((1u << 29) - 2 * kMargin)) == 0;
}

// Every other word of two registers, without crossing their 128-bit groups.
constexpr int even_words_by_group(int lane) {
  return lane / 4 * 4 + lane % 2 * 2 + lane % 4 / 2 * kLanes;
}

// The low 32 bits of each lane, in any order: on AVX2, a tenth of a kernel's time goes to ordering.
inline U32 unordered_low_words(F64 y) {
#ifdef JAX_OPS_SIMD
  using Words = Register<float, kLanes>;
  F32 words;
  words.reg = native::shuffle<kLanes, even_words_by_group>(Words(y.low.reg), Words(y.high.reg));
  return to_bits(words);
#else
  return convert<uint32_t>(to_bits(y));
#endif
}

// Whether any of a function's results is subnormal in float32, and not all but exact there.
enum class Underflow { kNo, kYes };

struct AsEstimated {
  auto operator()(auto y, auto) const { return y; }
};
struct DeclinesNothing {
  Mask32 operator()(F32) const { return {}; }
};

// The stages of f(x), correctly rounded, from three versions of f:
// - `estimate` goes from float32 to within a relative 2^-kGoodBits, special values included, or
//   else rounds to the same zero or infinity. It leaves about 2^(25 - kGoodBits) of the lanes in
//   doubt. `Finish` takes (y, x), and may set the sign or replace special values. The lanes of x
//   that `Declines` picks skip the estimate.
// - kFloat64 is the op's own float64 kernel, within 2 ULP.
// - kPrecise settles the few hundred float32 inputs that remain. It sees every lane, but only its
//   results in doubtful lanes count.
template <ShortFloat V, int kGoodBits, F64 (*kFloat64)(F64), Pair (*kPrecise)(F64),
          Underflow kUnderflow = Underflow::kNo, class Estimate, class Finish = AsEstimated,
          class Declines = DeclinesNothing>
auto correctly_rounded(Estimate estimate, Finish = {}, Declines = {}) {
  if constexpr (!kSame<V, F32>) {
    return Stages([](V x) {
      const F64 y = Estimate::template run_through<Estimate::kCount - 1>(to_f32(x));
      auto [value, doubtful] = try_rounding<V, kGoodBits>(Finish{}(y, to_f64(x)));
      const auto declined = resize<sizeof(typename V::Bits)>(Declines{}(to_f32(x)));
      return settled<kFloat64, kPrecise, V>({value, doubtful | declined}, x);
    });
  } else if constexpr (kUnderflow == Underflow::kYes) {
    return estimate.then([](F64 y, F32 x) {
      auto [value, doubtful] = try_rounding<F32, kGoodBits>(y);
      return settled<kFloat64, kPrecise, F32>({Finish{}(value, x), doubtful | Declines{}(x)}, x);
    });
  } else {
    return estimate.then([](F64 y, F32 x) {
      const F32 value = Finish{}(round_to<F32>(y), x);
      const Mask32 declined = Declines{}(x);
      if (any(near_float32_tie<kGoodBits>(unordered_low_words(y)) | declined)) [[unlikely]] {
        const Mask32 doubtful = near_float32_tie<kGoodBits>(convert<uint32_t>(to_bits(y)));
        return select(doubtful | declined, settle_doubt<kFloat64, kPrecise>(x), value);
      }
      return value;
    });
  }
}

struct WithSignOfX {
  auto operator()(auto y, auto x) const { return copysign(y, x); }
};

// The last stage of a float32 function that need not be correctly rounded.
struct Narrowing {
  F32 operator()(F64 y) const { return round_to<F32>(y); }
};

}  // namespace jax_ops::JAX_OPS_ISA
