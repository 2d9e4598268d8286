// The inner loops of exact products: from totals to results here, and the rest in two headers.
#include "cpu/exact_product/summing.h"

namespace jax_ops::JAX_OPS_ISA {
namespace exact {
namespace {

[[gnu::flatten]] void survey(Panels lines, uint64_t* supports, int pitch, double* grains) {
  for (int j = 0; j < lines.columns; j += kLanes) {
    const double* column = lines.column(j);
    F64 grain = load<F64>(grains + j);
    for (int word = 0, k = 0; word < cpu::kSupportWords; ++word) {
      U64 support = 0;
      for (; k < lines.depth && k < 64 * (word + 1); ++k) {
        const F64 x = abs(load<F64>(column + k * lines.width));
        const Mask64 is_zero = x == 0.0;
        // Clearing the lowest bit of a power of two takes off between half of it and all of it.
        const F64 lowest_bit = x - from_bits(to_bits(x) & (to_bits(x) - 1));
        grain = select(is_zero, grain, min(grain, lowest_bit));
        support = select(is_zero, support + support, support + support + 1);
      }
      store(supports + word * pitch + j, support);
    }
    store(grains + j, grain);
  }
}

[[gnu::flatten]] void add_overlaps(const uint64_t* row_support, int row_pitch,
                                   const uint64_t* supports, int pitch, int count,
                                   uint64_t* overlaps) {
  for (int j = 0; j < count; j += kLanes) {
    U64 overlap = load<U64>(overlaps + j);
    JAX_OPS_UNROLL
    for (int word = 0; word < cpu::kSupportWords; ++word) {
      overlap = overlap | (load<U64>(supports + word * pitch + j) & row_support[word * row_pitch]);
    }
    store(overlaps + j, overlap);
  }
}

F64 unseen_error(const cpu::RowBound& bound, int j) {
  const F64 size = load<F64>(bound.sizes + j), sizes = bound.row_size * size;
  Mask64 is_exact = (size == 0.0) | (F64(bound.row_size) == 0.0);
  if (bound.grains) {
    const F64 grain = bound.row_grain * load<F64>(bound.grains + j);
    is_exact = (load<U64>(bound.overlaps + j) == 0) |
               ((sizes <= bound.capacity * grain) & (grain >= kUnderflowError));
  }
  const double underflow = bound.is_double ? kUnderflowError : 0.0;
  return select(is_exact, 0.0, fma(sizes, bound.error_factor, underflow));
}

[[gnu::flatten]] void conclude(Totals from, int levels, bool is_double, const cpu::RowBound* bound,
                               int count, Totals to) {
  for (int j = 0; j < count; j += kLanes) {
    SumEstimate sum = levels == 1 ? surely(load<F64>(from.levels[0] + j)) : load_total(from, j);
    if (levels == 3) sum = tidied(sum, true) + surely(load<F64>(from.levels[2] + j));
    if (bound) sum.error = sum.error + unseen_error(*bound, j);
    // An offset makes a NaN of an infinity, so then only the sizes can tell of a true NaN.
    const bool has_offsets = bound && levels > 1;
    sum = tidied(sum, is_double || has_offsets);
    if (has_offsets) {
      sum = select(isnan(bound->row_size * load<F64>(bound->sizes + j)), surely(kNaN), sum);
    }
    store_total(to, j, sum);
  }
}

[[gnu::flatten]] void scale(const Totals* totals, int parts, const cpu::ScaleRows& rows,
                            int count) {
  for (int j = 0; j < count; j += kLanes) {
    const auto read = [&](int i) {
      return C128{load<F64>(rows.parts[i][0] + j),
                  parts == 2 ? load<F64>(rows.parts[i][1] + j) : 0.0};
    };
    const Scales scales = {read(0), read(1), read(2)};
    const SumEstimate given[] = {load_total(totals[0], j),
                                 parts == 2 ? load_total(totals[1], j) : surely(0.0)};
    JAX_OPS_KEEP_LOOP
    for (int part = 0; part < parts; ++part) {
      store_total(totals[part], j, scaled(given, parts, scales, part));
    }
  }
}

template <class Result>
[[gnu::flatten]] bool round_estimates(Totals totals, int count, void* result, bool* in_doubt) {
  Mask64 some = {};
  for (int j = 0; j < count; j += kLanes) {
    const SumRounding<Result> rounding = round_estimate<Result>(load_total(totals, j), true);
    store(static_cast<Result*>(result) + j / kLanes, rounding.value);
    store(in_doubt + j, rounding.in_doubt);
    some = some | rounding.in_doubt;
  }
  return any(some);
}

// Nothing overflows or underflows, and `row_error` has room for the roundings of total ± error.
template <class Result>
[[gnu::flatten]] bool round_rough(const double* totals, double row_error, const double* sizes,
                                  const cpu::ScaleRows* scales, int count, void* result,
                                  bool* in_doubt) {
  decltype(to_bits(Result()) != 0) some = {};
  for (int j = 0; j < count; j += kLanes) {
    F64 total = load<F64>(totals + j), error = row_error * load<F64>(sizes + j);
    if (scales) {
      const auto read = [&](int i) { return load<F64>(scales->parts[i][0] + j); };
      total = scale_total(total, read(0), read(1), read(2));
      // The sign of a zero or an infinity would depend on that of the total.
      const Mask64 needs_sign = ((total == 0.0) | isinf(read(1))) & (error > 0.0);
      error = select(isfinite(total), fma(abs(read(1)), error, 0x1p-51 * abs(total)), 0.0);
      error = select(needs_sign, kInfinity, error);
    } else {
      error = select(isfinite(total), error, 0.0);
    }
    // Subtracting keeps -0 where there is no error.
    const Result low = round_to<Result>(total - error);
    const Result high = round_to<Result>(total - (0.0 - error));
    auto differs = to_bits(low) != to_bits(high);
    if (scales) differs = differs | resize<sizeof(Result) / kLanes>(isinf(error));
    store(static_cast<Result*>(result) + j / kLanes, low);
    store(in_doubt + j, differs);
    some = some | differs;
  }
  return any(some);
}

template <DType kDType, Measure kMeasure>
constexpr cpu::WideningKernels kWidening = {widen_rows<kDType, kMeasure>,
                                            widen_panels<kDType, kMeasure>};

template <class Result>
constexpr cpu::RoundingKernels kRounding = {round_estimates<Result>, round_rough<Result>};

constexpr cpu::ExactKernels collect() {
  using enum DType;
  using enum Measure;
  return {{{kWidening<kFloat32, kSquares>, kWidening<kFloat32, kLargest>},
           {{}, kWidening<kFloat64, kLargest>},
           {kWidening<kComplex64, kSquares>, kWidening<kComplex64, kLargest>},
           {{}, kWidening<kComplex128, kLargest>}},
          add_tiles<Compensated>,
          {add_tiles<Folded<false>>, add_tiles<Folded<true>>},
          add_lanes,
          survey,
          add_overlaps,
          conclude,
          scale,
          {kRounding<F8E4M3FN>, kRounding<F8E5M2>, kRounding<BF16>, kRounding<F16>, kRounding<F32>,
           kRounding<F64>},
          {condense<false>, condense<true>}};
}

}  // namespace
}  // namespace exact

extern constinit const cpu::ExactKernels exact_kernels = exact::collect();

}  // namespace jax_ops::JAX_OPS_ISA
