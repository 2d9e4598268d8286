// Reading operands as float64, and measuring their lines on the way.
#pragma once

#include "cpu/exact_product/kernels.h"
#include "math/common/product_estimate.h"

namespace jax_ops::JAX_OPS_ISA::exact {

using cpu::Grid;
using cpu::Measure;
using cpu::Panels;
using cpu::Rows;

// The larger of two magnitudes. As integers, a NaN is above infinity.
inline F64 larger(F64 a, F64 b) {
  const I64 x = reinterpret<int64_t>(a), y = reinterpret<int64_t>(b);
  return reinterpret<double>(
      per_register<int64_t>([](auto p, auto q) { return p > q ? p : q; }, x, y));
}

template <int N>
double sum_of_lanes(Vec<double, N> x) {
  if constexpr (kSplit<double, N>) {
    return sum_of_lanes(x.low + x.high);
#ifdef JAX_OPS_SIMD
  } else if constexpr (N > 2) {
    Vec<double, N / 2> halves;
    halves.reg = native::low_half(x.reg) + native::high_half(x.reg);
    return sum_of_lanes(halves);
  } else {
    return x.reg[0] + x.reg[1];
#else
  } else {
    return x.reg;
#endif
  }
}

inline double largest_lane(F64 magnitudes, double start) {
  int64_t lanes[kLanes], largest = __builtin_bit_cast(int64_t, start);
  store(lanes, reinterpret<int64_t>(magnitudes));
  JAX_OPS_UNROLL
  for (const int64_t lane : lanes) largest = lane > largest ? lane : largest;
  return __builtin_bit_cast(double, largest);
}

template <Measure kMeasure>
F64 measured(F64 measure, F64 x) {
  return kMeasure == Measure::kSquares ? fma(x, x, measure) : larger(measure, abs(x));
}

template <DType kDType>
F64 load_part(const char* from, int part) {
  if constexpr (kDType == DType::kFloat32) {
    return load_widened(reinterpret_cast<const float*>(from));
  } else if constexpr (kDType == DType::kFloat64) {
    return load<F64>(from);
  } else {
    const auto z = load<LanesOf<kDType>>(from);
    return to_f64(part == 0 ? z.re : z.im);
  }
}

// The lanes past `count` are zero.
template <DType kDType>
[[gnu::noinline, gnu::flatten]] void widen_tail(const char* from, int part, int count, F64& x) {
  constexpr int kSize = size_of(kDType);
  alignas(64) char padded[kLanes * kSize] = {};
  for (int i = 0; i < count; ++i) __builtin_memcpy(padded + i * kSize, from + i * kSize, kSize);
  x = load_part<kDType>(padded, part);
}

template <DType kDType, Measure kMeasure>
[[gnu::flatten]] void widen_rows(Grid from, int part, bool negates, Rows to, double* measures) {
  constexpr int kSize = size_of(kDType);
  for (int i = 0; i < to.count; ++i) {
    const char* row = from.data + i * from.row_stride * kSize;
    double* target = to.data + i * to.pitch;
    F64 measure = 0.0;
    const auto put = [&](int k, F64 x) {
      store(target + k, is_complex(kDType) && negates ? -x : x);
      measure = measured<kMeasure>(measure, x);
    };
    int k = 0;
    for (; k + kLanes <= to.depth; k += kLanes) put(k, load_part<kDType>(row + k * kSize, part));
    if (k < to.depth) {
      F64 tail;
      widen_tail<kDType>(row + k * kSize, part, to.depth - k, tail);
      put(k, tail);
    }
    measures[i] = kMeasure == Measure::kSquares ? measures[i] + sum_of_lanes(measure)
                                                : largest_lane(measure, measures[i]);
  }
}

// A few rows at a time, as they lie in memory.
template <DType kDType, Measure kMeasure>
[[gnu::flatten]] void widen_panels(Grid from, int part, Panels to, double* measures) {
  constexpr int kSize = size_of(kDType), kRowsAtOnce = 8;
  const int64_t row_bytes = from.row_stride * kSize;
  for (int top = 0; top < to.depth; top += kRowsAtOnce) {
    const int rows = to.depth - top < kRowsAtOnce ? to.depth - top : kRowsAtOnce;
    double* panel = to.data + top * to.width;
    for (int j = 0, within = 0; j < to.columns; j += kLanes, within += kLanes) {
      if (within == to.width) {
        panel += to.stride();
        within = 0;
      }
      const char* source = from.data + top * row_bytes + j * kSize;
      F64 measure = load<F64>(measures + j);
      const auto put = [&](int k, F64 x) {
        store(panel + k * to.width + within, x);
        measure = measured<kMeasure>(measure, x);
      };
      if (j + kLanes <= to.columns) {
        for (int k = 0; k < rows; ++k) put(k, load_part<kDType>(source + k * row_bytes, part));
      } else {
        for (int k = 0; k < rows; ++k) {
          F64 tail;
          widen_tail<kDType>(source + k * row_bytes, part, to.columns - j, tail);
          put(k, tail);
        }
      }
      store(measures + j, measure);
    }
  }
}

}  // namespace jax_ops::JAX_OPS_ISA::exact
