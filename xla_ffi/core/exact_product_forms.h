// What the calls of exact products read and write, on every backend.
//
// Each element is the value that the order of core/product_order.h would give if nothing were
// rounded, and is then rounded once. So no order of its terms can show.
#pragma once

#include "core/dtype.h"
#include "core/types.h"

namespace jax_ops {

// A product over a sharded inner axis leaves each shard's totals unrounded, to be merged. Exported
// programs hold these numbers.
enum class ExactForm : int64_t {
  kRounded,
  kEstimate,       // Three float64: the total is within the third of the sum of the others.
  kCloseEstimate,  // The same, with a bound that is mostly 0, for several times the work.
  kAccumulator,    // The total itself, as ProductAccumulator stores it.
};

// A product of `factors` numbers of type T, and a sum of any count of them, lie within these bits.
template <Float T>
constexpr int lowest_product_bit(int factors) {
  return factors * ((sizeof(T) == 4 ? -149 : -1074) - 54);
}
template <Float T>
constexpr int product_limb_count(int factors) {
  const int highest = factors * ((sizeof(T) == 4 ? 128 : 1024) + 64);
  return (highest - lowest_product_bit<T>(factors) + 31) / 32 + 1;
}

constexpr bool is_double(DType dtype) {
  return dtype == DType::kFloat64 || dtype == DType::kComplex128;
}
constexpr int part_count(DType dtype) { return is_complex(dtype) ? 2 : 1; }
constexpr DType real_dtype(DType dtype) {
  return !is_complex(dtype) ? dtype : is_double(dtype) ? DType::kFloat64 : DType::kFloat32;
}

// The words of 32 bits that hold the real or the imaginary part of one unrounded total.
constexpr int words_per_part(ExactForm form, DType dtype) {
  if (form != ExactForm::kAccumulator) return 6;
  return 1 + (is_double(dtype) ? product_limb_count<double>(2) : product_limb_count<float>(2));
}

// A call that adds up the unrounded totals of several shards, scales them and rounds them. All its
// arrays are dense. It is also a CUDA kernel's parameter, so every field has 64 bits.
struct ExactMerge {
  ExactForm form;
  int64_t accumulator, result_dtype;  // Each is a DType.
  int64_t shards, size;
  const uint32_t* totals;  // Of shape (size, shards, words).
  const void* scales[3];   // c, alpha and beta, in the accumulator's dtype.
  int64_t is_scaled;
  void* result;
  bool* in_doubt;

  double step_count() const {
    return double(size) * double(shards + 1) * words_per_part(form, DType(accumulator));
  }
};

}  // namespace jax_ops
