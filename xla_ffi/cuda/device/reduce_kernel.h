// Device code: a team of threads reduces each output, and redoes a sum exactly if it is in doubt.
#pragma once

#include "cuda/device/terms.h"
#include "math/common/long_accumulator.h"
#include "math/common/reducers.h"

namespace jax_ops::JAX_OPS_ISA {

// Every thread of a block takes the same path through the barriers, even if it has no output.
// `read(offset)` gives a term.
template <class Io, class R, ReduceOp kOp, class Read>
class Team {
 public:
  __forceinline__ Team(const cuda::ReduceArguments& arguments, Read read)
      : call_(arguments), read_(read) {
    const bool is_shared = call_.stage == Stage::kShare || call_.stage == Stage::kShareExactly;
    const unsigned shares = is_shared ? unsigned(call_.shares) : 1;
    const int bits = int(call_.team_bits), team_count = cuda::kBlockThreads >> bits;
    size_ = 1 << bits;
    spacing_ = call_.team_is_adjacent ? 1 : team_count;
    member_ = call_.team_is_adjacent ? threadIdx.x & (size_ - 1) : threadIdx.x / team_count;
    team_ = call_.team_is_adjacent ? threadIdx.x >> bits : threadIdx.x & (team_count - 1);
    share_ = blockIdx.x % shares;
    step_ = int64_t(shares) << bits;
    output_ = int64_t(blockIdx.x / shares) * team_count + team_;
    has_output_ = output_ < call_.output_count;
    if (has_output_) find_terms();
  }

  // Each step is written once, since every inlined copy adds to the time to compile.
  __forceinline__ void run() const {
    const Stage stage = call_.stage;
    [[maybe_unused]] bool in_doubt = false;
    if (stage == Stage::kWhole || stage == Stage::kShare || stage == Stage::kCombine) {
      const Total total = combine_team(stage == Stage::kCombine ? add_shares() : add_terms());
      if (stage == Stage::kShare) {
        if (leads()) totals()[share_] = total;
        return;
      }
      in_doubt = leads() && !give(total);
    }
    if constexpr (kRounds) {
      if (stage == Stage::kCombine) {
        if (leads()) doubt().is_open = in_doubt;
        if (in_doubt) clear(doubt().sum);
        return;
      }
      if (stage != Stage::kWhole) in_doubt = leads() && doubt().is_open;
      LongAccumulator own;
      LongAccumulator& sum =
          stage == Stage::kRoundExactly ? doubt().sum : redo_exactly(in_doubt, own);
      if (!in_doubt) return;
      stage == Stage::kShareExactly ? merge(doubt().sum, sum) : give_exactly(sum);
    }
  }

 private:
  using Stage = cuda::ReduceStage;
  using Total = typename R::Total;
  static constexpr bool kRounds = kSame<Total, SumEstimate>;
  static constexpr int kLoadsInFlight = 4;
  static constexpr int kMostTeams = cuda::kBlockThreads / cuda::kSmallestTeam;

  struct Doubt {
    int64_t is_open;
    LongAccumulator sum;
  };

  __forceinline__ bool leads() const { return has_output_ && member_ == 0; }
  __forceinline__ int64_t divisor() const { return kOp == ReduceOp::kMean ? end_ - begin_ : 1; }
  __forceinline__ int64_t first_term() const { return begin_ + int64_t(share_) * size_ + member_; }
  __forceinline__ Doubt& doubt() const { return static_cast<Doubt*>(call_.doubts)[output_]; }
  __forceinline__ Total* totals() const {
    return static_cast<Total*>(call_.totals) + output_ * call_.shares;
  }

  __forceinline__ int64_t count_ids_below(int64_t segment) const {
    int64_t low = 0, high = call_.reduced.whole.extent;
    while (low < high) {
      const int64_t middle = (low + high) >> 1;
      const int64_t id = call_.ids_are_long ? static_cast<const int64_t*>(call_.sorted_ids)[middle]
                                            : static_cast<const int32_t*>(call_.sorted_ids)[middle];
      id < segment ? low = middle + 1 : high = middle;
    }
    return low;
  }

  __forceinline__ void find_terms() {
    const int64_t segment = quotient(output_, call_.kept.whole);
    start_ = offset_in(call_.kept, output_ - segment * call_.kept.whole.extent);
    begin_ = call_.sorted_ids ? count_ids_below(segment) : 0;
    end_ = call_.sorted_ids ? count_ids_below(segment + 1) : call_.reduced.whole.extent;
  }

  __forceinline__ typename R::Term term(int64_t index) const {
    if (call_.sorted_ids) {
      index = call_.term_order[index];  // The host cannot check this.
      if (uint64_t(index) >= uint64_t(call_.reduced.whole.extent)) return R::neutral();
    }
    return read_(start_ + offset_in(call_.reduced, index));
  }

  __forceinline__ Total add_terms() const {
    Total total = R().total();
    for (int64_t index = first_term(); index < end_;) {
      R reducer;
      JAX_OPS_KEEP_LOOP
      for (int taken = 0; taken < kLongestRun; taken += kLoadsInFlight) {
        if (index >= end_) break;
        typename R::Term terms[kLoadsInFlight];
        JAX_OPS_UNROLL
        for (int i = 0; i < kLoadsInFlight; ++i, index += step_) {
          terms[i] = index < end_ ? term(index) : R::neutral();
        }
        JAX_OPS_UNROLL
        for (int i = 0; i < kLoadsInFlight; ++i) reducer.add(terms[i]);
      }
      total = R::combine(total, reducer.total());
    }
    return total;
  }

  __forceinline__ Total add_shares() const {
    Total total = R().total();
    const int64_t shares = has_output_ ? call_.shares : 0;
    JAX_OPS_KEEP_LOOP
    for (int64_t share = member_; share < shares; share += size_) {
      total = R::combine(total, totals()[share]);
    }
    return total;
  }

  // The leader gets the total of the team.
  __forceinline__ Total combine_team(Total total) const {
    __shared__ Total posted[cuda::kBlockThreads];
    JAX_OPS_KEEP_LOOP
    for (int half = size_ >> 1; half > 0; half >>= 1) {
      if (member_ >= half && member_ < 2 * half) posted[threadIdx.x] = total;
      __syncthreads();
      if (member_ < half) total = R::combine(total, posted[threadIdx.x + half * spacing_]);
    }
    return total;
  }

  // Writes the result, and tells whether it is certain.
  __forceinline__ bool give(Total total) const {
    if constexpr (kRounds) {
      if (begin_ >= end_) total.hi = 0.0;
      if constexpr (kOp == ReduceOp::kMean) total = total / double(divisor());
      const auto rounding =
          round_estimate<typename Io::Result>(total, kSame<typename R::Term, F64>);
      Io::write(call_.output, output_, rounding.value);
      return !any(rounding.in_doubt);
    } else {
      Io::write(call_.output, output_, total);
      return true;
    }
  }

  __forceinline__ void give_exactly(LongAccumulator& sum) const {
    Io::write(call_.output, output_, F64(sum.round(divisor(), !kSame<typename Io::Result, F64>)));
  }

  __forceinline__ static void clear(LongAccumulator& sum) {
    JAX_OPS_KEEP_LOOP
    for (int i = 0; i < LongAccumulator::kWords; ++i) sum.words[i] = 0;
  }

  // LongAccumulator::carry, as a loop. Unrolled, it doubles the time to compile the whole kernel.
  __forceinline__ static void carry(LongAccumulator& sum) {
    JAX_OPS_KEEP_LOOP
    for (int i = 0; i < LongAccumulator::kLimbs - 1; ++i) {
      sum.words[i + 1] += sum.words[i] >> 32;
      sum.words[i] = uint32_t(sum.words[i]);
    }
  }

  // Integers add up to the same in any order.
  __forceinline__ static void merge(LongAccumulator& into, LongAccumulator& from) {
    carry(from);
    JAX_OPS_KEEP_LOOP
    for (int i = 0; i < LongAccumulator::kWords; ++i) {
      if (from.words[i] == 0) continue;
      atomicAdd(reinterpret_cast<unsigned long long*>(into.words + i),
                static_cast<unsigned long long>(from.words[i]));
    }
  }

  __forceinline__ void add_exactly(LongAccumulator& sum) const {
    clear(sum);
    int taken = 0;
    JAX_OPS_KEEP_LOOP
    for (int64_t index = first_term(); index < end_; index += step_) {
      sum.add(term(index).reg);
      if (++taken % kLongestRun == 0) carry(sum);
    }
  }

  // Only a leader can be in doubt, and then it gets the team's exact sum. `own` is room for this
  // thread's part of that.
  __forceinline__ LongAccumulator& redo_exactly(bool in_doubt, LongAccumulator& own) const {
    __shared__ Doubt doubts[kMostTeams];
    const bool alone = size_ == 1;
    if (!alone) {
      if (member_ == 0) doubts[team_].is_open = in_doubt;
      if (in_doubt) clear(doubts[team_].sum);
      __syncthreads();
    }
    if (alone ? in_doubt : doubts[team_].is_open) {
      add_exactly(own);
      if (!alone) merge(doubts[team_].sum, own);
    }
    if (!alone) __syncthreads();
    return alone ? own : doubts[team_].sum;
  }

  const cuda::ReduceArguments& call_;
  const Read read_;
  int size_, spacing_, member_, team_, share_;
  bool has_output_;
  int64_t output_, step_;
  int64_t start_ = 0, begin_ = 0, end_ = 0;
};

template <ReduceOp kOp, class Io, class Read>
__forceinline__ void reduce_terms(const cuda::ReduceArguments& arguments, Read read) {
  if constexpr (kOp <= ReduceOp::kMean && is_float(dtype_of<typename Io::Result>())) {
    Team<Io, RoundedSum<typename Io::Working>, kOp, Read>(arguments, read).run();
  } else {
    Team<Io, Fold<typename Io::Working, kOp>, kOp, Read>(arguments, read).run();
  }
}

template <ReduceOp kOp, DType... kRoute>
__forceinline__ void reduce(const cuda::ReduceArguments& arguments) {
  using Io = Terms<kRoute...>;
  reduce_terms<kOp, Io>(arguments,
                        [&](int64_t offset) { return Io::read(arguments.input, offset); });
}

// `element(index)` computes an element of the program's output.
template <ReduceOp kOp, DType... kRoute, class Element>
__forceinline__ void map_reduce(const cuda::ReduceArguments& arguments, Element element) {
  using Io = Terms<kRoute...>;
  reduce_terms<kOp, Io>(
      arguments, [&](int64_t offset) { return Io::convert(real_number_at(offset, element)); });
}

}  // namespace jax_ops::JAX_OPS_ISA
