// Cumulative sums, in the order that docs/reductions.md gives: a result is the running sum in its
// group, plus the carry of each level in turn, from the lowest.
#include "cpu/scan/kernels.h"
#include "lanes/memory.h"

namespace jax_ops::JAX_OPS_ISA {
namespace {

using cpu::ScanState;
static_assert(kScanGroup % kLanes == 0 && kScanGroup <= cpu::kOverrun);

// Adding it changes nothing, not even the sign of a zero.
template <class T>
constexpr T kNothing = -T(0);

// The number of levels whose groups end just before `position`, which is not 0.
int finished_levels(int64_t position) { return __builtin_ctzll(position) / kScanBits; }

template <class T>
void running_sums(const T* from, int count, T* to) {
  T sum = to[0] = from[0];
  JAX_OPS_UNROLL
  for (int i = 1; i < kScanGroup; ++i) {
    if (i < count) to[i] = sum += from[i];
  }
}

// The carry of level 0 is not used.
template <class T>
void add_carries(T* sums, int length, ScanState state) {
  using V = Vec<T, kLanes>;
  T* const carries = static_cast<T*>(state.carries);
  if (state.position == 0) {
    for (int level = 1; level < state.levels; ++level) carries[level] = kNothing<T>;
  }
  for (int end = kScanGroup; end - kScanGroup < length; end += kScanGroup) {
    T* const group = sums + end - kScanGroup;
    T total = group[kScanGroup - 1];
    JAX_OPS_UNROLL
    for (int i = 0; i < kScanGroup; i += kLanes) {
      V x = load<V>(group + i);
      for (int level = 1; level < state.levels; ++level) x = x + carries[level];
      store(group + i, x);
    }
    const int finished = finished_levels(state.position + end);
    for (int level = 1; level <= finished && level < state.levels; ++level) {
      total += carries[level];
      carries[level] = level < finished ? kNothing<T> : total;
    }
  }
}

template <class T>
[[gnu::flatten]] void scan_rows(const void* const* rows, int row_count, int length, ScanState state,
                                void* results) {
  T* to = static_cast<T*>(results);
  for (int row = 0; row < row_count; ++row, to += length) {
    const T* from = static_cast<const T*>(rows[row]);
    int i = 0;
    for (; i + kScanGroup <= length; i += kScanGroup) running_sums(from + i, kScanGroup, to + i);
    if (i < length) running_sums(from + i, length - i, to + i);
    if (state.levels > 1) add_carries(to, length, state);
  }
}

template <class T>
[[gnu::flatten]] void scan_columns(const void* const* rows, int row_count, int length,
                                   ScanState state, void* results) {
  using V = Vec<T, kLanes>;
  T* to = static_cast<T*>(results);
  for (int row = 0; row < row_count; ++row, to += length) {
    const T* from = static_cast<const T*>(rows[row]);
    const int64_t position = state.position + row;
    const int finished = finished_levels(position + 1);
    V* carries = static_cast<V*>(state.carries);
    for (int column = 0; column < length; column += kLanes, carries += state.levels) {
      if (position == 0) {
        for (int level = 0; level < state.levels; ++level) carries[level] = kNothing<T>;
      }
      V x = load<V>(from + column);
      for (int level = 0; level < state.levels; ++level) {
        x = x + carries[level];
        if (level <= finished) carries[level] = level < finished ? V(kNothing<T>) : x;
      }
      store(to + column, x);
    }
  }
}

template <class T>
constexpr cpu::ScanKernels kKernels = {scan_rows<T>, scan_columns<T>};

constexpr cpu::ScanTable make_table() {
  using enum DType;
  cpu::ScanTable table{};
  auto& kernels = table.by_dtype;
  kernels[int(kInt32)] = kernels[int(kUint32)] = kKernels<uint32_t>;
  kernels[int(kInt64)] = kernels[int(kUint64)] = kKernels<uint64_t>;
  kernels[int(kFloat32)] = kKernels<float>;
  kernels[int(kFloat64)] = kKernels<double>;
  return table;
}

}  // namespace

extern constinit const cpu::ScanTable scan_table = make_table();

}  // namespace jax_ops::JAX_OPS_ISA
