// Device code: the kernel of a reduction. A team of threads takes each output through the steps of
// reduce_steps.h. With a team of 8, member 3 accumulates terms 3, 11, 19 and so on. The members
// then merge their totals, and member 0, the leader, finishes the output.
#pragma once

#include "cuda/device/reduce_steps.h"
#include "cuda/device/terms.h"
#include "cuda/device/warp.h"
#include "math/common/partial_sums.h"

namespace jax_ops::JAX_OPS_ISA {

template <class Io>
struct ArrayReader {
  const void* input;

  __forceinline__ auto operator()(int64_t offset) const { return Io::read(input, offset); }
};

// Every thread of a block takes the same path through the barriers, even if it has no output.
// `read(offset)` gives a term.
template <class Io, class R, ReduceOp kOp, class Read, SumForm kForm = SumForm::kRounded>
class Team {
 public:
  __forceinline__ Team(const cuda::ReduceArguments& arguments, Read read)
      : call_(arguments), read_(read) {
    const bool is_split =
        call_.stage == Stage::kAccumulate || call_.stage == Stage::kAccumulateExactly;
    const unsigned parts = is_split ? unsigned(call_.parts) : 1;
    const int bits = int(call_.team_bits), team_count = cuda::kBlockThreads >> bits;
    size_ = 1 << bits;
    spacing_ = call_.team_is_adjacent ? 1 : team_count;
    member_ = call_.team_is_adjacent ? threadIdx.x & (size_ - 1) : threadIdx.x / team_count;
    team_ = call_.team_is_adjacent ? threadIdx.x >> bits : threadIdx.x & (team_count - 1);
    part_ = blockIdx.x % parts;
    step_ = int64_t(parts) << bits;
    output_ = int64_t(blockIdx.x / parts) * team_count + team_;
    has_output_ = output_ < call_.output_count;
    if (has_output_) find_terms();
  }

  // Each step is written once, since every inlined copy adds to the time to compile.
  __forceinline__ void run() const {
    const Stage stage = call_.stage;
    [[maybe_unused]] bool in_doubt = false;
    if (stage != Stage::kAccumulateExactly && stage != Stage::kFinishExactly) {
      const Total own =
          stage == Stage::kMergeAndFinish ? merge_partial_totals() : accumulate_own_terms();
      const Total total =
          merge_among(size_, spacing_, own, [](Total a, Total b) { return R::combine(a, b); });
      if (stage == Stage::kAccumulate || stage == Stage::kAccumulateChunks) {
        if (leads()) totals()[part_] = total;
        return;
      }
      in_doubt = leads() && write_result(total);
    }
    if constexpr (kRounds && kForm != SumForm::kTotal) {
      if (stage == Stage::kMergeAndFinish) {
        if (leads()) doubt().is_open = in_doubt;
        if (in_doubt) doubt().sum.clear();
        return;
      }
      if (stage != Stage::kWhole) in_doubt = leads() && doubt().is_open;
      if (__syncthreads_or(in_doubt)) settle(*this, in_doubt);
    }
  }

 private:
  using Stage = cuda::ReduceStage;
  using Total = typename R::Total;
  using Result = typename Io::Result;
  using Element = typename Io::Element;
  static constexpr bool kReadsArray = kSame<Read, ArrayReader<Io>>;
  static constexpr int kRowWidth = cuda::kWidestAccess / sizeof(Element);
  static constexpr int kColumnWidth = cuda::column_width(sizeof(Element));
  using ColumnPack = typename Io::template PackOf<kColumnWidth>;
  static constexpr bool kRounds = kSame<Total, SumEstimate>;
  static constexpr int kMostTeams = cuda::kBlockThreads / cuda::kSmallestTeam;

  struct Doubt {
    int64_t is_open;
    LongAccumulator sum;
  };

  // It is not inlined, so that the common path has no local memory.
  JAX_OPS_RARE static void settle(Team team, bool in_doubt) {
    const Stage stage = team.call_.stage;
    LongAccumulator own;
    LongAccumulator& sum =
        stage == Stage::kFinishExactly ? team.doubt().sum : team.redo_exactly(in_doubt, own);
    if (!in_doubt) return;
    if (stage == Stage::kAccumulateExactly) return merge_atomically(team.doubt().sum, sum);
    team.write_exact_result(sum);
  }

  __forceinline__ bool leads() const { return has_output_ && member_ == 0; }
  __forceinline__ TermRange own_terms() const {
    return {begin_ + int64_t(part_) * size_ + member_, end_, step_};
  }
  __forceinline__ Doubt& doubt() const { return static_cast<Doubt*>(call_.doubts)[output_]; }
  __forceinline__ Total* totals() const {
    return static_cast<Total*>(call_.totals) + output_ * call_.parts;
  }

  __forceinline__ int64_t id_at(int64_t position) const {
    return call_.ids_are_long ? static_cast<const int64_t*>(call_.sorted_ids)[position]
                              : static_cast<const int32_t*>(call_.sorted_ids)[position];
  }

  __forceinline__ int64_t count_ids_below(int64_t segment) const {
    int64_t low = 0, high = call_.reduced.whole.extent;
    while (low < high) {
      const int64_t middle = (low + high) >> 1;
      id_at(middle) < segment ? low = middle + 1 : high = middle;
    }
    return low;
  }

  __forceinline__ void find_terms() {
    const int64_t segment = quotient(output_, call_.kept.whole);
    column_ = output_ - segment * call_.kept.whole.extent;
    start_ = offset_in(call_.kept, column_);
    if (!kReadsArray || !call_.sorted_ids) {
      end_ = call_.reduced.whole.extent;
    } else if (call_.stage == Stage::kAccumulateChunks) {
      const int64_t first = segment << call_.chunk_bits, end = (segment + 1) << call_.chunk_bits;
      if (id_at(first) == id_at(end - 1)) begin_ = first, end_ = end;
    } else {
      begin_ = count_ids_below(segment), end_ = count_ids_below(segment + 1);
    }
  }

  __forceinline__ typename R::Term term(int64_t index) const {
    if (kReadsArray && call_.sorted_ids) {
      index = call_.term_order[index];  // The host cannot check this.
      if (uint64_t(index) >= uint64_t(call_.reduced.whole.extent)) return R::neutral();
    }
    return read_(start_ + offset_in(call_.reduced, index));
  }

  __forceinline__ Total accumulate_own_terms() const {
    Total total = R().total();
    int64_t done_from = end_, done = 0;  // These terms are in `total` already.
    if constexpr (kReadsArray) {
      if (call_.access == cuda::ReduceAccess::kColumns && ColumnPack::is_aligned(call_.input)) {
        return accumulate_columns();
      }
      if (call_.access == cuda::ReduceAccess::kRows) {
        total = accumulate_packs_of_row(done_from, done);
      } else if (call_.chunk_bits && call_.stage == Stage::kWhole) {
        total = merge_chunks(done_from, done);
      }
    }
    TermRange rest = own_terms();
    rest.end -= done;
    return R::combine(total, accumulate<R>(rest, [&](int64_t index) {
                        return term(index < done_from ? index : index + done);
                      }));
  }

  // Takes the middle of a contiguous row, from its first aligned address on.
  __forceinline__ Total accumulate_packs_of_row(int64_t& from, int64_t& count) const {
    const Element* row = static_cast<const Element*>(call_.input) + start_;
    from = -reinterpret_cast<uint64_t>(row) % cuda::kWidestAccess / sizeof(Element);
    const int64_t packs = from < end_ ? uint64_t(end_ - from) / kRowWidth : 0;
    count = packs * kRowWidth;
    Total totals[1];
    accumulate_packs<R, Io, kRowWidth>(row + from, kRowWidth, {own_terms().first, packs, step_},
                                       totals);
    return totals[0];
  }

  // Neighbouring outputs lie side by side. So kColumnWidth neighbouring threads share the terms of
  // their outputs by rows instead, load a row's at once, and then hand each other their totals.
  __forceinline__ Total accumulate_columns() const {
    const int place = threadIdx.x % kColumnWidth;
    const Element* first =
        static_cast<const Element*>(call_.input) + (has_output_ ? start_ - place : 0);
    Total totals[kColumnWidth];
    const TermRange rows = {own_terms().first * kColumnWidth + place, end_, step_ * kColumnWidth};
    accumulate_packs<R, Io, kColumnWidth>(first, call_.reduced.strides[0], rows, totals);
    // Each round halves the outputs that a thread has totals of.
    JAX_OPS_UNROLL
    for (int half = kColumnWidth / 2; half > 0; half /= 2) {
      JAX_OPS_UNROLL
      for (int i = 0; i < half; ++i) {
        const Total low = totals[i], high = totals[i + half];
        totals[i] =
            R::combine(place & half ? high : low, from_warp(place & half ? low : high, half));
      }
    }
    return totals[0];
  }

  // Takes the chunks that lie wholly within this segment.
  __forceinline__ Total merge_chunks(int64_t& from, int64_t& count) const {
    const int bits = int(call_.chunk_bits);
    const int64_t first = (begin_ + (int64_t{1} << bits) - 1) >> bits, end = end_ >> bits;
    if (first < end) from = first << bits, count = (end - first) << bits;
    Total total = R().total();
    JAX_OPS_KEEP_LOOP
    for (int64_t chunk = first + member_; chunk < end; chunk += size_) {
      const int64_t at = chunk * call_.kept.whole.extent + column_;
      total = R::combine(total, static_cast<const Total*>(call_.totals)[at]);
    }
    return total;
  }

  // Merges this thread's part of the totals that the blocks of an earlier launch left.
  __forceinline__ Total merge_partial_totals() const {
    Total total = R().total();
    const int64_t parts = has_output_ ? call_.parts : 0;
    JAX_OPS_KEEP_LOOP
    for (int64_t part = member_; part < parts; part += size_) {
      total = R::combine(total, totals()[part]);
    }
    return total;
  }

  // Returns whether the result is in doubt.
  __forceinline__ bool write_result(Total total) const {
    if constexpr (kForm == SumForm::kRounded) {
      const Finished<Result> result = finish<Result, R, kOp>(total, end_ - begin_);
      Io::write(call_.output, output_, result.value);
      return result.in_doubt;
    } else if constexpr (kForm == SumForm::kTotal) {
      static_cast<PackedTotal*>(call_.output)[output_] =
          end_ == begin_ ? PackedTotal{}
                         : PackedTotal::of(total.hi.reg, total.lo.reg, total.error.reg);
      return false;
    } else {
      PackedSum& sum = static_cast<PackedSum*>(call_.output)[output_];
      sum.set(total.hi.reg, total.lo.reg);
      if (end_ == begin_) sum.negative_zeros = 0;
      return total.error.reg != 0;
    }
  }

  __forceinline__ void write_exact_result(LongAccumulator& sum) const {
    if constexpr (kForm == SumForm::kRounded) {
      Io::write(call_.output, output_, finish_exactly<Result, kOp>(sum, end_ - begin_));
    } else {
      static_cast<PackedSum*>(call_.output)[output_].set(sum);
    }
  }

  // Only a leader can be in doubt, and then it gets the team's exact sum. `own` is room for this
  // thread's part of that.
  __forceinline__ LongAccumulator& redo_exactly(bool in_doubt, LongAccumulator& own) const {
    __shared__ Doubt doubts[kMostTeams];
    const bool alone = size_ == 1;
    if (!alone) {
      if (member_ == 0) doubts[team_].is_open = in_doubt;
      if (in_doubt) doubts[team_].sum.clear();
      __syncthreads();
    }
    if (alone ? in_doubt : doubts[team_].is_open) {
      accumulate_exactly(own_terms(), [&](int64_t index) { return term(index); }, own);
      if (!alone) merge_atomically(doubts[team_].sum, own);
    }
    if (!alone) __syncthreads();
    return alone ? own : doubts[team_].sum;
  }

  const cuda::ReduceArguments& call_;
  const Read read_;
  int size_;     // The number of threads in a team.
  int spacing_;  // From one member's thread index to the next one's.
  int member_, team_,
      part_;  // This thread's place in its team, its block, and its output's blocks.
  bool has_output_;
  int64_t output_;
  int64_t step_;                 // From one of this thread's terms to the next.
  int64_t column_ = 0;           // The output's position in the kept loop,
  int64_t start_ = 0;            // and its offset.
  int64_t begin_ = 0, end_ = 0;  // The positions of all the output's terms.
};

template <ReduceOp kOp, class Io, class Read>
__forceinline__ void reduce_terms(const cuda::ReduceArguments& arguments, Read read) {
  if constexpr (is_rounded_sum(kOp, dtype_of<typename Io::Result>())) {
    Team<Io, RoundedSum<typename Io::Working>, kOp, Read>(arguments, read).run();
  } else {
    Team<Io, Fold<typename Io::Working, kOp>, kOp, Read>(arguments, read).run();
  }
}

template <ReduceOp kOp, DType... kTypes>
__forceinline__ void reduce(const cuda::ReduceArguments& arguments) {
  using Io = TermIo<kTypes...>;
  reduce_terms<kOp, Io>(arguments, ArrayReader<Io>{arguments.input});
}

// It gives partial sums, for other devices to merge with theirs.
template <SumForm kForm, DType... kTypes>
__forceinline__ void reduce(const cuda::ReduceArguments& arguments) {
  using Io = TermIo<kTypes...>;
  using R = RoundedSum<typename Io::Working>;
  Team<Io, R, ReduceOp::kSum, ArrayReader<Io>, kForm>(arguments, {arguments.input}).run();
}

// `element(index)` computes an element of the program's output.
template <ReduceOp kOp, DType... kTypes, class Element>
__forceinline__ void map_reduce(const cuda::ReduceArguments& arguments, Element element) {
  using Io = TermIo<kTypes...>;
  reduce_terms<kOp, Io>(
      arguments, [=](int64_t offset) { return Io::convert(real_number_at(offset, element)); });
}

}  // namespace jax_ops::JAX_OPS_ISA
