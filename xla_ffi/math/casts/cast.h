// Conversion between every pair of dtypes, rounded once.
#pragma once

#include "math/common/op.h"
#include "math/common/pair.h"

namespace jax_ops::JAX_OPS_ISA {

// Truncates and saturates, and takes NaN to 0.
template <Integer To, FloatVector V>
Vec<To, kLanes> saturate(V x) {
  constexpr int kValueBits = 8 * sizeof(To) - Signed<To>;
  constexpr To kMax = To(~uint64_t{0} >> (64 - kValueBits));
  constexpr double kLimit = 2.0 * (uint64_t{1} << (kValueBits - 1));
  const auto too_large = x >= kLimit;
  const V in_range = select(too_large | isnan(x), 0.0, max(x, Signed<To> ? -kLimit : 0.0));
  return select(too_large, kMax, convert<To>(in_range));
}

// A 64-bit integer may not fit a float64, but its halves do.
template <IntegerVector V>
Pair to_pair(V x) {
  using High = If<Signed<typename V::Element>, int32_t, uint32_t>;
  return {convert<double>(convert<High>(x >> 32)) * 0x1p32, convert<double>(convert<uint32_t>(x))};
}

template <class To, class From>
To cast(From x) {
  if constexpr (kSame<To, From>) {
    return x;
  } else if constexpr (ComplexVector<From>) {
    if constexpr (ComplexVector<To>) {
      return {cast<decltype(To::re)>(x.re), cast<decltype(To::im)>(x.im)};
    } else if constexpr (kIsMask<To>) {
      return cast<To>(x.re) | cast<To>(x.im);
    } else {
      return cast<To>(x.re);
    }
  } else if constexpr (ComplexVector<To>) {
    return {cast<decltype(To::re)>(x), 0.0};
  } else if constexpr (kIsMask<From>) {
    return cast<To>(all_ones(x) & 1);
  } else if constexpr (NarrowFloat<From>) {
    return cast<To>(to_f32(x));
  } else if constexpr (kIsMask<To>) {
    return resize<1>(x != 0);
  } else if constexpr (NarrowFloat<To>) {
    if constexpr (FloatVector<From>) {
      return round_to<To>(x);
    } else if constexpr (sizeof(typename From::Element) < 4) {
      return round_to<To>(convert<float>(x));
    } else if constexpr (sizeof(typename From::Element) == 4) {
      return round_to<To>(convert<double>(x));
    } else {
      const Pair halves = to_pair(x);
      return round_to<To>(to_odd(exact_sum(halves.hi, halves.lo)));
    }
  } else if constexpr (FloatVector<From> && IntegerVector<To>) {
    return saturate<typename To::Element>(x);
  } else {
    return convert<typename To::Element>(x);
  }
}

// The op code of a cast is the index of its target in DType.
#define JAX_OPS_CAST(name, dtype)          \
  template <class From>                    \
  LanesOf<DType::dtype> name(From x) {     \
    return cast<LanesOf<DType::dtype>>(x); \
  }                                        \
  JAX_OPS_OP(int(DType::dtype), name, 1, kCast)

JAX_OPS_CAST(as_bool, kBool);
JAX_OPS_CAST(as_int8, kInt8);
JAX_OPS_CAST(as_int16, kInt16);
JAX_OPS_CAST(as_int32, kInt32);
JAX_OPS_CAST(as_int64, kInt64);
JAX_OPS_CAST(as_uint8, kUint8);
JAX_OPS_CAST(as_uint16, kUint16);
JAX_OPS_CAST(as_uint32, kUint32);
JAX_OPS_CAST(as_uint64, kUint64);
JAX_OPS_CAST(as_float8_e4m3fn, kFloat8E4M3FN);
JAX_OPS_CAST(as_float8_e5m2, kFloat8E5M2);
JAX_OPS_CAST(as_bfloat16, kBfloat16);
JAX_OPS_CAST(as_float16, kFloat16);
JAX_OPS_CAST(as_float32, kFloat32);
JAX_OPS_CAST(as_float64, kFloat64);
JAX_OPS_CAST(as_complex64, kComplex64);
JAX_OPS_CAST(as_complex128, kComplex128);
#undef JAX_OPS_CAST

}  // namespace jax_ops::JAX_OPS_ISA
