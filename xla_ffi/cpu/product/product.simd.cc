// The inner loops of products. A lane is always one chain, so the width changes no bit.
#include "core/product_order.h"
#include "cpu/product/registers.h"
#include "math/common/product_scaling.h"

namespace jax_ops::JAX_OPS_ISA {
namespace product {
namespace {

// A tile's sums, a row of b and one element of a fill 11 of the baseline's 16 registers, 15 of
// AVX2's 16, and 29 of AVX-512's 32.
constexpr int kTileRows = kLanes == 1 ? 4 : cpu::kMaxTileRows;
constexpr int kTileRegisters = kRegisterBytes == 64 ? 4 : 2;
template <class T>
constexpr int kTileColumns = kTileRegisters * kWidth<T>;

template <class T>
int panel_size(int depth) {
  return depth * kTileColumns<T> + cpu::kPanelGapBytes / sizeof(T);
}

template <class T>
void pack(Grid b, int depth, int columns, void* packed) {
  constexpr int kColumns = kTileColumns<T>;
  T* panels = static_cast<T*>(packed);
  const int size = panel_size<T>(depth);
  int done = 0;
  if (b.column_stride == 1) {  // Row by row, as b lies in memory.
    done = columns / kColumns;
    for (int k = 0; k < depth; ++k) {
      const T* row = elements<T>(b) + k * b.row_stride;
      for (int panel = 0; panel < done; ++panel) {
        JAX_OPS_UNROLL
        for (int j = 0; j < kColumns; j += kWidth<T>) {
          store_register(panels + panel * size + k * kColumns + j,
                         load_register(row + panel * kColumns + j));
        }
      }
    }
  }
  for (int j = done * kColumns; j < columns; j += kColumns) {
    T* panel = panels + j / kColumns * size;
    // Stale lanes would change no result, but subnormal ones might be slow.
    if (columns - j < kColumns && columns - j != kWidth<T>)
      __builtin_memset(panel, 0, depth * kColumns * sizeof(T));
    const Grid part = {reinterpret_cast<const char*>(elements<T>(b) + j * b.column_stride),
                       b.row_stride, b.column_stride};
    copy<sizeof(T)>(part, depth, lesser(columns - j, kColumns), reinterpret_cast<char*>(panel),
                    kColumns, 1);
  }
}

template <class T, int kRows, int kRegisters>
[[gnu::noinline]] void add_tile(const T* const* a_rows, int64_t step, const T* b, int depth,
                                T* totals, int64_t pitch, bool extends) {
  const T* a[kRows];
  Reg<T> sums[kRows][kRegisters];
  JAX_OPS_UNROLL
  for (int i = 0; i < kRows; ++i) {
    a[i] = a_rows[i];
    JAX_OPS_UNROLL
    for (int j = 0; j < kRegisters; ++j) {
      sums[i][j] = extends ? load_register(totals + i * pitch + j * kWidth<T>) : Reg<T>{};
      __builtin_prefetch(totals + i * pitch + j * kWidth<T>, 1);
    }
  }
  const T* const end = b + depth * kTileColumns<T>;
#pragma GCC unroll 2
  for (int64_t k = 0; b != end; k += step, b += kTileColumns<T>) {
    Reg<T> row[kRegisters];
    JAX_OPS_UNROLL
    for (int j = 0; j < kRegisters; ++j) row[j] = load_register(b + j * kWidth<T>);
    JAX_OPS_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const Reg<T> factor = splat(a[i][k]);
      JAX_OPS_UNROLL
      for (int j = 0; j < kRegisters; ++j) sums[i][j] = multiply_add<T>(factor, row[j], sums[i][j]);
    }
  }
  JAX_OPS_UNROLL
  for (int i = 0; i < kRows; ++i) {
    JAX_OPS_UNROLL
    for (int j = 0; j < kRegisters; ++j) {
      T* total = totals + i * pitch + j * kWidth<T>;
      store_register(total, extends ? sums[i][j] : load_register(total) + sums[i][j]);
    }
  }
}

// The smallest tile that covers the rows and columns.
template <class T, int kRows = kTileRows, int kRegisters = kTileRegisters>
auto fitting_tile(int rows, int columns) {
  if constexpr (kRows > 2) {
    if (rows <= kRows - 2) return fitting_tile<T, kRows - 2, kRegisters>(rows, columns);
  }
  if constexpr (kRegisters > 1) {
    if (columns <= kRegisters / 2 * kWidth<T>) {
      return fitting_tile<T, kRows, kRegisters / 2>(rows, columns);
    }
  }
  return &add_tile<T, kRows, kRegisters>;
}

// The rows of a stay in L1, while b streams from L2.
template <class T, bool kExtends = false>
void add_panel(const char* const* a_rows, int64_t step, int rows, const void* packed, int depth,
               int columns, void* totals, int64_t pitch) {
  const T* a[kTileRows];
  for (int i = 0; i < kTileRows; ++i)
    a[i] = reinterpret_cast<const T*>(a_rows[lesser(i, rows - 1)]);
  const T* b = static_cast<const T*>(packed);
  for (int j = 0; j < columns; j += kTileColumns<T>, b += panel_size<T>(depth)) {
    fitting_tile<T>(rows, columns - j)(a, step, b, depth, static_cast<T*>(totals) + j, pitch,
                                       kExtends);
  }
}

// Any strides. Four chains at a time hide each other's latency.
template <class T>
void add_scalar_chains(Grid a, Grid b, int begin, int end, int depth, T* totals) {
  constexpr int kChains = 4;
  for (int lane = begin; lane < end; lane += kChains) {
    const T *x[kChains], *y[kChains];
    T sums[kChains];
    JAX_OPS_UNROLL
    for (int i = 0; i < kChains; ++i) {
      x[i] = elements<T>(a) + lesser(lane + i, end - 1) * a.row_stride;
      y[i] = elements<T>(b) + lesser(lane + i, end - 1) * b.row_stride;
      sums[i] = 0;
    }
    for (int k = 0; k < depth; ++k) {
      JAX_OPS_UNROLL
      for (int i = 0; i < kChains; ++i) {
        sums[i] = multiply_add<T>(x[i][k * a.column_stride], y[i][k * b.column_stride], sums[i]);
      }
    }
    JAX_OPS_UNROLL
    for (int i = 0; i < kChains; ++i) {
      if (lane + i < end) totals[lane + i] += sums[i];
    }
  }
}

// The lanes of a are adjacent, and those of b are too, or are all one (kShared).
template <class T, bool kShared, int kSteps>
void extend_adjacent_chains(Grid a, Grid b, int lanes, int start, T* sums) {
  const T* x = elements<T>(a) + start * a.column_stride;
  const T* y = elements<T>(b) + start * b.column_stride;
  Reg<T> shared[kSteps];
  JAX_OPS_UNROLL
  for (int k = 0; k < kSteps; ++k) shared[k] = splat(y[k * b.column_stride]);
  for (int lane = 0; lane < lanes; lane += kWidth<T>) {
    Reg<T> sum = load_register(sums + lane);
    JAX_OPS_UNROLL
    for (int k = 0; k < kSteps; ++k) {
      sum =
          multiply_add<T>(load_register(x + k * a.column_stride + lane),
                          kShared ? shared[k] : load_register(y + k * b.column_stride + lane), sum);
    }
    store_register(sums + lane, sum);
  }
}

// Returns the number of lanes that it did.
template <class T, bool kShared>
int add_adjacent_chains(Grid a, Grid b, int lanes, int depth, T* totals) {
  constexpr int kSteps = kShared ? 8 : 4;
  lanes -= lanes % kWidth<T>;
  alignas(64) T sums[cpu::kMaxChainLanes];
  __builtin_memset(sums, 0, lanes * sizeof(T));
  int k = 0;
  for (; k + kSteps <= depth; k += kSteps) {
    extend_adjacent_chains<T, kShared, kSteps>(a, b, lanes, k, sums);
  }
  for (; k < depth; ++k) extend_adjacent_chains<T, kShared, 1>(a, b, lanes, k, sums);
  for (int lane = 0; lane < lanes; lane += kWidth<T>) {
    store_register(totals + lane, load_register(totals + lane) + load_register(sums + lane));
  }
  return lanes;
}

// Hardware prefetchers follow few streams. Long rows are fetched a little further along. Short ones
// give way to those `lanes` further on, which are fetched in the order of their addresses.
template <class T>
[[gnu::always_inline]] inline void prefetch_rows(const T* rows, int64_t stride, int k, int lanes) {
  constexpr int kAhead = 256 / sizeof(T);
  const bool is_long = stride > kChainLength;
  const int64_t first = is_long ? k + kAhead : lanes * stride + k * kWidth<T>;
  const int64_t step = is_long ? stride : 64 / sizeof(T);
  JAX_OPS_UNROLL
  for (int i = 0; i < kWidth<T>; ++i) {
    const uintptr_t address = reinterpret_cast<uintptr_t>(rows) + (first + i * step) * sizeof(T);
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 3);
  }
}

// The terms of each chain of a are adjacent, so registers transpose them. Those of b are too, or
// all its lanes are one (kShared). Returns the lane that it stopped at.
template <class T, bool kShared, int kRegisters>
int add_transposed_chains(Grid a, Grid b, int lane, int lanes, int depth, T* totals) {
  constexpr int N = kWidth<T>, G = kGroup<T>;
  const int whole = depth - depth % G;
  for (; lane + kRegisters * N <= lanes; lane += kRegisters * N) {
    const T* x = elements<T>(a) + lane * a.row_stride;
    const T* y = elements<T>(b) + lane * b.row_stride;
    Reg<T> sums[kRegisters] = {};
    // Takes in the terms from k + skipped to k + G.
    const auto extend = [&](int r, int k, int skipped) __attribute__((always_inline)) {
      Reg<T> left[G], right[G];
      load_columns(x + r * N * a.row_stride + k, a.row_stride, left);
      if constexpr (!kShared) load_columns(y + r * N * b.row_stride + k, b.row_stride, right);
      JAX_OPS_UNROLL
      for (int g = 0; g < G; ++g) {
        if constexpr (kShared) right[g] = splat(y[(k + g) * b.column_stride]);
        if (g >= skipped) sums[r] = multiply_add<T>(left[g], right[g], sums[r]);
      }
    };
    // A cache line at a time, since the rows may all compete for one set of the cache.
    constexpr int kLine = 64 / sizeof(T);
    for (int line = 0; line < whole; line += kLine) {
      const int end = lesser(line + kLine, whole);
      JAX_OPS_UNROLL
      for (int r = 0; r < kRegisters; ++r) {
        prefetch_rows(x + r * N * a.row_stride, a.row_stride, line, kRegisters * N);
        if constexpr (!kShared)
          prefetch_rows(y + r * N * b.row_stride, b.row_stride, line, kRegisters * N);
        for (int k = line; k < end; k += G) extend(r, k, 0);
      }
    }
    JAX_OPS_UNROLL
    for (int r = 0; r < kRegisters; ++r) {
      if (whole < depth) extend(r, depth - G, whole + G - depth);
      T* total = totals + lane + r * N;
      store_register(total, load_register(total) + sums[r]);
    }
  }
  return lane;
}

template <class T>
void add_chains(Grid a, Grid b, int lanes, int depth, void* totals) {
  if (a.row_stride == 0 && b.row_stride != 0) return add_chains<T>(b, a, lanes, depth, totals);
  T* sums = static_cast<T*>(totals);
  const bool shared = b.row_stride == 0;
  int done = 0;
  if (a.row_stride == 1 && shared) {
    done = add_adjacent_chains<T, true>(a, b, lanes, depth, sums);
  } else if (a.row_stride == 1 && b.row_stride == 1) {
    done = add_adjacent_chains<T, false>(a, b, lanes, depth, sums);
  } else if (kLanes > 1 && a.column_stride == 1 && depth >= kGroup<T>) {
    if (shared) {
      // A second register hides the latency of the first, but more than 16 rows swamp the cache.
      if constexpr (kWidth<T> <= 8)
        done = add_transposed_chains<T, true, 2>(a, b, 0, lanes, depth, sums);
      done = add_transposed_chains<T, true, 1>(a, b, done, lanes, depth, sums);
    } else if (b.column_stride == 1) {
      done = add_transposed_chains<T, false, 1>(a, b, 0, lanes, depth, sums);
    }
  }
  add_scalar_chains(a, b, done, lanes, depth, sums);
}

// A few columns of b stay in registers while the rows of a pass.
template <class T, int kDepth, int kColumns>
void multiply_columns(cpu::Stack a, cpu::Stack b, cpu::Stack result, int count, int rows,
                      int first) {
  for (int n = 0; n < count; ++n) {
    const T* x = elements<T>(a.first) + n * a.stride;
    const T* y = elements<T>(b.first) + n * b.stride + first * b.first.column_stride;
    T* to = const_cast<T*>(elements<T>(result.first)) + n * result.stride +
            first * result.first.column_stride;
    T factors[kDepth][kColumns];
    JAX_OPS_UNROLL
    for (int k = 0; k < kDepth; ++k) {
      JAX_OPS_UNROLL
      for (int j = 0; j < kColumns; ++j)
        factors[k][j] = y[k * b.first.row_stride + j * b.first.column_stride];
    }
    for (int i = 0; i < rows; ++i, x += a.first.row_stride, to += result.first.row_stride) {
      T sums[kColumns] = {};
      JAX_OPS_UNROLL
      for (int k = 0; k < kDepth; ++k) {
        JAX_OPS_UNROLL
        for (int j = 0; j < kColumns; ++j)
          sums[j] = multiply_add<T>(x[k * a.first.column_stride], factors[k][j], sums[j]);
      }
      JAX_OPS_UNROLL
      for (int j = 0; j < kColumns; ++j) to[j * result.first.column_stride] = T(0) + sums[j];
    }
  }
}

template <class T, int kDepth>
void multiply_small(cpu::Stack a, cpu::Stack b, cpu::Stack result, int count, int rows,
                    int columns) {
  int j = 0;
  for (; j + 2 <= columns; j += 2) multiply_columns<T, kDepth, 2>(a, b, result, count, rows, j);
  if (j < columns) multiply_columns<T, kDepth, 1>(a, b, result, count, rows, j);
}

template <class T>
void add_parts(const char* const (&parts)[4], int stride, int count, void* totals) {
  T* total = static_cast<T*>(totals);
  for (int i = 0; i < count; ++i) {
    const auto part = [&](int which) {
      return reinterpret_cast<const T*>(parts[which])[i * stride];
    };
    total[2 * i] += part(0) - part(3);
    total[2 * i + 1] += part(1) + part(2);
  }
}

template <class T>
void add_rows(const void* terms, int rows, int columns, void* totals) {
  const T* term = static_cast<const T*>(terms);
  T* total = static_cast<T*>(totals);
  const int whole = columns - columns % kWidth<T>;
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < whole; j += kWidth<T>) {
      store_register(total + j, load_register(total + j) + load_register(term + i * columns + j));
    }
  }
  for (int j = whole; j < columns; ++j) {
    T sum = total[j];
    for (int i = 0; i < rows; ++i) sum += term[i * columns + j];
    total[j] = sum;
  }
}

template <DType kDType>
[[gnu::flatten]] void scale(const void* const* operands, void* result, size_t count) {
  constexpr size_t kSize = size_of(kDType);
  for (size_t byte = 0; byte < count * kSize; byte += kLanes * kSize) {
    const auto operand = [&](int index) {
      return load<LanesOf<kDType>>(static_cast<const char*>(operands[index]) + byte);
    };
    store(static_cast<char*>(result) + byte,
          scale_total(operand(0), operand(1), operand(2), operand(3)));
  }
}

template <DType kDType, class T>
constexpr void add_accumulator(cpu::ProductKernels& kernels) {
  kernels.accumulators[static_cast<int>(kDType)] = {
      kTileRows,
      kTileColumns<T>,
      pack<T>,
      add_panel<T>,
      add_chains<T>,
      {multiply_small<T, 1>, multiply_small<T, 2>, multiply_small<T, 3>, multiply_small<T, 4>,
       multiply_small<T, 5>, multiply_small<T, 6>, multiply_small<T, 7>, multiply_small<T, 8>},
      add_parts<T>,
      add_rows<T>,
      scale<kDType>,
      add_panel<T, true>};
}

constexpr cpu::ProductKernels collect() {
  cpu::ProductKernels kernels = {{}, {copy<1>, copy<2>, copy<4>, copy<8>, copy<16>}};
  add_accumulator<DType::kUint32, uint32_t>(kernels);
  add_accumulator<DType::kUint64, uint64_t>(kernels);
  add_accumulator<DType::kFloat32, float>(kernels);
  add_accumulator<DType::kFloat64, double>(kernels);
  add_accumulator<DType::kComplex64, float>(kernels);
  add_accumulator<DType::kComplex128, double>(kernels);
  return kernels;
}

}  // namespace
}  // namespace product

extern constinit const cpu::ProductKernels product_kernels = product::collect();

}  // namespace jax_ops::JAX_OPS_ISA
