// Device code: what both kernels of a product do with one element.
#pragma once

#include "cuda/device/pack.h"
#include "cuda/device/product/arguments.h"
#include "math/casts/cast.h"
#include "math/common/product_scaling.h"

namespace jax_ops::JAX_OPS_ISA {

// Value-initialising these gives +0.
template <class V>
struct Chain {
  V sum;

  __forceinline__ void extend(V a, V b) {
    if constexpr (FloatVector<V>) {
      sum = fma(a, b, sum);
    } else {
      sum = a * b + sum;
    }
  }
  __forceinline__ V value() const { return sum; }
  __forceinline__ static V added(V total, V value) { return total + value; }
};

template <class V>
struct Chain<Complex<V>> {
  V re_re, re_im, im_re, im_im;

  __forceinline__ void extend(Complex<V> a, Complex<V> b) {
    re_re = fma(a.re, b.re, re_re);
    re_im = fma(a.re, b.im, re_im);
    im_re = fma(a.im, b.re, im_re);
    im_im = fma(a.im, b.im, im_im);
  }
  __forceinline__ Complex<V> value() const { return {re_re - im_im, re_im + im_re}; }
  __forceinline__ static Complex<V> added(Complex<V> total, Complex<V> value) {
    return {total.re + value.re, total.im + value.im};
  }
};

// An element's offset in each array.
struct Place {
  int64_t offsets[kRoleCount];

  __forceinline__ Place moved(const cuda::ProductAxis& axis, int64_t steps) const {
    Place place;
    JAX_OPS_UNROLL
    for (int i = 0; i < kRoleCount; ++i) place.offsets[i] = offsets[i] + steps * axis.strides[i];
    return place;
  }
};

JAX_OPS_RARE int64_t long_quotient(int64_t index, int64_t extent) { return index / extent; }

// Takes the remainder off `index`, and returns it. A division of 64 bits is slow, and seldom
// needed.
__forceinline__ int64_t peel(int64_t& index, int64_t extent) {
  const int64_t outer =
      (index | extent) >> 32 ? long_quotient(index, extent) : uint32_t(index) / uint32_t(extent);
  const int64_t remainder = index - outer * extent;
  index = outer;
  return remainder;
}

__forceinline__ Place locate_matrix(const cuda::ProductArguments& arguments, int64_t item) {
  Place place = {};
  JAX_OPS_KEEP_LOOP
  for (int axis = 0; axis < int(arguments.batch_rank); ++axis) {
    place = place.moved(arguments.batch[axis], peel(item, arguments.batch[axis].extent));
  }
  return place;
}

// kArrays are the dtypes of the arrays, by role: kNone for c and the scales where there are none.
template <DType kDType, DType... kArrays>
struct ProductTypes {
  using V = LanesOf<accumulator_of(kDType)>;

  static constexpr DType of(Role role) {
    constexpr DType kAll[] = {kArrays...};
    return kAll[role];
  }

  template <Role kRole>
  __forceinline__ static V widen(LanesOf<of(kRole)> x) {
    return cast<V>(cast<LanesOf<promoted_dtype(kDType, kRole)>>(x));
  }

  template <Role kRole>
  __forceinline__ static V read(const cuda::ProductArguments& arguments, const Place& place) {
    const auto* array = static_cast<const Stored<of(kRole)>*>(arguments.data[kRole]);
    return widen<kRole>(from_stored<of(kRole)>(array[place.offsets[kRole]]));
  }

  __forceinline__ static void finish(const cuda::ProductArguments& arguments, const Place& place,
                                     V total) {
    if constexpr (of(kC) != DType::kNone) {
      total = scale_total(total, read<kC>(arguments, place), read<kAlpha>(arguments, place),
                          read<kBeta>(arguments, place));
    }
    static_cast<Stored<of(kResult)>*>(arguments.data[kResult])[place.offsets[kResult]] =
        to_stored(cast<LanesOf<of(kResult)>>(total));
  }
};

}  // namespace jax_ops::JAX_OPS_ISA
