// Device code: what both kernels of an exact product do with one element.
#pragma once

#include "cuda/device/exact_product/arguments.h"
#include "cuda/device/product/terms.h"
#include "math/common/product_results.h"

namespace jax_ops::JAX_OPS_ISA {

// One part of a total, which sees its own error. Value-initialising these gives zero.
template <bool kDouble>
struct TrackedSum {
  SumEstimate sum;

  __forceinline__ void add(F64 a, F64 b) { sum = sum + term_of(a, b, kDouble); }
  __forceinline__ void end_chain() {}
  __forceinline__ SumEstimate total(int64_t) const { return tidied(sum, kDouble); }
};

// The same for factors no longer than float32, in two operations a term. Its error is only bounded.
struct RoughSum {
  F64 chain, sum, magnitude;

  __forceinline__ void add(F64 a, F64 b) {
    chain = fma(a, b, chain);
    magnitude = fma(abs(a), abs(b), magnitude);
  }
  __forceinline__ void end_chain() {
    sum = sum + chain;
    chain = 0.0;
  }
  // A chain of a complex product has twice the terms.
  __forceinline__ SumEstimate total(int64_t depth) const {
    const double roundings =
        2 * (depth < kChainLength ? depth : kChainLength) + depth / kChainLength;
    return tidied({sum, 0.0, magnitude * (roundings * 0x1.02p-53)}, false);
  }
};

template <class Types, ExactForm kForm>
struct ExactElement {
  using V = typename Types::V;
  static constexpr int kParts = ComplexVector<V> ? 2 : 1;
  static constexpr bool kDouble = OneOf<V, F64, C128>;
  static constexpr bool kScaled = Types::of(kC) != DType::kNone;
  static constexpr int kWords = words_per_part(kForm, dtype_of<V>());
  using Accumulator = ProductAccumulator<If<kDouble, double, float>>;

  // Calls add(part, x, y) for each real product that is a term of a part of a b.
  template <class Add>
  __forceinline__ static void for_each_term(V left, V right, Add add) {
    const C128 a = cast<C128>(left), b = cast<C128>(right);
    add(0, a.re, b.re);
    if constexpr (kParts == 2) {
      add(0, -a.im, b.im);
      add(1, a.re, b.im);
      add(1, a.im, b.re);
    }
  }

  // The same for every `step`th term of an element, from `first` on.
  template <class Add>
  __forceinline__ static void for_each_term(const cuda::ProductArguments& arguments,
                                            const Place& place, int64_t first, int step, Add add) {
    JAX_OPS_KEEP_LOOP
    for (int64_t k = first; k < arguments.inner.extent; k += step) {
      const Place at = place.moved(arguments.inner, k);
      for_each_term(Types::template read<kA>(arguments, at),
                    Types::template read<kB>(arguments, at), add);
    }
  }

  __forceinline__ static uint32_t* words(const cuda::ProductArguments& arguments,
                                         const Place& place, int part) {
    return static_cast<uint32_t*>(arguments.data[kResult]) +
           (place.offsets[kResult] * kParts + part) * kWords;
  }

  // Writes the element from its estimates. If those leave doubt, this thread adds its terms again.
  JAX_OPS_RARE static void finish(const cuda::ProductArguments& arguments, const Place& place,
                                  const SumEstimate (&totals)[2]) {
    if constexpr (kForm == ExactForm::kEstimate || kForm == ExactForm::kCloseEstimate) {
      for (int part = 0; part < kParts; ++part) {
        store_estimate(words(arguments, place, part), totals[part]);
      }
    } else {
      Scales given = {};
      if constexpr (kScaled) {
        given = {cast<C128>(Types::template read<kC>(arguments, place)),
                 cast<C128>(Types::template read<kAlpha>(arguments, place)),
                 cast<C128>(Types::template read<kBeta>(arguments, place))};
      }
      const Scales* scales = kScaled ? &given : nullptr;
      const Destination to = {arguments.data[kResult], Types::of(kResult), place.offsets[kResult]};
      if (kForm == ExactForm::kRounded && !write_estimated(to, totals, kParts, scales)) return;

      Accumulator exact[kParts];
      for_each_term(arguments, place, 0, 1,
                    [&](int part, F64 a, F64 b) { exact[part].add_product(a.reg, b.reg); });
      if constexpr (kForm == ExactForm::kRounded) {
        write_exactly(to, exact, kParts, scales);
      } else {
        for (int part = 0; part < kParts; ++part) exact[part].store(words(arguments, place, part));
      }
    }
  }
};

}  // namespace jax_ops::JAX_OPS_ISA
