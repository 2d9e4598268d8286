#include "cpu/exact_product/estimator.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "cpu/exact_product/dots.h"
#include "cpu/runtime/scratch.h"
#include "math/common/product_results.h"

namespace jax_ops::cpu {
namespace {

// The rows of a that are read at a time. A multiple of the rows of any tile.
constexpr int kStripRows = 24;
constexpr int kStripPitch = kChainLength + 8;

struct Position {
  int row, column;
};

// Rough costs in cycles, which only decide how the elements in doubt are settled.
double cost_of_dot(double terms, bool is_double) { return 400 + terms * (is_double ? 3 : 2); }

double cost_of_survey(const Block& block, double terms) {
  return (block.rows + block.columns) * terms + block.rows * block.columns * (2 + terms / 128);
}

double cost_of_folding(const Block& block, double terms, bool is_double) {
  const double elements = block.rows * round_up(block.columns, kWidestVector);
  return (block.rows + block.columns) * terms / 2 + elements * (8 + terms * (is_double ? 1.2 : .5));
}

template <int kSize>
void scatter(const char* from, int count, std::byte* to, int64_t stride) {
  if (stride == 1) {
    std::memcpy(to, from, count * kSize);
  } else {
    for (int i = 0; i < count; ++i) std::memcpy(to + i * stride * kSize, from + i * kSize, kSize);
  }
}

}  // namespace

// A thread keeps it from call to call.
struct Estimator::Scratch {
  struct Line {
    Buffer buffer;
    Panels terms;
  };

  std::vector<Line> lines;
  Buffer a, b, totals, sizes, grains, supports, overlaps, row;
  std::vector<Position> doubts;  // Row by row.
  std::vector<Product::PerRole> elements;
};

Estimator::Estimator(const ExactProduct& product)
    : product_(product),
      kernels_(exact_kernels()),
      parts_(product.parts()),
      is_double_(is_double(product.dtype)),
      rounded_dtype_(product.form == ExactForm::kRounded ? product.arrays[kResult].dtype
                                                         : product.accumulator()),
      reader_(product),
      scratch_(thread_scratch<Scratch>()) {}

// Makes room for a method's totals, which start from zero.
void Estimator::begin(const Block& block, Method method) {
  method_ = method;
  levels_ = method == Method::kRough ? 1 : method == Method::kFolded && is_double_ ? 3 : 2;
  pitch_ = round_up(block.columns, 2 * kWidestVector);
  row_pitch_ = round_up(block.rows, kWidestVector);

  const int plane = round_up(block.rows, 2) * pitch_, planes = levels_ == 1 ? 1 : levels_ + 1;
  double* next = zero_doubles(scratch_.totals, parts_ * planes * plane);
  for (int part = 0; part < parts_; ++part, next += planes * plane) {
    const auto at = [&](int index) { return next + std::min(index, planes - 1) * plane; };
    totals_[part] = {{at(0), at(1), at(2)}, at(levels_)};
  }
  row_sizes_ = zero_doubles(scratch_.sizes, row_pitch_ + pitch_);
  column_sizes_ = row_sizes_ + row_pitch_;

  next = reserve_doubles(scratch_.row, 16 * pitch_);
  const auto take = [&] { return std::exchange(next, next + pitch_); };
  for (int part = 0; part < 2; ++part) {
    double *hi = take(), *lo = take();
    estimates_[part] = {{hi, lo, lo}, take()};
    values_[part] = reinterpret_cast<char*>(take());
    in_doubt_[part] = reinterpret_cast<bool*>(take());
  }
  for (auto& scale : scales_.parts) {
    scale[0] = take();
    scale[1] = take();
  }
  scales_row_ = -1;
}

void Estimator::add_strip(Rows a, int top, Panels b, int part) {
  if (method_ != Method::kRough) {
    const TileKernel add =
        method_ == Method::kFolded ? kernels_.add_folded[is_double_] : kernels_.add_compensated;
    return add(a, row_sizes_ + top, b, column_sizes_, totals_[part].moved(top * pitch_), pitch_);
  }
  const AccumulatorKernels& plain = kernels_for(DType::kFloat64);
  for (int first = 0; first < a.count; first += plain.tile_rows) {
    const int height = std::min(plain.tile_rows, a.count - first);
    const char* rows[kMaxTileRows];
    for (int i = 0; i < height; ++i) {
      rows[i] = reinterpret_cast<const char*>(a.data + (first + i) * a.pitch);
    }
    plain.add_panel(rows, 1, height, b.data, b.depth, b.columns,
                    totals_[part].levels[0] + (top + first) * pitch_, pitch_);
  }
}

void Estimator::estimate(const Block& block, Method method, int most_depth) {
  begin(block, method);
  const Product::Axis& inner = product_.inner;
  const Measure measure = method == Method::kRough ? Measure::kSquares : Measure::kLargest;
  double* const strip = reserve_doubles(scratch_.a, kStripRows * kStripPitch);
  for (int64_t start = 0; start < inner.extent; start += most_depth) {
    const int depth = std::min<int64_t>(most_depth, inner.extent - start);
    const Product::PerRole offsets = inner.moved(block.offsets, start);
    for (int right = 0; right < parts_; ++right) {
      const Panels b = reader_.read_panels(kB, {offsets, inner, depth, block.across, block.columns},
                                           right, scratch_.b, measure, column_sizes_);
      for (int top = 0; top < block.rows; top += kStripRows) {
        const Rows a = {strip, kStripPitch, std::min(kStripRows, block.rows - top), depth};
        const Block rows = {block.down.moved(offsets, top), block.down, a.count, inner, depth};
        for (int left = 0; left < parts_; ++left) {
          reader_.read_rows(kA, rows, left, left & right, a, measure, row_sizes_ + top);
          add_strip(a, top, b, left ^ right);
        }
      }
    }
  }

  const double terms = double(inner.extent) * parts_;
  if (method == Method::kRough) {
    // The product of the two norms bounds the sum of the terms' magnitudes. A term is rounded in
    // its chain and then with each later chain, and the ends of the interval are rounded too.
    for (double& size : std::span(row_sizes_, row_pitch_ + pitch_)) size = std::sqrt(size);
    const double chains = double(ceil_div(inner.extent, most_depth)) * parts_;
    error_factor_ = (std::min<double>(most_depth, terms) + chains + 2) * 0x1.02p-53;
    capacity_ = 0x1p52;
  } else if (method == Method::kCompensated) {
    error_factor_ = terms * 0x1p-88;
    capacity_ = 0x1p86;
  } else {
    error_factor_ = 0;
    capacity_ = baseline::kInfinity;
  }
}

// Finds the grain of each line, and which pairs of lines have a term that is not zero.
void Estimator::survey(const Block& block) {
  const Product::Axis& inner = product_.inner;
  const int lines = row_pitch_ + pitch_, plane = block.rows * pitch_;
  row_grains_ = reserve_doubles(scratch_.grains, 2 * lines);
  column_grains_ = row_grains_ + row_pitch_;
  std::fill_n(row_grains_, lines, baseline::kInfinity);
  double* const unused_measures = row_grains_ + lines;
  auto* const supports = reinterpret_cast<uint64_t*>(
      scratch_.supports.reserve(parts_ * kSupportWords * lines, DType::kUint64));
  overlaps_[0] =
      reinterpret_cast<uint64_t*>(scratch_.overlaps.zeros(parts_ * plane, DType::kUint64));
  overlaps_[1] = overlaps_[0] + plane;

  for (int64_t start = 0; start < inner.extent; start += kChainLength) {
    const int depth = std::min<int64_t>(kChainLength, inner.extent - start);
    const Product::PerRole offsets = inner.moved(block.offsets, start);
    const auto support = [&](int part) { return supports + part * kSupportWords * lines; };
    const auto survey_lines = [&](Role role, const Product::Axis& axis, int count, int first) {
      constexpr int kAtOnce = 64;  // These stay in cache until they are surveyed.
      for (int at = 0; at < count; at += kAtOnce) {
        const Block some = {axis.moved(offsets, at), inner, depth, axis,
                            std::min(kAtOnce, count - at)};
        for (int part = 0; part < parts_; ++part) {
          kernels_.survey(
              reader_.read_panels(role, some, part, scratch_.b, Measure::kLargest, unused_measures),
              support(part) + first + at, lines, row_grains_ + first + at);
        }
      }
    };
    survey_lines(kA, block.down, block.rows, 0);
    survey_lines(kB, block.across, block.columns, row_pitch_);
    for (int pair = 0; pair < parts_ * parts_; ++pair) {
      const int left = pair / 2, right = pair % 2;
      for (int row = 0; row < block.rows; ++row) {
        kernels_.add_overlaps(support(left) + row, lines, support(right) + row_pitch_, lines,
                              block.columns, overlaps_[left ^ right] + row * pitch_);
      }
    }
  }
}

RowBound Estimator::bound_of(int row, int part) const {
  RowBound bound = {error_factor_, capacity_, is_double_, row_sizes_[row], 0,
                    column_sizes_, {},        {}};
  if (row_grains_) {
    bound.row_grain = row_grains_[row];
    bound.grains = column_grains_;
    bound.overlaps = overlaps_[part] + row * pitch_;
  }
  return bound;
}

void Estimator::read_scales(const Block& block, int row) {
  for (const Role role : {kC, kAlpha, kBeta}) {
    if (scales_row_ >= 0 && block.down.strides[role] == 0) continue;
    reader_.read_line(role, block.down.moved(block.offsets, row), block.across, block.columns,
                      const_cast<double*>(scales_.parts[role - kC][0]), pitch_);
  }
  scales_row_ = row;
}

// Fills `values_` and `in_doubt_[0]`, and `estimates_` if those are to be written. Returns false if
// no element is in doubt.
bool Estimator::round_row(const Block& block, int row) {
  const int count = block.columns;
  const RoundingKernels& rounding =
      kernels_.rounding[int(real_dtype(rounded_dtype_)) - int(DType::kFloat8E4M3FN)];
  if (product_.scaled) read_scales(block, row);
  if (levels_ == 1 && parts_ == 1 && !row_grains_ && product_.form == ExactForm::kRounded) {
    return rounding.rough(totals_[0].levels[0] + row * pitch_, error_factor_ * row_sizes_[row],
                          column_sizes_, product_.scaled ? &scales_ : nullptr, count, values_[0],
                          in_doubt_[0]);
  }
  for (int part = 0; part < parts_; ++part) {
    const RowBound bound = bound_of(row, part);
    kernels_.conclude(totals_[part].moved(row * pitch_), levels_, is_double_,
                      method_ == Method::kLanes ? nullptr : &bound, count, estimates_[part]);
  }
  if (product_.scaled) kernels_.scale(estimates_, parts_, scales_, count);
  const bool some = rounding.estimates(estimates_[0], count, values_[0], in_doubt_[0]);
  if (!is_complex(rounded_dtype_) ||
      !rounding.estimates(estimates_[1], count, values_[1], in_doubt_[1])) {
    return some;
  }
  for (int j = 0; j < count; ++j) in_doubt_[0][j] |= in_doubt_[1][j];
  return true;
}

// Writes some columns of the row that was last rounded.
void Estimator::write(const Block& block, int row, int first, int count) {
  const int64_t stride = block.across.strides[kResult];
  const int64_t offset =
      block.offsets[kResult] + row * block.down.strides[kResult] + first * stride;
  std::byte* const data = product_.arrays[kResult].data;
  const int parts = part_count(rounded_dtype_), size = size_of(rounded_dtype_) / parts;
  for (int part = 0; part < parts; ++part) {
    if (product_.form == ExactForm::kRounded) {
      const auto copy = size == 4   ? scatter<4>
                        : size == 8 ? scatter<8>
                        : size == 2 ? scatter<2>
                                    : scatter<1>;
      copy(values_[part] + first * size, count, data + (offset * parts + part) * size,
           stride * parts);
      continue;
    }
    const Totals totals = estimates_[part].moved(first);
    const int words = product_.words() / parts;
    for (int j = 0; j < count; ++j) {
      baseline::store_estimate(
          reinterpret_cast<uint32_t*>(data) + ((offset + j * stride) * parts + part) * words,
          {totals.levels[0][j], totals.levels[1][j], totals.error[j]});
    }
  }
}

// Writes the whole block, and lists the elements in doubt.
void Estimator::finish(const Block& block) {
  scratch_.doubts.clear();
  for (int row = 0; row < block.rows; ++row) {
    const bool some = round_row(block, row);
    write(block, row, 0, block.columns);
    for (int j = 0; some && j < block.columns; ++j) {
      if (in_doubt_[0][j]) scratch_.doubts.push_back({row, j});
    }
  }
}

// Writes the elements that were in doubt again, and takes those that no longer are off the list.
void Estimator::review(const Block& block) {
  std::vector<Position>& doubts = scratch_.doubts;
  size_t kept = 0;
  for (size_t i = 0; i < doubts.size();) {
    const int row = doubts[i].row;
    round_row(block, row);
    while (i < doubts.size() && doubts[i].row == row) {
      const int first = doubts[i].column;
      int end = first;
      for (; i < doubts.size() && doubts[i].row == row && doubts[i].column == end; ++i, ++end) {
        if (in_doubt_[0][end]) doubts[kept++] = doubts[i];
      }
      write(block, row, first, end - first);
    }
  }
  doubts.resize(kept);
}

void Estimator::settle(const Block& block) {
  std::vector<Position>& doubts = scratch_.doubts;
  if (doubts.empty() || product_.form != ExactForm::kRounded) return;
  // In tiles, whose elements share their lines. Those of b are often the slower to read.
  std::vector<Product::PerRole>& elements = scratch_.elements;
  elements.clear();
  for (auto band = doubts.begin(); band != doubts.end();) {
    const auto end = std::find_if(band, doubts.end(),
                                  [&](Position at) { return at.row >= band->row + kDotLines; });
    std::sort(band, end, [](Position x, Position y) { return x.column < y.column; });
    for (; band != end; ++band) {
      elements.push_back(
          block.across.moved(block.down.moved(block.offsets, band->row), band->column));
    }
    if (elements.size() >= kDotLines * kDotLines || end == doubts.end()) {
      compute_dots(product_, elements);
      elements.clear();
    }
  }
}

void Estimator::multiply_tiles(const Block& block, int depth) {
  row_grains_ = nullptr;
  if (product_.form == ExactForm::kCloseEstimate) {
    estimate(block, Method::kFolded, kChainLength);
    if (is_double_) survey(block);
    return finish(block);
  }
  estimate(block, is_double_ ? Method::kCompensated : Method::kRough, depth);
  finish(block);

  const double terms = double(product_.inner.extent) * parts_ * parts_;
  const auto repays = [&](double cost) {
    return double(scratch_.doubts.size()) * cost_of_dot(terms, is_double_) > cost;
  };
  if (repays(cost_of_survey(block, terms))) {
    survey(block);
    review(block);
    if (product_.form == ExactForm::kRounded && repays(cost_of_folding(block, terms, is_double_))) {
      estimate(block, Method::kFolded, kChainLength);
      review(block);
    }
  }
  settle(block);
}

void Estimator::multiply_lanes(const Product::PerRole& first, const Product::Axis& lanes,
                               int count) {
  const Product::Axis &rows = product_.rows, &columns = product_.columns, &inner = product_.inner;
  // Each part of each row of a, and then of each column of b.
  std::vector<Scratch::Line>& lines = scratch_.lines;
  lines.resize(std::max<size_t>(lines.size(), (rows.extent + columns.extent) * parts_));
  double* const unused_measures = reserve_doubles(scratch_.sizes, count);
  auto next = lines.begin();
  for (const Role role : {kA, kB}) {
    const Product::Axis& axis = role == kA ? rows : columns;
    for (int at = 0; at < axis.extent * parts_; ++at, ++next) {
      const Block terms = {axis.moved(first, at / parts_), inner, int(inner.extent), lanes, count};
      next->terms = reader_.read_panels(role, terms, at % parts_, next->buffer, Measure::kLargest,
                                        unused_measures);
    }
  }

  row_grains_ = nullptr;
  for (int i = 0; i < rows.extent; ++i) {
    for (int j = 0; j < columns.extent; ++j) {
      const Block block = {columns.moved(rows.moved(first, i), j), kNoLines, 1, lanes, count};
      const Scratch::Line *a = &lines[i * parts_], *b = &lines[(rows.extent + j) * parts_];
      begin(block, Method::kLanes);
      for (int left = 0; left < parts_; ++left) {
        for (int right = 0; right < parts_; ++right) {
          kernels_.add_lanes(a[left].terms, b[right].terms, left & right ? -1 : 1, is_double_,
                             totals_[left ^ right]);
        }
      }
      finish(block);
      settle(block);
    }
  }
}

}  // namespace jax_ops::cpu
