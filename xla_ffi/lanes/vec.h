// Vec<T, N>: N lanes of T with C's operators, on the instruction set that this file is compiled
// for. Integers wrap, scalars broadcast, and comparisons give a Mask.
#pragma once

#if defined(JAX_OPS_USE_AVX512)
#include "lanes/avx512.h"
#elif defined(JAX_OPS_USE_AVX2)
#include "lanes/avx2.h"
#elif defined(JAX_OPS_USE_NEON)
#include "lanes/neon.h"
#else
#include "lanes/scalar.h"
#endif

// Loops inline all that they call, except for functions marked as rare paths.
#ifdef __CUDACC_RTC__
#define JAX_OPS_RARE __noinline__ inline
#define JAX_OPS_UNROLL _Pragma("unroll")
#define JAX_OPS_KEEP_LOOP _Pragma("unroll 1")
#else
#define JAX_OPS_RARE [[gnu::noinline, gnu::flatten]] inline
#define JAX_OPS_UNROLL _Pragma("GCC unroll 32")
#define JAX_OPS_KEEP_LOOP _Pragma("GCC unroll 1")
#endif

namespace jax_ops::JAX_OPS_ISA {

template <class T, int N>
struct Vec;

template <class T, int N>
inline constexpr bool kSplit = N * sizeof(T) > kRegisterBytes;

template <class T, int N, bool = kSplit<T, N>>
struct Storage {
  Register<T, N> reg;
};
template <class T, int N>
struct Storage<T, N, true> {
  // Without `mutable`, GCC keeps a const local in memory, and copies it in pieces that stall the
  // loads that follow.
  mutable Vec<T, N / 2> low, high;
};

// A Vec<To, N> made by applying f to corresponding registers of x and others.
template <class To, class F, class T, int N, class... Others>
Vec<To, N> per_register(F f, Vec<T, N> x, Others... others) {
  Vec<To, N> result;
  if constexpr (kSplit<T, N>) {
    result.low = per_register<To>(f, x.low, others.low...);
    result.high = per_register<To>(f, x.high, others.high...);
  } else {
    result.reg = Register<To, N>(f(x.reg, others.reg...));
  }
  return result;
}

// One truth value for each lane of a vector whose elements have kBytes bytes.
template <int kBytes, int N>
struct Mask {
  Vec<SignedOfSize<kBytes>, N> bits;  // All ones or all zeros.

  friend Mask operator&(Mask a, Mask b) { return {a.bits & b.bits}; }
  friend Mask operator|(Mask a, Mask b) { return {a.bits | b.bits}; }
  friend Mask operator^(Mask a, Mask b) { return {a.bits ^ b.bits}; }
  friend Mask operator~(Mask a) { return {~a.bits}; }
};

enum class Relation { kEqual, kNotEqual, kLess, kLessEqual };

template <Relation kRelation, class T, int N>
Mask<sizeof(T), N> compare(Vec<T, N> a, Vec<T, N> b) {
  const auto holds = [](auto x, auto y) {
    if constexpr (kRelation == Relation::kEqual) return x == y;
    if constexpr (kRelation == Relation::kNotEqual) return x != y;
    if constexpr (kRelation == Relation::kLess) return x < y;
    if constexpr (kRelation == Relation::kLessEqual) return x <= y;
  };
  const auto ones_if_holds = [holds](auto x, auto y) {
    if constexpr (N == 1) {
      return holds(x, y) ? -1 : 0;
    } else {
      return holds(x, y);
    }
  };
  return {per_register<SignedOfSize<sizeof(T)>>(ones_if_holds, a, b)};
}

template <class T, int N>
struct Vec : Storage<T, N> {
  using Element = T;
  using Truth = Mask<sizeof(T), N>;
  static constexpr int kCount = N;

  Vec() = default;

  template <Number Scalar>
    requires(Float<T> || Integer<Scalar>)
  Vec(Scalar value) {
    if constexpr (kSplit<T, N>) {
      this->low = this->high = value;
    } else {
      this->reg = T(value) - Register<T, N>{};  // Adding to zero would lose -0.
    }
  }

  // NVRTC loses sight of the class in a generic lambda inside a friend, so these name their types.
  using Reg = Register<T, kSplit<T, N> ? int(kRegisterBytes / sizeof(T)) : N>;

#define JAX_OPS_OPERATOR(symbol, cast)                                                 \
  friend Vec operator symbol(Vec a, Vec b) {                                           \
    return per_register<T>([](Reg x, Reg y) { return cast(x) symbol cast(y); }, a, b); \
  }
  JAX_OPS_OPERATOR(+, wrapping)
  JAX_OPS_OPERATOR(-, wrapping)
  JAX_OPS_OPERATOR(*, wrapping)
  JAX_OPS_OPERATOR(<<, wrapping)
  JAX_OPS_OPERATOR(>>, )
  JAX_OPS_OPERATOR(/, )
  JAX_OPS_OPERATOR(&, )
  JAX_OPS_OPERATOR(|, )
  JAX_OPS_OPERATOR(^, )
#undef JAX_OPS_OPERATOR

  friend Vec operator-(Vec a) {
    return per_register<T>([](Reg x) { return -wrapping(x); }, a);
  }
  friend Vec operator~(Vec a) {
    return per_register<T>([](Reg x) { return ~x; }, a);
  }

  friend Truth operator==(Vec a, Vec b) { return compare<Relation::kEqual>(a, b); }
  friend Truth operator!=(Vec a, Vec b) { return compare<Relation::kNotEqual>(a, b); }
  friend Truth operator<(Vec a, Vec b) { return compare<Relation::kLess>(a, b); }
  friend Truth operator<=(Vec a, Vec b) { return compare<Relation::kLessEqual>(a, b); }
  friend Truth operator>(Vec a, Vec b) { return b < a; }
  friend Truth operator>=(Vec a, Vec b) { return b <= a; }

 private:
  // Signed overflow is undefined, and small scalars would be promoted to int.
  template <class R>
  static auto wrapping(R x) {
    if constexpr (Float<T>) {
      return x;
    } else if constexpr (N == 1) {
      return If<sizeof(T) == 8, uint64_t, uint32_t>(x);
    } else {
      return Register<UnsignedOfSize<sizeof(T)>, sizeof(R) / sizeof(T)>(x);
    }
  }
};

template <class V>
concept Vector = kSame<V, Vec<typename V::Element, V::kCount>>;
template <class V>
concept FloatVector = Vector<V> && Float<typename V::Element>;
template <class V>
concept IntegerVector = Vector<V> && Integer<typename V::Element>;

using F32 = Vec<float, kLanes>;
using F64 = Vec<double, kLanes>;
using I32 = Vec<int32_t, kLanes>;
using I64 = Vec<int64_t, kLanes>;
using U32 = Vec<uint32_t, kLanes>;
using U64 = Vec<uint64_t, kLanes>;
using Mask32 = Mask<4, kLanes>;
using Mask64 = Mask<8, kLanes>;

// The same bits as another element type of the same size.
template <class To, class T, int N>
Vec<To, N> reinterpret(Vec<T, N> x) {
  static_assert(sizeof(To) == sizeof(T));
  return per_register<To>(
      [](auto reg) { return __builtin_bit_cast(Register<To, sizeof(reg) / sizeof(T)>, reg); }, x);
}

// C's conversion in each lane. A float must be in range of the integer that it becomes.
template <class To, class T, int N>
Vec<To, N> convert(Vec<T, N> x) {
  constexpr int kFrom = sizeof(T), kTo = sizeof(To);
  Vec<To, N> result;
  // GCC 12 makes scalar code of a conversion that takes several steps.
  if constexpr (kSame<T, To>) {
    result = x;
  } else if constexpr (N > 1 && Integer<T> && Float<To> && kFrom < 4) {
    result = convert<To>(convert<int32_t>(x));
  } else if constexpr (N > 1 && Float<T> && Integer<To> && kTo < 4) {
    result = convert<To>(convert<int32_t>(x));
  } else if constexpr (N > 1 && Integer<T> && kTo > 2 * kFrom) {
    result =
        convert<To>(convert<If<Signed<T>, SignedOfSize<2 * kFrom>, UnsignedOfSize<2 * kFrom>>>(x));
  } else if constexpr (N > 1 && Integer<T> && kFrom > 2 * kTo) {
    result = convert<To>(convert<SignedOfSize<kFrom / 2>>(x));
  } else if constexpr (kSplit<T, N> && kSplit<To, N>) {
    result.low = convert<To>(x.low);
    result.high = convert<To>(x.high);
#ifdef JAX_OPS_SIMD
  } else if constexpr (kSplit<To, N>) {
    result.low.reg = native::convert<To, N / 2>(native::low_half(x.reg));
    result.high.reg = native::convert<To, N / 2>(native::high_half(x.reg));
  } else if constexpr (kSplit<T, N> && Integer<T> && Integer<To>) {
    result.reg = native::shuffle<N, native::stepping<0, 2>>(Register<To, N>(x.low.reg),
                                                            Register<To, N>(x.high.reg));
  } else if constexpr (kSplit<T, N>) {
    result.reg = native::join(convert<To>(x.low).reg, convert<To>(x.high).reg);
#endif
  } else {
    result.reg = native::convert<To, N>(x.reg);
  }
  return result;
}

template <int kTo, int kFrom, int N>
Mask<kTo, N> resize(Mask<kFrom, N> mask) {
  return {convert<SignedOfSize<kTo>>(mask.bits)};
}

// A mask as integers of all ones or all zeros, and back.
template <int kBytes, int N>
Vec<SignedOfSize<kBytes>, N> all_ones(Mask<kBytes, N> mask) {
  return mask.bits;
}
template <class T, int N>
Mask<sizeof(T), N> from_all_ones(Vec<T, N> x) {
  return {x};
}

template <int kBytes, class T, int N>
Vec<T, N> blend(Mask<kBytes, N> mask, Vec<T, N> yes, Vec<T, N> no) {
  // Testing the sign is what a blend instruction does, so it costs nothing.
  return per_register<T>([](auto m, auto a, auto b) { return native::choose(m < 0, a, b); },
                         resize<sizeof(T)>(mask).bits, yes, no);
}

// `yes` in the lanes where mask holds, and `no` in the others. Either may be a scalar.
template <int kBytes, int N, class A, class B>
  requires((Vector<A> || Number<A>) && (Vector<B> || Number<B>))
auto select(Mask<kBytes, N> mask, A yes, B no) {
  using V = If<Vector<A>, A, If<Vector<B>, B, Vec<A, N>>>;
  return blend(mask, V(yes), V(no));
}

// Whether any lane holds. Use it only to skip work that no lane needs: a lane's result must never
// depend on its neighbours.
template <int kBytes, int N>
bool any(Mask<kBytes, N> mask) {
  if constexpr (kSplit<SignedOfSize<kBytes>, N>) {
    return any(Mask<kBytes, N / 2>{mask.bits.low | mask.bits.high});
  } else {
    return native::any(mask.bits.reg);
  }
}

}  // namespace jax_ops::JAX_OPS_ISA

#ifdef JAX_OPS_USE_AVX512
#include "lanes/avx512_masks.h"
#endif
