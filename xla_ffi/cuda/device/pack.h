// Device code: the adjacent elements of one array that a thread holds in registers.
#pragma once

#include "cuda/device/kernel.h"
#include "lanes/memory.h"

namespace jax_ops::JAX_OPS_ISA {

// An element as it lies in memory, where a bool is 0 or 1 rather than a mask.
template <DType kDType>
using Stored = LanesOf<kDType == DType::kBool ? DType::kInt8 : kDType>;

template <DType kDType>
__forceinline__ LanesOf<kDType> from_stored(Stored<kDType> x) {
  if constexpr (kDType == DType::kBool) {
    return x != 0;
  } else {
    return x;
  }
}

template <class V>
__forceinline__ V to_stored(V x) {
  return x;
}
template <int kBytes>
__forceinline__ Stored<DType::kBool> to_stored(Mask<kBytes, 1> x) {
  return all_ones(resize<1>(x)) & 1;
}

// Whole words, even for short elements: a wide load then lands in its registers as it is, and the
// thread goes on to its other loads without waiting to take this one apart.
template <DType kDType, int kWidth>
class Pack {
 public:
  using Element = Stored<kDType>;

  __forceinline__ LanesOf<kDType> operator[](int lane) const {
    return from_stored<kDType>(get(lane));
  }

  __forceinline__ static bool is_aligned(const void* address) {
    return reinterpret_cast<uint64_t>(address) % kBytes == 0;
  }

  // Each lane may be set once.
  __forceinline__ void set(int lane, Element x) {
    if constexpr (kSize < kWordSize) {
      const Word bits = __builtin_bit_cast(UnsignedOfSize<kSize>, x);
      words_.at[lane * kSize / kWordSize] |= bits << (lane * kSize % kWordSize * 8);
    } else {
      const auto parts = __builtin_bit_cast(Words<kSize>, x);
      JAX_OPS_UNROLL
      for (int i = 0; i < kSize / kWordSize; ++i) {
        words_.at[lane * kSize / kWordSize + i] = parts.at[i];
      }
    }
  }

  __forceinline__ void load_lane(int lane, const void* data, int64_t offset) {
    set(lane, static_cast<const Element*>(data)[offset]);
  }

  __forceinline__ void load_aligned(const void* data, int64_t offset) {
    words_ = *reinterpret_cast<const Words<kBytes>*>(static_cast<const Element*>(data) + offset);
  }

  template <class Index>
  __forceinline__ void load_run(const void* data, Index offset, Index stride) {
    const Element* from = static_cast<const Element*>(data) + offset;
    if (stride == 1 && is_aligned(from)) {
      load_aligned(from, 0);
    } else {
      JAX_OPS_UNROLL
      for (int lane = 0; lane < kWidth; ++lane) set(lane, from[lane * stride]);
    }
  }

  // Stores the first `count` lanes.
  __forceinline__ void store_run(void* data, int64_t offset, int count) const {
    Element* to = static_cast<Element*>(data) + offset;
    if (count == kWidth && is_aligned(to)) {
      store_aligned(to);
    } else {
      JAX_OPS_UNROLL
      for (int lane = 0; lane < kWidth; ++lane) {
        if (lane < count) to[lane] = get(lane);
      }
    }
  }

 private:
  static constexpr int kSize = sizeof(Element), kBytes = kSize * kWidth;
  static constexpr int kWordSize = kBytes < 4 ? kBytes : 4;
  static_assert(kBytes <= cuda::kWidestAccess);
  using Word = UnsignedOfSize<kWordSize>;

  template <int kTotal>
  struct alignas(kTotal) Words {
    Word at[kTotal / kWordSize];
  };

  __forceinline__ void store_aligned(Element* to) const {
#ifdef __CUDACC_RTC__
    // In assembly, since NVRTC may split a store to share code with that of a partial run.
    if constexpr (kBytes == cuda::kWidestAccess) {
      asm volatile(
          "{.reg .u64 p; cvta.to.global.u64 p, %0; st.global.v4.u32 [p], {%1, %2, %3, %4};}"
          :
          : "l"(to), "r"(words_.at[0]), "r"(words_.at[1]), "r"(words_.at[2]), "r"(words_.at[3])
          : "memory");
      return;
    }
#endif
    *reinterpret_cast<Words<kBytes>*>(to) = words_;
  }

  __forceinline__ Element get(int lane) const {
    const Word* from = words_.at + lane * kSize / kWordSize;
    if constexpr (kSize < kWordSize) {
      const UnsignedOfSize<kSize> bits = *from >> (lane * kSize % kWordSize * 8);
      return __builtin_bit_cast(Element, bits);
    } else {
      Words<kSize> parts;
      JAX_OPS_UNROLL
      for (int i = 0; i < kSize / kWordSize; ++i) parts.at[i] = from[i];
      return __builtin_bit_cast(Element, parts);
    }
  }

  Words<kBytes> words_ = {};
};

// An input of rank 0. All lanes share it, so what depends on it alone is computed once.
template <DType kDType>
class Uniform {
 public:
  __forceinline__ LanesOf<kDType> operator[](int) const { return from_stored<kDType>(value_); }

  __forceinline__ static bool is_aligned(const void*) { return true; }
  __forceinline__ void load_lane(int, const void* data, int64_t) { load_aligned(data, 0); }
  __forceinline__ void load_run(const void* data, int64_t, int64_t) { load_aligned(data, 0); }
  __forceinline__ void load_aligned(const void* data, int64_t) {
    value_ = *static_cast<const Stored<kDType>*>(data);
  }

 private:
  Stored<kDType> value_;
};

}  // namespace jax_ops::JAX_OPS_ISA
