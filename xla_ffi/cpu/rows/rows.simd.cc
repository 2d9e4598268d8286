// The loops that take the steps of math/rows/ over tiles.
#include <utility>

#include "cpu/rows/kernels.h"
#include "math/rows/estimates.h"
#include "math/rows/functions.h"

namespace jax_ops::JAX_OPS_ISA {
namespace {

using cpu::RowState;
using cpu::RowTile;
using cpu::TotalPlanes;
static_assert(cpu::kMostLanes % kLanes == 0);

// Makes a struct of F64 from `field(k)`. The compiler drops the fields that are not used.
template <class Fields, class Field>
Fields assemble(Field field) {
  Fields fields;
  JAX_OPS_UNROLL
  for (int k = 0; k < int(sizeof fields / sizeof(F64)); ++k) {
    store(reinterpret_cast<char*>(&fields) + k * sizeof(F64), field(k));
  }
  return fields;
}

template <class Fields, int kPlanes>
Fields read(const cpu::Planes<kPlanes>& planes, int first) {
  return assemble<Fields>([&](int k) { return load<F64>(&planes.at[k][first]); });
}

template <class Fields, int kPlanes>
void write(cpu::Planes<kPlanes>& planes, int first, const Fields& fields) {
  static_assert(sizeof fields <= kPlanes * sizeof(F64));
  JAX_OPS_UNROLL
  for (int k = 0; k < int(sizeof fields / sizeof(F64)); ++k) {
    store(&planes.at[k][first],
          load<F64>(reinterpret_cast<const char*>(&fields) + k * sizeof(F64)));
  }
}

template <class Step>
[[gnu::flatten]] void begin(RowState& state, int count) {
  using Pass = typename Step::Previous;
  for (int first = 0; first < count; first += kLanes) {
    write(
        state.step, first,
        Step::after(read<Pass>(state.step, first), read<typename Pass::Totals>(state.totals, first),
                    read<RowOperands>(state.operands, first)));
  }
}

template <class Totals>
[[gnu::flatten]] void clear(TotalPlanes& totals, int count) {
  for (int first = 0; first < count; first += kLanes) write(totals, first, Totals::of_nothing());
}

template <class Totals>
[[gnu::flatten]] void merge(TotalPlanes& into, const TotalPlanes& from, int count) {
  for (int first = 0; first < count; first += kLanes) {
    Totals totals = read<Totals>(into, first);
    totals.merge(read<Totals>(from, first));
    totals.carry();
    write(into, first, totals);
  }
}

// Each round merges neighbours, so a row's lanes stay together, and take half the room.
template <class Totals>
[[gnu::flatten]] void fold(TotalPlanes& planes, int count) {
  for (int width = kLanes / 2; width > 0; width /= 2) {
    for (int first = 0; first < count * width; first += kLanes) {
      Totals even, odd;
      JAX_OPS_UNROLL
      for (int k = 0; k < Totals::kPlanes; ++k) {
        load_parts(&planes.at[k][2 * first], even.planes[k], odd.planes[k]);
      }
      even.merge(odd);
      write(planes, first, even);
    }
  }
}

// From index kMostLanes - n, it is a mask whose first n lanes hold.
constexpr int8_t kLeadingLanes[2 * cpu::kMostLanes] = {1, 1, 1, 1, 1, 1, 1, 1,
                                                       1, 1, 1, 1, 1, 1, 1, 1};

// Goes through the vectors of one strip.
template <class V>
class Strip {
 public:
  Strip(const RowTile& tile, int index)
      : input_(tile.input, index),
        direction_(tile.direction, index),
        output_(tile.output, index),
        mask_(tile.mask, index),
        memo_(tile.memo, index),
        upcoming_(tile.upcoming[0], index),
        other_upcoming_(tile.upcoming[1], index),
        full_steps_(index < tile.full_strips ? tile.full_steps : 0),
        last_lanes_(tile.last_lanes) {}

  // Calls visit(element, lanes) for each step from the current one until `end`.
  template <class Visit>
  void advance_to(int end, Visit visit) {
    using Lanes = Mask<1, kLanes>;
    if (kLanes > 1 && !mask_.address) {  // A scalar gains little from a loop of its own.
      const int unmasked_end = end < full_steps_ ? end : full_steps_;
      for (; step_ < unmasked_end; advance()) visit(element<false>({}), kLanes);
    }
    for (; step_ < end; advance(), mask_.advance()) {
      const int lanes = kLanes == 1 || step_ < full_steps_ ? kLanes : last_lanes_;
      const Lanes exists = load<Lanes>(kLeadingLanes + cpu::kMostLanes - lanes);
      auto masked = element<true>(mask_.address ? exists & load<Lanes>(mask_.data()) : exists);
      masked.direction = select(exists, masked.direction, 0.0);
      visit(masked, lanes);
    }
  }

  void write_output(F64 result, int lanes) const {
    if (lanes == kLanes) return store(output_.data(), round_to<V>(result));
    Number all[kLanes];
    store(all, round_to<V>(result));
    for (int lane = 0; lane < lanes; ++lane) {
      static_cast<volatile Number*>(output_.data())[lane] = all[lane];  // Not a call to memcpy.
    }
  }

 private:
  using Number = typename V::Element;

  struct Cursor {
    Cursor(const cpu::Stream& stream, int index)
        : address(stream.address + index * stream.strip_stride), stride(stream.step_stride) {}

    void* data() const { return reinterpret_cast<void*>(address); }
    void advance() { address += stride; }

    void prefetch() const {
      if constexpr (kLanes > 1) __builtin_prefetch(data(), 0, 2);
      if constexpr (sizeof(V) > 64) __builtin_prefetch(reinterpret_cast<void*>(address + 64), 0, 2);
    }

    F64 widened() const {
      if constexpr (kSame<V, F64>) {
        return load<F64>(data());
      } else {
        return load_widened(static_cast<const float*>(data()));
      }
    }

    uintptr_t address;
    int64_t stride;
  };

  template <bool kMasked>
  RowElement<V, kMasked> element(Mask<1, kLanes> is_live) const {
    upcoming_.prefetch(), other_upcoming_.prefetch();
    return {load<V>(input_.data()), input_.widened(), direction_.widened(), is_live,
            static_cast<double*>(memo_.data())};
  }

  void advance() {
    ++step_;
    input_.advance(), direction_.advance(), output_.advance(), memo_.advance();
    upcoming_.advance(), other_upcoming_.advance();
  }

  Cursor input_, direction_, output_, mask_, memo_, upcoming_, other_upcoming_;
  int step_ = 0;
  const int full_steps_, last_lanes_;
};

template <class Step>
Step step_of_strip(const RowTile& tile, const RowState& state, int index) {
  if (!tile.strips_are_rows) return read<Step>(state.step, index * kLanes);
  return assemble<Step>([&](int k) { return F64(state.step.at[k][index]); });
}

template <class V, class Pass>
[[gnu::flatten]] void accumulate(const RowTile& tile, RowState& state) {
  using Totals = typename Pass::Totals;
  for (int index = 0; index < tile.strip_count; ++index) {
    const Pass pass = step_of_strip<Pass>(tile, state, index);
    Strip<V> strip(tile, index);
    for (int start = 0; start < tile.step_count; start += kLongestRowRun) {
      typename Pass::Run run;
      const int end = start + kLongestRowRun;
      strip.advance_to(end < tile.step_count ? end : tile.step_count,
                       [&](const auto& element, int) { pass.add(run, element); });
      Totals totals = run.totals();
      if (start > 0 || !tile.is_first) totals.merge(read<Totals>(state.totals, index * kLanes));
      if (tile.must_carry) totals.carry();
      write(state.totals, index * kLanes, totals);
    }
  }
}

template <class V, class Step>
[[gnu::flatten]] void map(const RowTile& tile, RowState& state) {
  for (int index = 0; index < tile.strip_count; ++index) {
    const Step step = step_of_strip<Step>(tile, state, index);
    Strip<V> strip(tile, index);
    strip.advance_to(tile.step_count, [&](const auto& element, int lanes) {
      strip.write_output(step(element), lanes);
    });
  }
}

template <class V, class Step>
constexpr void list_steps(cpu::RowSteps& steps) {
  cpu::RowStep& step = steps.at[passes_before<Step>()];
  if constexpr (FollowsAPass<Step>) {
    step.begin = begin<Step>;
    list_steps<V, typename Step::Previous>(steps);
  }
  steps.passes = passes_before<Step>();
  if constexpr (requires { typename Step::Totals; }) {
    using Totals = typename Step::Totals;
    step.sweep = accumulate<V, Step>;
    step.clear = clear<Totals>, step.merge = merge<Totals>, step.fold = fold<Totals>;
    step.total_planes = Totals::kPlanes;
  } else if constexpr (!requires { &Step::value; }) {
    step.sweep = map<V, Step>;
  }
}

template <RowFunction kFunction, RowMode kMode>
constexpr void list_function(cpu::RowTable& table) {
  static_assert(passes_before<LastRowStep<F32, kFunction, kMode>>() ==
                pass_count(kFunction, kMode));
  list_steps<F32, LastRowStep<F32, kFunction, kMode>>(table.steps[0][int(kFunction)][int(kMode)]);
  list_steps<F64, LastRowStep<F64, kFunction, kMode>>(table.steps[1][int(kFunction)][int(kMode)]);
}

template <int... kIndex>
constexpr cpu::RowTable make_table(std::integer_sequence<int, kIndex...>) {
  cpu::RowTable table{kLanes, {}, {}};
  list_steps<F32, VarianceEstimate<false>>(table.estimates[0][int(RowFunction::kVar)]);
  list_steps<F32, VarianceEstimate<true>>(table.estimates[0][int(RowFunction::kStd)]);
  list_steps<F32, NormEstimate>(table.estimates[0][int(RowFunction::kVectorNorm)]);
  list_steps<F64, WideNormEstimate>(table.estimates[1][int(RowFunction::kVectorNorm)]);
  (list_function<RowFunction(kIndex / kRowModeCount), RowMode(kIndex % kRowModeCount)>(table), ...);
  return table;
}

}  // namespace

extern constinit const cpu::RowTable row_table =
    make_table(std::make_integer_sequence<int, kRowFunctionCount * kRowModeCount>());

}  // namespace jax_ops::JAX_OPS_ISA
