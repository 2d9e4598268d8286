// Division of counts, which are never negative.
#pragma once

#include "core/types.h"

namespace jax_ops {

constexpr int64_t ceil_div(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t round_up(int64_t count, int64_t unit) { return ceil_div(count, unit) * unit; }

}  // namespace jax_ops
