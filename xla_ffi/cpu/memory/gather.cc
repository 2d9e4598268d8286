#include "cpu/memory/gather.h"

#include <algorithm>
#include <cstring>

#include "cpu/memory/packet.h"

namespace jax_ops::cpu {
namespace {

// Shorter runs are copied element by element, which beats a call to memcpy.
constexpr int64_t kLongRun = 16;

// Handles the commonest strides, which are -1 and 2. Returns how many elements it copied.
template <int kSize>
int64_t copy_by_shuffles(const std::byte* from, int64_t stride, int64_t count, std::byte* to) {
  using P = Packet<kSize>;
  int64_t i = 0;
  if (stride == -1) {
    for (; i + P::kCount <= count; i += P::kCount) {
      P::load(from - (i + P::kCount - 1) * kSize).reversed().store(to + i * kSize);
    }
  } else if (stride == 2) {
    // Stops short of the end, since the second packet reaches past its last wanted element.
    for (; i + P::kCount < count; i += P::kCount) {
      const std::byte* pair = from + 2 * i * kSize;
      P::evens(P::load(pair), P::load(pair + sizeof(P))).store(to + i * kSize);
    }
  }
  return i;
}

template <int kSize>
void copy_run(const std::byte* from, int64_t stride, int64_t count, std::byte* to) {
  if (stride == 1 && count >= kLongRun) {
    std::memcpy(to, from, count * kSize);
  } else if (stride == 0) {
    constexpr int kPerStore = 16 / kSize;
    std::byte pattern[16];
    for (int i = 0; i < kPerStore; ++i) std::memcpy(pattern + i * kSize, from, kSize);
    int64_t i = 0;
    for (; i + kPerStore <= count; i += kPerStore) std::memcpy(to + i * kSize, pattern, 16);
    for (; i < count; ++i) std::memcpy(to + i * kSize, pattern, kSize);
  } else {
    for (int64_t i = copy_by_shuffles<kSize>(from, stride, count, to); i < count; ++i)
      std::memcpy(to + i * kSize, from + i * stride * kSize, kSize);
  }
}

template <int kSize>
void copy_rows(const std::byte* base, int64_t offset, PerAxis& index, const Loop& loop,
               const PerAxis& strides, int64_t count, std::byte* to) {
  const int64_t width = loop.extents[0], stride = strides[0], row_stride = strides[1];
  int64_t run = std::min(count, width - index[0]);
  copy_run<kSize>(base + offset * kSize, stride, run, to);
  offset -= index[0] * stride;
  for (int64_t done = run; done < count;) {
    int axis = 1;
    for (; ++index[axis] == loop.extents[axis]; ++axis) {
      offset -= (index[axis] - 1) * strides[axis];
      index[axis] = 0;
    }
    offset += strides[axis];
    // The rows up to the next carry, in a loop of their own: they may be only a few elements long.
    for (int64_t row = index[1], rows = loop.extents[1];; ++row, offset += row_stride) {
      run = std::min(count - done, width);
      copy_run<kSize>(base + offset * kSize, stride, run, to + done * kSize);
      done += run;
      if (done == count || row + 1 == rows) {
        index[1] = row;
        break;
      }
    }
  }
}

template <int kSize>
void copy_runs(const Array& array, const Loop& loop, const Layout& layout,
               std::span<const Run> runs, std::byte* to) {
  const bool contiguous = loop.is_contiguous(layout);
  for (const auto [begin, count] : runs) {
    const int64_t offset = contiguous ? layout.offset + begin : offset_of(loop, layout, begin);
    if (count == 1) {
      std::memcpy(to, array.data + offset * kSize, kSize);
    } else if (contiguous || begin % loop.extents[0] + count <= loop.extents[0]) {
      copy_run<kSize>(array.data + offset * kSize, layout.strides[0], count, to);
    } else {
      gather(array, loop, layout, Run{begin, count}, to);
    }
    to += count * kSize;
  }
}

}  // namespace

void gather(const Array& array, const Loop& loop, const Layout& layout, Run run, std::byte* to) {
  PerAxis index;
  int64_t offset = layout.offset, begin = run.begin;
  for (int axis = 0; axis < loop.rank; begin /= loop.extents[axis++]) {
    index[axis] = begin % loop.extents[axis];
    offset += index[axis] * layout.strides[axis];
  }
  with_size(size_of(array.dtype), [&]<int kSize> {
    copy_rows<kSize>(array.data, offset, index, loop, layout.strides, run.count, to);
  });
}

void gather(const Array& array, const Loop& loop, const Layout& layout, std::span<const Run> runs,
            std::byte* to) {
  with_size(size_of(array.dtype),
            [&]<int kSize> { copy_runs<kSize>(array, loop, layout, runs, to); });
}

void fill(const std::byte* element, int size, int64_t count, std::byte* to) {
  with_size(size, [&]<int kSize> { copy_run<kSize>(element, 0, count, to); });
}

}  // namespace jax_ops::cpu
