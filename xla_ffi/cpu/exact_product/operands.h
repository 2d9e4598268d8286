// Reads blocks of an exact product's arrays, of any dtype and layout, as float64.
#pragma once

#include "calls/exact_product.h"
#include "cpu/exact_product/kernels.h"
#include "cpu/product/blocks.h"
#include "cpu/runtime/per_isa.h"

namespace jax_ops {
JAX_OPS_PER_ISA(ExactKernels, exact_kernels)
}

namespace jax_ops::cpu {

inline constexpr Product::Axis kNoLines = {1, {}};

inline double* reserve_doubles(Buffer& buffer, int64_t count) {
  return reinterpret_cast<double*>(buffer.reserve(count, DType::kFloat64));
}

inline double* zero_doubles(Buffer& buffer, int64_t count) {
  return reinterpret_cast<double*>(buffer.zeros(count, DType::kFloat64));
}

class OperandReader {
 public:
  explicit OperandReader(const ExactProduct& product) : product_(product), worker_(product) {}

  // One part of each element. Each line is added to its measure.
  void read_rows(Role role, const Block& block, int part, bool negates, Rows to, Measure measure,
                 double* measures);
  Panels read_panels(Role role, const Block& block, int part, Buffer& to, Measure measure,
                     double* measures);

  // Every part of `count` elements along an axis, as rows that lie `pitch` apart.
  void read_line(Role role, const Product::PerRole& offsets, const Product::Axis& axis, int count,
                 double* to, int pitch);

 private:
  const WideningKernels& kernels(Measure measure) const;

  const ExactProduct& product_;
  BlockWorker worker_;
};

}  // namespace jax_ops::cpu
