// Computes one block of an exact product on one thread, in scratch memory of bounded size.
//
// Each step runs only if the one before left enough elements in doubt to repay it:
//
//   1. An estimate, whose error is bounded by the sizes of the row and the column.
//   2. A survey of the operands, which shows that many of those estimates were exact.
//   3. A close estimate, which sees its own error.
//   4. A long accumulator for each element that is left.
#pragma once

#include "cpu/exact_product/operands.h"

namespace jax_ops::cpu {

// The caller provides the floating-point mode.
class Estimator {
 public:
  explicit Estimator(const ExactProduct& product);

  // Computes rows by columns of the product, `depth` terms at a time.
  void multiply_tiles(const Block& block, int depth);

  // Computes `count` tiny matrices along a batch axis, with a SIMD lane for each.
  void multiply_lanes(const Product::PerRole& first, const Product::Axis& lanes, int count);

 private:
  enum class Method { kRough, kCompensated, kFolded, kLanes };
  struct Scratch;

  void begin(const Block& block, Method method);
  void estimate(const Block& block, Method method, int depth);
  void add_strip(Rows a, int top, Panels b, int part);
  void survey(const Block& block);
  RowBound bound_of(int row, int part) const;

  void read_scales(const Block& block, int row);
  bool round_row(const Block& block, int row);
  void write(const Block& block, int row, int first, int count);
  void finish(const Block& block);
  void review(const Block& block);
  void settle(const Block& block);

  const ExactProduct& product_;
  const ExactKernels& kernels_;
  const int parts_;
  const bool is_double_;
  const DType rounded_dtype_;  // Unrounded totals are judged as if by the accumulator's.
  OperandReader reader_;
  Scratch& scratch_;

  // What is known of the current block.
  Method method_;
  int levels_, pitch_, row_pitch_;
  double error_factor_, capacity_;
  Totals totals_[2];
  double *row_sizes_, *column_sizes_;
  double *row_grains_, *column_grains_;  // Null until it is surveyed.
  uint64_t* overlaps_[2];

  // What is known of its current row.
  Totals estimates_[2];
  ScaleRows scales_;
  int scales_row_;  // The row that `scales_` were read for, or -1.
  char* values_[2];
  bool* in_doubt_[2];
};

}  // namespace jax_ops::cpu
