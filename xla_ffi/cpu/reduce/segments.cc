#include "cpu/reduce/segments.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "cpu/memory/pages.h"
#include "cpu/reduce/tile_reader.h"

namespace jax_ops::cpu {
namespace {

// A pass of the radix sort writes to 2^bits places at once, which must all stay in the cache.
constexpr int kFewestDigitBits = 4, kMostDigitBits = 11;

struct Rows {
  std::unique_ptr<SegmentRow[]> data;
  int64_t size;
};

// A stable counting sort by one digit of the segment. `for_each_row(f)` calls f on every row.
template <class ForEachRow>
Rows sort_by_digit(const ForEachRow& for_each_row, int shift, int bits) {
  const uint64_t mask = (uint64_t{1} << bits) - 1;
  std::vector<int64_t> places(mask + 2);
  for_each_row([&](SegmentRow row) { ++places[(row.segment >> shift & mask) + 1]; });
  std::partial_sum(places.begin(), places.end(), places.begin());
  Rows sorted{std::unique_ptr<SegmentRow[]>(new SegmentRow[places.back()]), places.back()};
  SegmentRow* const data = sorted.data.get();
  prefer_huge_pages_in(reinterpret_cast<std::byte*>(data), sorted.size * sizeof(SegmentRow));
  for_each_row([&](SegmentRow row) { data[places[row.segment >> shift & mask]++] = row; });
  return sorted;
}

template <class Keeps>
Segments radix_sort(const Reduction& call, const Keeps& keeps) {
  const Loop& terms = call.reduced;
  const auto for_each_input_row = [&](const auto& take) {
    with_ids(call, [&](const auto* ids) {
      const uint64_t segment_count = call.segment_count;
      for (int64_t begin = 0; begin < terms.size; begin += kTileRows) {
        int64_t offsets[kTileRows];
        const int count = std::min<int64_t>(kTileRows, terms.size - begin);
        list_offsets(terms, begin, count, 0, offsets);
        for (int i = 0; i < count; ++i) {
          const uint64_t id = ids[begin + i];
          if (id < segment_count && keeps(id)) take(SegmentRow{id, offsets[i]});
        }
      }
    });
  };

  const int id_bits = std::bit_width(uint64_t(call.segment_count - 1) | 1);
  const int widest =
      std::clamp<int>(std::bit_width(uint64_t(terms.size)), kFewestDigitBits, kMostDigitBits);
  const int digit_bits = ceil_div(id_bits, ceil_div(id_bits, widest));
  Rows rows = sort_by_digit(for_each_input_row, 0, digit_bits);
  for (int shift = digit_bits; shift < id_bits; shift += digit_bits) {
    const auto for_each_row = [&](const auto& take) {
      std::for_each_n(rows.data.get(), rows.size, take);
    };
    rows = sort_by_digit(for_each_row, shift, digit_bits);
  }

  std::vector<int64_t> starts;
  starts.reserve(std::min(rows.size, call.segment_count) + 1);
  for (int64_t i = 0; i < rows.size; ++i) {
    if (i == 0 || rows.data[i].segment != rows.data[i - 1].segment) starts.push_back(i);
  }
  starts.push_back(rows.size);
  return {std::move(starts), std::move(rows.data)};
}

}  // namespace

Segments sort_into_segments(const Reduction& reduction) {
  return radix_sort(reduction, [](uint64_t) { return true; });
}

Segments sort_into_segments(const Reduction& reduction, std::span<const int64_t> chosen) {
  std::vector<bool> is_chosen(reduction.segment_count);
  for (const int64_t segment : chosen) is_chosen[segment] = true;
  return radix_sort(reduction, [&](uint64_t id) -> bool { return is_chosen[id]; });
}

}  // namespace jax_ops::cpu
