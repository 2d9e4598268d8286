// x ln y and x ln(1 + y), which are 0 where x is, whatever the logarithm.
#pragma once

#include "math/exponential/log1p.h"

namespace jax_ops::JAX_OPS_ISA {
namespace counts {

// A stage of the function `Log`, applied to the second of two operands.
template <class Log, int kStage>
struct OfY {
  auto operator()(auto, auto y) const { return Log::template run_through<0>(y); }
  auto operator()(auto state, auto, auto y) const { return Log::template resume<kStage>(state, y); }
};

template <class Log>
auto of_y(Log) {
  const Stages first_two(OfY<Log, 0>{}, OfY<Log, 1>{});
  if constexpr (Log::kCount == 2) {
    return first_two;
  } else {
    static_assert(Log::kCount == 3);
    return first_two.then(OfY<Log, 2>{});
  }
}

template <FloatVector V>
V zero_with_x(V result, V x, V y) {
  return select((x == 0.0) & (y == y), 0.0, result);
}

struct TimesX {
  template <FloatVector V>
  V operator()(F64 ln, V x, V y) const {
    return zero_with_x(round_to<V>(to_f64(x) * ln), x, y);
  }
};

template <FloatVector V>
V log_slope_times(V x, V argument) {
  return zero_with_x(select(argument < 0.0, kNaN, x / abs(argument)), x, argument);
}

}  // namespace counts

inline auto xlogy_stages(F64, F64 y) { return counts::of_y(log_stages(y)).then(counts::TimesX()); }

inline auto xlogy_stages(F32, F32) {
  return counts::of_y(log_estimate<kOne>()).then(counts::TimesX());
}

inline auto xlog1py_stages(F64, F64 y) {
  return counts::of_y(log1p_stages(y)).then(counts::TimesX());
}

inline auto xlog1py_stages(F32, F32) {
  return counts::of_y(log1p_estimate()).then([](F64 ln, F32 x, F32 y) {
    const Mask32 unusual = outside_positive(1.0 + y, FormatOf<F32>::kLeastNormal, 0x1p127);
    if (any(unusual)) [[unlikely]] {
      ln = select(unusual, out_of_line<log1p>(to_f64(y)), ln);
    }
    return counts::TimesX()(ln, x, y);
  });
}

template <FloatVector V>
V xlogy_derivative_y(V x, V y) {
  return counts::log_slope_times(x, y);
}

template <FloatVector V>
V xlog1py_derivative_y(V x, V y) {
  return counts::log_slope_times(x, 1.0 + y);
}

JAX_OPS_OP(380, xlogy, 2, kCostly);
JAX_OPS_OP(381, xlogy_derivative_y, 2, kCheap);
JAX_OPS_OP(382, xlog1py, 2, kCostly);
JAX_OPS_OP(383, xlog1py_derivative_y, 2, kCheap);

}  // namespace jax_ops::JAX_OPS_ISA
