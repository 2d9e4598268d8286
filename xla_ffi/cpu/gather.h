// Copies strided elements into a contiguous block.
#pragma once

#include "core/layout.h"

namespace jax_ops::cpu {

// Elements `begin` to `begin + count` of the loop. Returns where they now lie: `to`, or the array
// itself if `may_borrow` and they are adjacent there.
const std::byte* gather(const Array& array, const Loop& loop, const Layout& layout, int64_t begin,
                        int64_t count, std::byte* to, bool may_borrow);

}  // namespace jax_ops::cpu
