// XLA takes a large output fresh from the system, and its page faults then cost several times what
// computing it does. Huge pages make them ten times cheaper. NumPy asks for them likewise.
#pragma once

#include <sys/mman.h>

#include <cstdint>

#include "calls/array.h"

namespace jax_ops::cpu {

// It covers only whole huge pages inside the buffer, so no memory is taken that is not written.
inline void prefer_huge_pages_in([[maybe_unused]] std::byte* data, [[maybe_unused]] int64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  if (uintptr_t(bytes) < kHugePage) return;
  const auto begin = reinterpret_cast<uintptr_t>(data);
  const uintptr_t first = (begin + kHugePage - 1) & -kHugePage;
  const uintptr_t last = (begin + bytes) & -kHugePage;
  // Only advice: a system that declines it is just slower.
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
}

inline void prefer_huge_pages(const Array& output) {
  prefer_huge_pages_in(output.data, element_count(output.shape) * size_of(output.dtype));
}

}  // namespace jax_ops::cpu
