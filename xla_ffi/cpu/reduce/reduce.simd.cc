// The loops that run each reducer along rows or down columns.
#include "cpu/reduce/kernels.h"
#include "math/common/reducers.h"

namespace jax_ops::JAX_OPS_ISA {
namespace {

using cpu::Totals;
static_assert(kLanes <= cpu::kOverrun);

// So many rows are read side by side, which prefetchers can follow.
constexpr int kSweepRows = 8;

// The hardware's prefetchers stop at each page, and these loops are too busy to run far ahead.
constexpr int kPrefetchBytes = 4096;

// The kBytes from start + offset, which need not be valid.
template <int kBytes>
void prefetch(const void* start, intptr_t offset) {
  JAX_OPS_UNROLL
  for (int line = 0; line < kBytes; line += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(start) + offset + line));
  }
}

template <Vector V>
V load_at(const void* row, int index) {
  return load<V>(static_cast<const typename V::Element*>(row) + index);
}

template <class R>
void add_at(R& reducer, const void* row, int index) {
  const auto x = load_at<typename R::Term>(row, index);
  if constexpr (kSame<R, ShortSum>) {
    reducer.add(x, load_widened(static_cast<const float*>(row) + index));
  } else {
    reducer.add(x);
  }
}

template <class Total>
Total load_total(const Totals& totals, int index) {
  if constexpr (Vector<Total>) {
    return load_at<Total>(totals.planes[0], index);
  } else {
    const auto& [hi, lo, error] = totals.planes;
    return {load<F64>(hi + index), load<F64>(lo + index), load<F64>(error + index)};
  }
}

template <Vector V>
void store_total(Totals& totals, int index, V total) {
  store(reinterpret_cast<typename V::Element*>(totals.planes[0]) + index, total);
}
void store_total(Totals& totals, int index, SumEstimate total) {
  auto& [hi, lo, error] = totals.planes;
  store(hi + index, total.hi), store(lo + index, total.lo), store(error + index, total.error);
}

template <class R>
void deposit(R reducer, Totals& totals, int index, bool resume) {
  auto total = reducer.total();
  if (resume) total = R::combine(load_total<typename R::Total>(totals, index), total);
  store_total(totals, index, total);
}

// Storage whose reducers are not initialised.
template <class R, int kCount>
union Reducers {
  Reducers() {}
  R at[kCount];
};

template <class R, bool kIsScattered = false>
[[gnu::flatten]] void reduce_columns(const void* const* rows, int row_count, int length,
                                     Totals& totals, bool resume) {
  Reducers<R, cpu::kTileWidth / kLanes> reducers;
  constexpr int kSize = sizeof(typename R::Term::Element);
  // One narrow vector at a time would wait on its own sum.
  constexpr int kAbreast =
      kLanes > 1 && kLanes * kSize < 64 && sizeof(R) <= 4 * kRegisterBytes ? 2 : 1;
  static_assert(kAbreast * kLanes <= cpu::kOverrun);
  // Short rows are as good as one stream.
  const int sweep = length * kSize <= 64 ? kLongestRun : kSweepRows;
  for (int first = 0; first < row_count; first += sweep) {
    const int end = first + sweep < row_count ? first + sweep : row_count;
    // A sweep fetches the next one. The last guesses that the rows go on, or if they are few, that
    // the next call takes the columns that follow.
    const int origin = end < row_count ? first : first - sweep;
    const intptr_t next =
        origin < 0 ? length * kSize : intptr_t(rows[origin + sweep]) - intptr_t(rows[origin]);
    for (int column = 0; column < length; column += kAbreast * kLanes) {
      R* const saved = &reducers.at[unsigned(column) / kLanes];
      R reducer[kAbreast];
      if (first > 0) {
        JAX_OPS_UNROLL
        for (int i = 0; i < kAbreast; ++i) reducer[i] = saved[i];
      }
      for (int row = first; row < end; ++row) {
        if constexpr (kIsScattered) {
          prefetch<kAbreast * kLanes * kSize>(rows[row + cpu::kRowsAhead], column * kSize);
        } else {
          prefetch<kAbreast * kLanes * kSize>(rows[row], next + column * kSize);
        }
        JAX_OPS_UNROLL
        for (int i = 0; i < kAbreast; ++i) add_at(reducer[i], rows[row], column + i * kLanes);
      }
      JAX_OPS_UNROLL
      for (int i = 0; i < kAbreast; ++i) {
        if (end == row_count) {
          deposit(reducer[i], totals, column + i * kLanes, resume);
        } else {
          saved[i] = reducer[i];
        }
      }
    }
  }
}

// The even or odd lanes of a and b laid end to end.
template <int kParity, class T, int N>
Vec<T, N> every_other(Vec<T, N> a, Vec<T, N> b) {
  Vec<T, N> result;
  if constexpr (kSplit<T, N>) {
    result.low = every_other<kParity>(a.low, a.high);
    result.high = every_other<kParity>(b.low, b.high);
  } else {
    Register<T, N> parts[2];
    native::deinterleave(a.reg, b.reg, parts[0], parts[1]);
    result.reg = parts[kParity];
  }
  return result;
}

template <class R>
R merge_neighbours(R a, R b) {
  R even = R::zip([](auto x, auto y) { return every_other<0>(x, y); }, a, b);
  even.merge(R::zip([](auto x, auto y) { return every_other<1>(x, y); }, a, b));
  return even;
}

template <class R>
R reduce_row(const void* row, int length) {
  using Term = typename R::Term;
  static constexpr int32_t kLaneNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const auto take = [row](R& reducer, int index) {
    prefetch<sizeof(Term)>(row, index * sizeof(typename Term::Element) + kPrefetchBytes);
    add_at(reducer, row, index);
  };
  R reducer;
  int i = 0;
  if constexpr (sizeof(R) == sizeof(Term)) {  // One chain of these would wait on itself.
    R second, third, fourth;
    for (; i + 4 * kLanes <= length; i += 4 * kLanes) {
      take(reducer, i), take(second, i + kLanes);
      take(third, i + 2 * kLanes), take(fourth, i + 3 * kLanes);
    }
    reducer.merge(second), third.merge(fourth), reducer.merge(third);
  } else if constexpr (kSame<R, ShortSum>) {
    R second;
    for (; i + 2 * kLanes <= length; i += 2 * kLanes) {
      take(reducer, i);
      sizeof(Term) < 64 ? add_at(second, row, i + kLanes) : take(second, i + kLanes);
    }
    reducer.merge(second);
  }
  for (; i + kLanes <= length; i += kLanes) take(reducer, i);
  if (i < length) {
    reducer.add(select(load<I32>(kLaneNumbers) < length - i, load_at<Term>(row, i), R::neutral()));
  }
  return reducer;
}

// Merging neighbouring lanes again and again leaves each row in a lane of its own.
template <class R>
[[gnu::flatten]] void reduce_rows(const void* const* rows, int row_count, int length,
                                  Totals& totals, bool resume) {
  for (int first = 0; first < row_count; first += kLanes) {
    Reducers<R, kLanes> reducers;
    int count = row_count - first < kLanes ? row_count - first : kLanes;
    for (int i = 0; i < count; ++i) reducers.at[i] = reduce_row<R>(rows[first + i], length);
    for (int lanes_per_row = kLanes; lanes_per_row > 1;
         lanes_per_row /= 2, count = (count + 1) / 2) {
      for (int i = 0; i < count; i += 2) {
        reducers.at[i / 2] =
            merge_neighbours(reducers.at[i], reducers.at[i + 1 < count ? i + 1 : i]);
      }
    }
    deposit(reducers.at[0], totals, first, resume);
  }
}

// Deals the elements of kCount vectors out to them in turn.
template <int kCount, class V>
void deal(V (&x)[kCount]) {
  JAX_OPS_UNROLL
  for (int hands = 1; hands < kCount; hands *= 2) {
    V dealt[kCount];
    JAX_OPS_UNROLL
    for (int i = 0; i < kCount / 2; ++i) {
      dealt[i] = every_other<0>(x[2 * i], x[2 * i + 1]);
      dealt[kCount / 2 + i] = every_other<1>(x[2 * i], x[2 * i + 1]);
    }
    JAX_OPS_UNROLL
    for (int i = 0; i < kCount; ++i) x[i] = dealt[i];
  }
}

template <class R, int kLength>
[[gnu::flatten]] void reduce_packed(const void* terms, int row_count, Totals& totals) {
  using Term = typename R::Term;
  for (int first = 0; first < row_count; first += kLanes) {
    Term x[kLength];
    JAX_OPS_UNROLL
    for (int i = 0; i < kLength; ++i) {
      const int index = first * kLength + i * kLanes;
      prefetch<sizeof(Term)>(terms, index * sizeof(typename Term::Element) + kPrefetchBytes);
      x[i] = load_at<Term>(terms, index);
    }
    deal(x);
    R reducer;
    JAX_OPS_UNROLL
    for (int i = 0; i < kLength; ++i) reducer.add(x[i]);
    store_total(totals, first, reducer.total());
  }
}

template <class R>
[[gnu::flatten]] void combine(Totals& into, const Totals& from, int first, int count) {
  using Total = typename R::Total;
  for (int i = 0; i < count; i += kLanes) {
    store_total(into, i,
                R::combine(load_total<Total>(into, i), load_total<Total>(from, first + i)));
  }
}

template <DType kResult>
[[gnu::flatten]] int round_totals(const Totals& totals, int count, double divisor,
                                  bool may_overflow, void* results, int* doubts) {
  constexpr int kSize = size_of(kResult);
  // A short float's tie times such a divisor is a float64. Any other exact sum is too far from that
  // for its quotient to round onto the tie, so rounding twice does no harm.
  const bool may_divide_plainly = divisor < 0x1p28;
  int doubt_count = 0;
  for (int i = 0; i < count; i += kLanes) {
    SumEstimate sum = load_total<SumEstimate>(totals, i);
    void* const result = static_cast<char*>(results) + i * kSize;
    if (may_divide_plainly && !any((sum.error != 0.0) | (sum.lo != 0.0))) {
      store(result, round_to<LanesOf<kResult>>(divisor != 1 ? sum.hi / divisor : sum.hi));
      continue;
    }
    if (divisor != 1) sum = sum / divisor;
    const auto [value, in_doubt] = round_estimate<LanesOf<kResult>>(sum, may_overflow);
    store(result, value);
    if (any(in_doubt)) [[unlikely]] {
      int64_t flags[kLanes];
      store(flags, all_ones(in_doubt));
      for (int lane = 0; lane < kLanes && i + lane < count; ++lane) {
        if (flags[lane]) doubts[doubt_count++] = i + lane;
      }
    }
  }
  return doubt_count;
}

template <class R>
constexpr cpu::ReduceKernels kKernels = {reduce_rows<R>,
                                         reduce_columns<R>,
                                         {reduce_packed<R, 2>, reduce_packed<R, 4>},
                                         combine<R>,
                                         nullptr};

template <class R>
constexpr cpu::ReduceKernels sum_kernels() {
  cpu::ReduceKernels kernels = kKernels<R>;
  kernels.scattered_columns = reduce_columns<R, true>;
  return kernels;
}

template <DType... kDType>
constexpr void add_extrema(cpu::ReduceTable& table) {
  ((table.max[int(kDType)] = kKernels<Fold<LanesOf<kDType>, ReduceOp::kMax>>), ...);
  ((table.min[int(kDType)] = kKernels<Fold<LanesOf<kDType>, ReduceOp::kMin>>), ...);
}
template <DType... kDType>
constexpr void add_rounded_sums(cpu::ReduceTable& table) {
  ((table.rounded_sum[int(kDType)] = sum_kernels<RoundedSum<LanesOf<kDType>>>()), ...);
}
template <DType... kDType>
constexpr void add_roundings(cpu::ReduceTable& table) {
  ((table.round[int(kDType)] = round_totals<kDType>), ...);
}

constexpr cpu::ReduceTable make_table() {
  using enum DType;
  cpu::ReduceTable table{};
  table.lanes = kLanes;
  add_extrema<kInt32, kInt64, kUint32, kUint64, kFloat32, kFloat64>(table);
  add_rounded_sums<kInt64, kUint64, kFloat32, kFloat64>(table);
  add_roundings<kFloat8E4M3FN, kFloat8E5M2, kBfloat16, kFloat16, kFloat32, kFloat64>(table);
  auto& wrapping = table.wrapping_sum;
  wrapping[int(kInt32)] = wrapping[int(kUint32)] = sum_kernels<Fold<U32, ReduceOp::kSum>>();
  wrapping[int(kInt64)] = wrapping[int(kUint64)] = sum_kernels<Fold<U64, ReduceOp::kSum>>();
  return table;
}

}  // namespace

extern constinit const cpu::ReduceTable reduce_table = make_table();

}  // namespace jax_ops::JAX_OPS_ISA
