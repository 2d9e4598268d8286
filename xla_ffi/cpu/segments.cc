#include "cpu/segments.h"

#include <algorithm>
#include <numeric>

#include "cpu/tiles.h"

namespace jax_ops::cpu {
namespace {

template <class Id>
Segments counting_sort(const Id* ids, const Loop& terms, uint64_t segment_count) {
  // starts[i + 1] moves from the start of segment i to its end as that is filled.
  std::vector<int64_t> starts(segment_count + 2);
  for (int64_t i = 0; i < terms.size; ++i) {
    if (uint64_t(ids[i]) < segment_count) ++starts[uint64_t(ids[i]) + 2];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::unique_ptr<int64_t[]> sorted(new int64_t[starts.back()]);
  for (int64_t begin = 0; begin < terms.size; begin += kTileRows) {
    int64_t offsets[kTileRows];
    const int count = std::min<int64_t>(kTileRows, terms.size - begin);
    list_offsets(terms, begin, count, 0, offsets);
    for (int i = 0; i < count; ++i) {
      const uint64_t id = ids[begin + i];
      if (id < segment_count) sorted[starts[id + 1]++] = offsets[i];
    }
  }
  return {std::move(starts), std::move(sorted)};
}

}  // namespace

Segments sort_into_segments(const Reduction& reduction) {
  return with_ids(reduction, [&](const auto* ids) {
    return counting_sort(ids, reduction.reduced, reduction.segment_count);
  });
}

std::vector<int32_t> renumber_ids(const Reduction& reduction, std::span<const int64_t> segments) {
  std::vector<int32_t> positions(reduction.segment_count, -1), renumbered(reduction.reduced.size);
  for (size_t i = 0; i < segments.size(); ++i) positions[segments[i]] = i;
  with_ids(reduction, [&](const auto* ids) {
    for (size_t i = 0; i < renumbered.size(); ++i) {
      renumbered[i] = uint64_t(ids[i]) < positions.size() ? positions[ids[i]] : -1;
    }
  });
  return renumbered;
}

}  // namespace jax_ops::cpu
