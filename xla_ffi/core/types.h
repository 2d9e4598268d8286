// Fixed-width integers and the few type traits we need. NVRTC has no standard headers.
#pragma once

#ifdef __CUDACC_RTC__
namespace jax_ops {
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
}  // namespace jax_ops
#else
#include <stdint.h>
#endif

namespace jax_ops {

template <class A, class B>
inline constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;

template <class T, class... Choices>
concept OneOf = (kSame<T, Choices> || ...);

template <int kIndex, class First, class... Rest>
struct NthType : NthType<kIndex - 1, Rest...> {};
template <class First, class... Rest>
struct NthType<0, First, Rest...> {
  using type = First;
};
template <int kIndex, class... Types>
using Nth = typename NthType<kIndex, Types...>::type;

template <bool kCondition, class Then, class Else>
using If = Nth<kCondition ? 0 : 1, Then, Else>;

template <int kBytes>
using SignedOfSize = Nth<kBytes == 8 ? 3 : kBytes / 2, int8_t, int16_t, int32_t, int64_t>;
template <int kBytes>
using UnsignedOfSize = Nth<kBytes == 8 ? 3 : kBytes / 2, uint8_t, uint16_t, uint32_t, uint64_t>;

template <class T>
concept Float = OneOf<T, float, double>;
template <class T>
concept Signed = OneOf<T, signed char, short, int, long, long long>;
template <class T>
concept Unsigned =
    OneOf<T, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long>;
template <class T>
concept Integer = Signed<T> || Unsigned<T>;
template <class T>
concept Number = Float<T> || Integer<T>;

}  // namespace jax_ops
