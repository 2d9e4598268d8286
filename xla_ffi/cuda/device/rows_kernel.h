// Device code: the kernel of a row function. A team of threads takes each row through the steps of
// math/rows/. With a team of 8, member 3 has elements 3, 11, 19 and so on. After each pass the
// members merge their totals, and each works out the next step for itself.
#pragma once

#include "cuda/device/loops.h"
#include "cuda/device/rows_arguments.h"
#include "math/rows/functions.h"

namespace jax_ops::JAX_OPS_ISA {

// Every thread of a block takes the same path through the barriers, even if it has no row.
template <RowFunction kFunction, RowMode kMode, DType kDType, int kRank>
class RowTeam {
 public:
  using V = If<kDType == DType::kFloat64, F64, F32>;
  static constexpr int kStashed = cuda::kStashBytes / sizeof(V);

  struct Shared {
    double totals[kTotalPlanes][cuda::kBlockThreads];
    typename V::Element stash[kStashed][cuda::kBlockThreads];
  };

  __forceinline__ RowTeam(const cuda::RowArguments<kRank>& arguments, Shared& shared)
      : call_(arguments), shared_(shared) {
    const int bits = int(call_.team_bits), team_count = cuda::kBlockThreads >> bits;
    const unsigned parts = unsigned(call_.parts);
    size_ = 1 << bits;
    spacing_ = call_.team_is_adjacent ? 1 : team_count;
    member_ = call_.team_is_adjacent ? threadIdx.x & (size_ - 1) : threadIdx.x / team_count;
    const int team = call_.team_is_adjacent ? threadIdx.x >> bits : threadIdx.x & (team_count - 1);
    part_ = blockIdx.x % parts;
    row_ = int64_t(blockIdx.x / parts) * team_count + team;
    has_row_ = row_ < call_.row_count;
    first_ = int64_t(part_) * size_ + member_;
    step_ = int64_t(parts) << bits;
    end_ = has_row_ ? call_.length : 0;
    JAX_OPS_UNROLL
    for (int role = 0; role < kRowRoleCount; ++role) {
      starts_[role] = has_row_ ? offset_of(call_.arrays[role].kept, row_) : 0;
    }
    if (has_row_ && has(RowRole::kConstant))
      operands_.constant = to_f64(at<V>(RowRole::kConstant, 0));
    if constexpr (kMode != RowMode::kValue && !reads_directions(kFunction, kMode)) {
      if (has_row_) operands_.cotangent = to_f64(at<Number>(RowRole::kDirection, 0));
    }
  }

  __forceinline__ void run() {
    LastRowStep<V, kFunction, kMode> last;
    if (!reach(last)) return;
    if constexpr (writes_elements(kFunction, kMode)) {
      JAX_OPS_KEEP_LOOP
      for (int64_t index = first_, turn = 0; index < end_; index += step_, ++turn) {
        write(index, last(element(index, turn)));
      }
    } else if (leads()) {
      write(0, last.value);
    }
  }

 private:
  using Number = LanesOf<kDType>;

  __forceinline__ bool leads() const { return has_row_ && member_ == 0; }
  __forceinline__ bool has(RowRole role) const { return call_.arrays[int(role)].data != nullptr; }

  __forceinline__ static int64_t offset_of(const cuda::RowLoop<kRank>& loop, int64_t index) {
    int64_t offset = 0;
    int axis = 0;
    JAX_OPS_KEEP_LOOP
    for (; axis < int(loop.rank) - 1; ++axis) {
      const int64_t outer = quotient(index, loop.axes[axis]);
      offset += (index - outer * loop.axes[axis].extent) * loop.strides[axis];
      index = outer;
    }
    return offset + index * loop.strides[axis];
  }

  // In this thread's row.
  template <class T>
  __forceinline__ T& at(RowRole role, int64_t index) const {
    const cuda::RowArray<kRank>& array = call_.arrays[int(role)];
    return static_cast<T*>(array.data)[starts_[int(role)] + offset_of(array.reduced, index)];
  }

  __forceinline__ uint32_t* scratch_of(int pass, int64_t part) const {
    return call_.scratch +
           ((pass * call_.row_count + row_) * call_.scratch_parts + part) * kTotalWords;
  }

  // A narrow float is rounded by way of float32, as on the CPU.
  __forceinline__ void write(int64_t index, F64 result) const {
    if constexpr (kSame<Number, V>) {
      at<Number>(RowRole::kOutput, index) = round_to<V>(result);
    } else {
      at<Number>(RowRole::kOutput, index) = round_to<Number>(round_to<F32>(result));
    }
  }

  // `turn` counts this thread's elements.
  __forceinline__ RowElement<V, true> element(int64_t index, int64_t turn) const {
    V x;
    if (is_stashed_ && turn < kStashed) {
      x = shared_.stash[turn][threadIdx.x];
    } else {
      if constexpr (kSame<V, F64>) {
        x = at<Number>(RowRole::kInput, index);
      } else {
        x = to_f32(at<Number>(RowRole::kInput, index));
      }
      if (turn < kStashed) shared_.stash[turn][threadIdx.x] = x.reg;
    }
    F64 direction = 0.0;
    if constexpr (reads_directions(kFunction, kMode)) {
      direction = to_f64(at<Number>(RowRole::kDirection, index));
    }
    const Vec<int8_t, 1> is_live = has(RowRole::kMask) ? at<int8_t>(RowRole::kMask, index) : 1;
    return {x, to_f64(x), direction, is_live != 0, nullptr};
  }

  // Makes the passes before a step. Returns false if the launch ends with one of those.
  template <class Step>
  __forceinline__ bool reach(Step& step) {
    if constexpr (FollowsAPass<Step>) {
      using Pass = typename Step::Previous;
      constexpr int kPass = passes_before<Pass>();
      Pass pass;
      if (!reach(pass)) return false;
      auto totals =
          kPass < call_.first_pass ? merge_parts<typename Pass::Totals>(kPass) : accumulate(pass);
      merge_in_team(totals);
      if (kPass == call_.last_pass) {
        if (leads()) write_totals(kPass, totals);
        return false;
      }
      step = Step::after(pass, totals, operands_);
    }
    return true;
  }

  template <class Pass>
  __forceinline__ typename Pass::Totals accumulate(const Pass& pass) {
    auto totals = Pass::Totals::of_nothing();
    JAX_OPS_KEEP_LOOP
    for (int64_t index = first_, turn = 0; index < end_;) {
      typename Pass::Run run;
      do {
        pass.add(run, element(index, turn));
        index += step_;
      } while (++turn % kLongestRowRun != 0 && index < end_);
      totals.merge(run.totals());
      totals.carry();
    }
    is_stashed_ = true;
    return totals;
  }

  // Merges this thread's share of the totals that other devices or an earlier launch left.
  template <class Totals>
  __forceinline__ Totals merge_parts(int pass) const {
    const bool is_given = pass < call_.given_passes;
    const int64_t count = !has_row_ ? 0 : is_given ? call_.given_parts : call_.scratch_parts;
    Totals totals = Totals::of_nothing();
    JAX_OPS_KEEP_LOOP
    for (int64_t part = member_; part < count; part += size_) {
      const int64_t first = (part * call_.given_passes + pass) * kTotalWords;
      Totals other;
      JAX_OPS_UNROLL
      for (int k = 0; k < Totals::kPlanes; ++k) {
        uint64_t bits = 0;
        JAX_OPS_UNROLL
        for (int word = 2 * k + 1; word >= 2 * k; --word) {
          bits = bits << 32 | (is_given ? at<uint32_t>(RowRole::kTotals, first + word)
                                        : scratch_of(pass, part)[word]);
        }
        other.planes[k] = from_bits(U64(bits));
      }
      totals.merge(other);
      totals.carry();
    }
    return totals;
  }

  template <class Totals>
  __forceinline__ void write_totals(int pass, Totals totals) const {
    totals.carry();
    JAX_OPS_UNROLL
    for (int word = 0; word < kTotalWords; ++word) {
      const uint64_t bits = word / 2 < Totals::kPlanes ? to_bits(totals.planes[word / 2]).reg : 0;
      uint32_t& to =
          call_.is_last ? at<uint32_t>(RowRole::kOutput, word) : scratch_of(pass, part_)[word];
      to = uint32_t(bits >> (word % 2 * 32));
    }
  }

  // Every member gets the totals of the team.
  template <class Totals>
  __forceinline__ void merge_in_team(Totals& totals) const {
    static_assert(cuda::kBlockThreads <= kMostUncarried);
    if (size_ == 1) return;
    JAX_OPS_KEEP_LOOP
    for (int half = size_ >> 1; half > 0; half >>= 1) {
      if (member_ >= half && member_ < 2 * half) post(totals);
      __syncthreads();
      if (member_ < half) totals.merge(posted_by<Totals>(member_ + half));
    }
    if (member_ == 0) post(totals);
    __syncthreads();
    totals = posted_by<Totals>(0);
  }

  template <class Totals>
  __forceinline__ void post(const Totals& totals) const {
    JAX_OPS_UNROLL
    for (int k = 0; k < Totals::kPlanes; ++k) shared_.totals[k][threadIdx.x] = totals.planes[k].reg;
  }

  template <class Totals>
  __forceinline__ Totals posted_by(int member) const {
    Totals totals;
    JAX_OPS_UNROLL
    for (int k = 0; k < Totals::kPlanes; ++k) {
      totals.planes[k] = shared_.totals[k][int(threadIdx.x) + (member - member_) * spacing_];
    }
    return totals;
  }

  const cuda::RowArguments<kRank>& call_;
  Shared& shared_;
  int size_;     // The number of threads in a team.
  int spacing_;  // From one member's thread index to the next one's.
  int member_, part_;
  bool has_row_, is_stashed_ = false;
  int64_t row_;
  int64_t first_, step_, end_;  // This thread's elements.
  int64_t starts_[kRowRoleCount];
  RowOperands operands_ = {0.0, 0.0};
};

template <RowFunction kFunction, RowMode kMode, DType kDType, int kRank>
__forceinline__ void rows(const cuda::RowArguments<kRank>& arguments) {
  using Team = RowTeam<kFunction, kMode, kDType, kRank>;
  __shared__ typename Team::Shared shared;
  Team(arguments, shared).run();
}

}  // namespace jax_ops::JAX_OPS_ISA
