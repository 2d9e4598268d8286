// Correct rounding for functions of two operands. Their inputs are too many to try, so each
// precision has a bound on its error, and the last is finer than any pair of float32 should need.
#pragma once

#include "math/common/rounding.h"

namespace jax_ops::JAX_OPS_ISA {

// A narrow float is computed in float32 and then cast, which would round twice. So each such
// function has a second op, `<name>_for_narrow`, whose float32 casts as the exact value would.
enum class Goal { kFloat32, kNarrow };

// `y`, a float64 within 2 ULP, but for the lanes in which that could hide a tie of a shorter
// format. Those take `precise()`, rounded to odd.
F64 sharpened(F64 y, Mask64 wanted, auto precise) {
  const Mask64 doubtful = wanted & (((to_bits(y) + 8) & ((1ull << 28) - 16)) == 0);
  return any(doubtful) ? select(doubtful, to_odd(precise()), y) : y;
}

// Rounds an `estimate` >= 0 that is within a relative 2^-kGoodBits.
// - `refined(mask)` gives a float64 that rounds as the exact value does, in those lanes at least.
// - `is_short()` picks lanes in which an estimate so near a tie of a narrow float proves it exact.
template <Goal kGoal, int kGoodBits>
F32 rounded_for(F64 estimate, auto refined, auto is_short) {
  const F32 nearest = round_to<F32>(estimate);
  if constexpr (kGoal == Goal::kFloat32) {
    // The quick test knows only the ties between normal numbers.
    const Mask32 near_tie = near_float32_tie<kGoodBits>(unordered_low_words(estimate));
    if (!any(near_tie | (nearest <= 0x1p-126))) [[likely]] {
      return nearest;
    }
    const Mask32 doubtful = try_rounding<F32, kGoodBits>(estimate).doubtful;
    if (!any(doubtful)) return nearest;
    return select(doubtful, round_to<F32>(refined(resize<8>(doubtful))), nearest);
  } else {
    // Rounding twice goes wrong only by way of a tie, whose last 12 bits are zero in every format.
    const Mask32 maybe_tie = ((to_bits(nearest) & 0xfff) == 0) & (nearest != 1.0);
    if (!any(maybe_tie)) return nearest;
    const F64 back = to_f64(nearest);
    const Mask64 near = abs(estimate - back) < estimate * (2.0 / double(1ull << kGoodBits));
    const Mask64 doubtful = near & resize<8>(maybe_tie & ~is_short());
    F64 value = select(near, back, estimate);
    if (any(doubtful)) [[unlikely]] {
      value = select(doubtful, refined(doubtful), value);
    }
    return select(maybe_tie, to_odd(nearest, value != back, value < back), nearest);
  }
}

}  // namespace jax_ops::JAX_OPS_ISA
