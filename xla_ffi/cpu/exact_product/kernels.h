// The inner loops of exact products, which exact_product.simd.cc defines for each instruction set.
//
// All work is in float64, on one part of a complex number at a time. A "line" is a row of a or a
// column of b. Arrays of doubles must reach to the next multiple of kWidestVector.
#pragma once

#include "core/product_order.h"
#include "cpu/product/kernels.h"

namespace jax_ops::cpu {

inline constexpr int kWidestVector = 16;

// The most terms that `condense` takes at once.
inline constexpr int kMostDotTerms = 512;

// A line's terms of one chain that are not zero, as bits.
inline constexpr int kSupportWords = kChainLength / 64;

// What is gathered about a line as it is read, to bound its terms.
enum class Measure {
  kSquares,  // The sum of the squares. For float32 only, as those of float64 might overflow.
  kLargest,  // The largest magnitude, or NaN if there is one.
};

// Columns of b as `add_panel` takes them: `width` at a time, each with `depth` rows and a gap.
struct Panels {
  double* data;
  int width, depth, columns;

  int64_t stride() const { return depth * width + kPanelGapBytes / sizeof(double); }
  double* column(int j) const { return data + j / width * stride() + j % width; }
};

// Rows of a. Each is padded with zeros.
struct Rows {
  double* data;
  int pitch, count, depth;
};

// Each total is the sum of its `levels`, from the largest, and of a rest that `error` bounds.
struct Totals {
  double* levels[3];
  double* error;

  Totals moved(int64_t offset) const {
    return {{levels[0] + offset, levels[1] + offset, levels[2] + offset}, error + offset};
  }
};

// What bounds the error that a method makes unseen, for one row of totals: it is at most
// `error_factor` times the sizes of the two lines. It is 0 if the lines do not overlap, or if that
// product of sizes is at most `capacity` times the product of their grains.
struct RowBound {
  double error_factor, capacity;
  bool is_double;
  double row_size, row_grain;
  const double *sizes, *grains;  // Of the columns. Without a survey, `grains` is null.
  const uint64_t* overlaps;
};

// A row of c, alpha and beta: the real parts of each, and then the imaginary ones.
struct ScaleRows {
  const double* parts[3][2];
};

// For one accumulator dtype and measure. Each reads elements with adjacent columns, takes one part
// of them, and adds each line to its measure.
struct WideningKernels {
  void (*rows)(Grid from, int part, bool negates, Rows to, double* measures);
  void (*panels)(Grid from, int part, Panels to, double* measures);
};

// totals[i, j] += the terms of row i and column j, whose measures are Measure::kLargest.
using TileKernel = void (*)(Rows a, const double* a_largest, Panels b, const double* b_largest,
                            Totals totals, int pitch);

// For one result dtype. Each sets a byte for every element in doubt, and returns whether any is.
struct RoundingKernels {
  bool (*estimates)(Totals totals, int count, void* result, bool* in_doubt);

  // For real totals of one level. `scales` may be null.
  bool (*rough)(const double* totals, double row_error, const double* sizes,
                const ScaleRows* scales, int count, void* result, bool* in_doubt);
};

struct ExactKernels {
  WideningKernels widening[4][2];  // By the accumulator, from float32, and then by the measure.

  // Two levels, with a relative error of about 2^-88.
  TileKernel add_compensated;
  // Two levels for float32 and three for float64, which mostly hold the total exactly.
  TileKernel add_folded[2];

  // totals[j] += sign * the terms of column j of a and column j of b, in two levels.
  void (*add_lanes)(Panels a, Panels b, double sign, bool is_double, Totals totals);

  // Finds each column's support, and lowers its grain to a lower bound on the lowest bit that is
  // set in any element. Word w of column j is supports[w * pitch + j].
  void (*survey)(Panels lines, uint64_t* supports, int pitch, double* grains);
  void (*add_overlaps)(const uint64_t* row_support, int row_pitch, const uint64_t* supports,
                       int pitch, int count, uint64_t* overlaps);

  // Makes tidy totals, of two levels, from a row of `levels`. `bound` may be null.
  void (*conclude)(Totals from, int levels, bool is_double, const RowBound* bound, int count,
                   Totals to);
  void (*scale)(const Totals* totals, int parts, const ScaleRows& scales, int count);
  RoundingKernels rounding[6];  // By the dtype, from the first float.

  // Writes a few numbers whose sum is exactly that of x[k] * y[k], and returns their count; or -1
  // if a product is special or out of range. `terms` needs room for 3 kMostDotTerms.
  int (*condense[2])(const double* x, const double* y, int count, double* terms);
};

}  // namespace jax_ops::cpu
