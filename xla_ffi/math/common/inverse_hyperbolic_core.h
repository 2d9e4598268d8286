// What asinh, acosh and atanh share. Each is a logarithm.
#pragma once

#include "math/common/log_core.h"
#include "math/common/stages.h"

namespace jax_ops::JAX_OPS_ISA {

// Below these, asinh x and atanh x round to x. Above, adding 1 to x loses too little to matter.
inline constexpr double kLinearShortLimit = 0x1p-13;
inline constexpr double kLinearLimit = 0x1p-28;

// The stages of ln(|x| + sqrt(x^2 + kShift)).
template <int kShift>
auto log_of_root_sum_estimate() {
  return Stages(
      [](F32 x) { return to_f64(abs(x)); }, [](F64 x) { return x + sqrt(fma(x, x, kShift)); },
      [](F64 sum) { return ShortLog::of(sum); }, [](ShortLog sum) { return sum.estimate(); });
}

// ln(2^doublings x), where the lo of x is within a few ULP of its hi.
inline F64 log_of_scaled(Pair x, double doublings) {
  auto [k, f] = log_argument(x);
  return log_reduced(k + doublings, f.hi, f.lo).rounded();
}

}  // namespace jax_ops::JAX_OPS_ISA
