// The last steps of one element of an exact product. For one lane: the CPU's baseline, and CUDA.
#pragma once

#include "math/common/product_accumulator.h"
#include "math/common/product_estimate.h"

namespace jax_ops::JAX_OPS_ISA {

// One element of an array of any float or complex dtype.
struct Destination {
  void* data;
  DType dtype;
  int64_t offset;

  // Returns whether the rounding is in doubt.
  bool write(int part, SumEstimate value) const {
    switch (real_dtype(dtype)) {
      case DType::kFloat8E4M3FN:
        return write_as<F8E4M3FN>(part, value);
      case DType::kFloat8E5M2:
        return write_as<F8E5M2>(part, value);
      case DType::kBfloat16:
        return write_as<BF16>(part, value);
      case DType::kFloat16:
        return write_as<F16>(part, value);
      case DType::kFloat32:
        return write_as<F32>(part, value);
      default:
        return write_as<F64>(part, value);
    }
  }

  template <class Real>
  bool write_as(int part, SumEstimate value) const {
    const SumRounding<Real> rounding = round_estimate<Real>(value, true);
    store(static_cast<Real*>(data) + offset * part_count(dtype) + part, rounding.value);
    return any(rounding.in_doubt);
  }
};

// Scales and rounds the totals, and returns whether the result is in doubt. `scales` may be null.
JAX_OPS_RARE bool write_estimated(Destination to, const SumEstimate (&totals)[2], int parts,
                                  const Scales* scales) {
  bool in_doubt = false;
  const int written = part_count(to.dtype);
  JAX_OPS_KEEP_LOOP
  for (int part = 0; part < written; ++part) {
    in_doubt |= to.write(part, scales ? scaled(totals, parts, *scales, part) : totals[part]);
  }
  return in_doubt;
}

JAX_OPS_RARE void write_sure(Destination to, int part, double value) {
  to.write(part, surely(value));
}

// Scales and rounds exact totals, of which there is one for each of `parts`. `scales` may be null.
template <Float T>
void write_exactly(Destination to, ProductAccumulator<T>* totals, int parts, const Scales* scales) {
  const bool to_odd = !is_double(to.dtype);
  const int written = part_count(to.dtype);
  JAX_OPS_KEEP_LOOP
  for (int part = 0; part < written; ++part) {
    if (!scales) {
      write_sure(to, part, totals[part].round(to_odd));
      continue;
    }
    const C128 signs = {totals[0].sign(), parts == 2 ? totals[1].sign() : 0.0};
    const F64 by_signs = scale_signs(signs, *scales, part);
    if (!any(isfinite(by_signs))) {
      write_sure(to, part, by_signs.reg);
      continue;
    }
    ProductAccumulator<T, 3> sum;
    JAX_OPS_KEEP_LOOP
    for (int from = 0; from < parts; ++from) {
      const auto factor = [&](C128 scale) {
        return (from == part ? scale.re : cross_factor(scale, part)).reg;
      };
      sum.add_multiple(totals[from], factor(scales->alpha));
      const double beta = factor(scales->beta);
      if (beta != 0) sum.add_product(beta, part_of(scales->c, from).reg);
    }
    write_sure(to, part, sum.sign() == 0 && by_signs.reg == 0 ? by_signs.reg : sum.round(to_odd));
  }
}

// This spends the accumulator.
template <Float T>
SumEstimate estimate_of(ProductAccumulator<T>& total) {
  const double hi = total.round(false);
  if (hi - hi != 0) return {hi, 0.0, total.special() != 0 ? 0.0 : kInfinity};
  total.add(-hi);
  const double lo = total.round(false);
  total.add(-lo);
  return {hi, lo, total.sign() == 0 ? 0.0 : abs(F64(total.round(false))) + kUnderflowError};
}

// The words of an estimate need not be aligned for a float64.
inline void store_estimate(uint32_t* words, SumEstimate total) {
  const double numbers[] = {total.hi.reg, total.lo.reg, total.error.reg};
  JAX_OPS_UNROLL
  for (int i = 0; i < 3; ++i) {
    const uint64_t bits = __builtin_bit_cast(uint64_t, numbers[i]);
    words[2 * i] = uint32_t(bits);
    words[2 * i + 1] = uint32_t(bits >> 32);
  }
}

inline SumEstimate load_estimate(const uint32_t* words) {
  const auto number = [&](int i) {
    return __builtin_bit_cast(double, words[2 * i] | uint64_t(words[2 * i + 1]) << 32);
  };
  return {number(0), number(1), number(2)};
}

// An element of a dense array of T, or of pairs of T.
template <Float T>
C128 element_of(const void* data, int parts, int64_t index) {
  const T* element = static_cast<const T*>(data) + parts * index;
  return {double(element[0]), parts == 2 ? double(element[1]) : 0.0};
}

// Computes one result of the call. T is the type of a part of its accumulator.
template <Float T, bool kFromAccumulators>
void merge_shards(const ExactMerge& call, int64_t index) {
  const DType accumulator = DType(call.accumulator);
  const int parts = part_count(accumulator), words = words_per_part(call.form, accumulator);
  const auto stored = [&](int64_t shard, int part) {
    return call.totals + ((index * call.shards + shard) * parts + part) * words;
  };
  Scales given = {};
  if (call.is_scaled) {
    const auto read = [&](int i) { return element_of<T>(call.scales[i], parts, index); };
    given = {read(0), read(1), read(2)};
  }
  const Scales* scales = call.is_scaled ? &given : nullptr;
  const Destination to = {call.result, DType(call.result_dtype), index};
  if constexpr (kFromAccumulators) {
    ProductAccumulator<T> totals[2];
    for (int64_t shard = 0; shard < call.shards; ++shard) {
      for (int part = 0; part < parts; ++part) totals[part].add_stored(stored(shard, part));
    }
    write_exactly(to, totals, parts, scales);
    call.in_doubt[index] = false;
  } else {
    SumEstimate totals[2] = {surely(0.0), surely(0.0)};
    for (int64_t shard = 0; shard < call.shards; ++shard) {
      for (int part = 0; part < parts; ++part) {
        const SumEstimate next = load_estimate(stored(shard, part));
        totals[part] = shard == 0 ? next : merged(totals[part], next);
      }
    }
    call.in_doubt[index] = write_estimated(to, totals, parts, scales);
  }
}

}  // namespace jax_ops::JAX_OPS_ISA
