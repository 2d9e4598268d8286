// Sums start as -0, which is the one number whose addition changes nothing.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "cpu/memory/pages.h"

namespace jax_ops::cpu {

inline bool is_negative_zero(double x) { return std::bit_cast<uint64_t>(x) == uint64_t{1} << 63; }

inline void fill_with_negative_zeros(double* to, int64_t count) {
  constexpr double kLine[8] = {-0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0, -0.0};
  for (; count >= 8; count -= 8, to += 8) std::memcpy(to, kLine, sizeof kLine);
  std::fill_n(to, count, -0.0);
}

// An array that starts as negative zeros. It is aligned, so that vectors do not straddle cache
// lines. A short one takes no allocation.
class NegativeZeros {
 public:
  explicit NegativeZeros(int64_t count) {
    if (count > int64_t(std::size(few_))) {
      many_.reset(new Line[ceil_div(count, 8)]);
      data_ = reinterpret_cast<double*>(many_.get());
      prefer_huge_pages_in(reinterpret_cast<std::byte*>(data_), count * sizeof(double));
    }
    fill_with_negative_zeros(data_, count);
  }
  NegativeZeros(const NegativeZeros&) = delete;

  double* data() const { return data_; }

 private:
  struct alignas(64) Line {
    double values[8];
  };

  alignas(Line) double few_[512];
  std::unique_ptr<Line[]> many_;
  double* data_ = few_;
};

}  // namespace jax_ops::cpu
