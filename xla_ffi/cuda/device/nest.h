// Device code: a team of threads holds one row of a nest in its registers.
#pragma once

#include "cuda/device/nest_arguments.h"
#include "cuda/device/reduce_steps.h"
#include "cuda/device/terms.h"
#include "cuda/device/warp.h"

namespace jax_ops::JAX_OPS_ISA {

// A member's elements of one value.
template <class V, int kCount>
struct Share {
  V at[kCount];
};

// Each of the kTeam members has kPacks runs of kWidth elements. The members take the runs in turn.
// A thread that lies past the end of its row, or past the last row, computes on elements that exist
// and stores nothing, since every thread must take part in each exchange.
template <int kTeam, int kWidth, int kPacks>
class NestRow {
 public:
  static constexpr int kCount = kWidth * kPacks;

  template <int kArrays>
  __forceinline__ explicit NestRow(const cuda::NestArguments<kArrays>& arguments)
      : length_(int(arguments.length)) {
    int64_t row = int64_t(blockIdx.x) * (cuda::kBlockThreads / kTeam) + threadIdx.x / kTeam;
    exists_ = row < arguments.rows;
    if (!exists_) row = 0;
    JAX_OPS_UNROLL
    for (int axis = 0; axis < cuda::kUnrolledRank; ++axis) {
      const int64_t outer =
          axis + 1 < cuda::kUnrolledRank ? quotient(row, arguments.axes[axis]) : 0;
      index_[axis] = row - outer * arguments.axes[axis].extent;
      row = outer;
    }
  }

  template <DType kDType>
  __forceinline__ LanesOf<kDType> load_one(const cuda::NestArray& array) const {
    return from_stored<kDType>(*start_in<kDType>(array));
  }

  template <DType kDType>
  __forceinline__ Share<LanesOf<kDType>, kCount> load(const cuda::NestArray& array) const {
    const auto* row = start_in<kDType>(array);
    Share<LanesOf<kDType>, kCount> share;
    JAX_OPS_UNROLL
    for (int run = 0; run < kPacks; ++run) {
      const int first = position(run * kWidth);
      Pack<kDType, kWidth> pack;
      if (first + kWidth <= length_) {
        pack.load_run(row, first * array.step, array.step);
      } else {
        JAX_OPS_UNROLL
        for (int lane = 0; lane < kWidth; ++lane) {
          pack.load_lane(lane, row, first + lane < length_ ? (first + lane) * array.step : 0);
        }
      }
      JAX_OPS_UNROLL
      for (int lane = 0; lane < kWidth; ++lane) share.at[run * kWidth + lane] = pack[lane];
    }
    return share;
  }

  template <DType kDType>
  __forceinline__ void store(const cuda::NestArray& array, LanesOf<kDType> value) const {
    if (exists_ && threadIdx.x % kTeam == 0) *start_in<kDType>(array) = to_stored(value);
  }

  // Where a run has several elements, the planner has seen to it that they are adjacent.
  template <DType kDType>
  __forceinline__ void store(const cuda::NestArray& array,
                             const Share<LanesOf<kDType>, kCount>& share) const {
    JAX_OPS_UNROLL
    for (int run = 0; run < kPacks; ++run) {
      const int first = position(run * kWidth), left = length_ - first;
      if (!exists_ || left <= 0) return;
      Pack<kDType, kWidth> pack;
      JAX_OPS_UNROLL
      for (int lane = 0; lane < kWidth; ++lane)
        pack.set(lane, to_stored(share.at[run * kWidth + lane]));
      pack.store_run(start_in<kDType>(array), first * array.step, left < kWidth ? left : kWidth);
    }
  }

  // Every member gets the result. `element(i)` gives its term number i.
  template <ReduceOp kOp, DType kDType, DType kWorking, class Element>
  __forceinline__ LanesOf<kDType> reduce(Element element) const {
    using Result = LanesOf<kDType>;
    using Working = LanesOf<kWorking>;
    constexpr bool kRounds = is_rounded_sum(kOp, kDType);
    using R = typename ReducerOf<Working, kOp, kRounds>::Type;
    R reducer;
    Share<Working, kCount> terms;
    JAX_OPS_UNROLL
    for (int i = 0; i < kCount; ++i) {
      terms.at[i] = position(i) < length_ ? cast<Working>(element(i)) : R::neutral();
      reducer.add(terms.at[i]);
    }
    const auto total =
        merge_among(kTeam, 1, reducer.total(), [](auto a, auto b) { return R::combine(a, b); });
    const Finished<Result> result = finish<Result, R, kOp>(total, length_);
    if constexpr (kRounds) {
      if (any_neighbour(result.in_doubt)) [[unlikely]] {
        const Result exact = sum_exactly<Result, kOp>(terms, length_);
        if (result.in_doubt) return exact;
      }
    }
    return result.value;
  }

 private:
  template <class V, ReduceOp kOp, bool kRounds>
  struct ReducerOf {
    using Type = Fold<V, kOp>;
  };
  template <class V, ReduceOp kOp>
  struct ReducerOf<V, kOp, true> {
    using Type = RoundedSum<V>;
  };

  // Where this thread's element number i lies in the row.
  __forceinline__ static int position(int i) {
    return (i / kWidth * kTeam + int(threadIdx.x % kTeam)) * kWidth + i % kWidth;
  }

  template <DType kDType>
  __forceinline__ Stored<kDType>* start_in(const cuda::NestArray& array) const {
    int64_t offset = 0;
    JAX_OPS_UNROLL
    for (int axis = 0; axis < cuda::kUnrolledRank; ++axis)
      offset += index_[axis] * array.strides[axis];
    return static_cast<Stored<kDType>*>(array.data) + offset;
  }

  // Among the threads that must make the same exchanges.
  __forceinline__ static bool any_neighbour(bool vote) {
    if constexpr (kTeam == 1) return vote;
    return kTeam <= cuda::kWarpThreads ? __any_sync(~0u, vote) : __syncthreads_or(vote);
  }

  // It is not inlined, so that the common path has no local memory.
  template <class Result, ReduceOp kOp, class V>
  JAX_OPS_RARE static Result sum_exactly(Share<V, kCount> terms, int length) {
    LongAccumulator sum;
    accumulate_exactly({0, kCount, 1}, [&](int64_t i) { return terms.at[i]; }, sum);
    sum.carry();
    JAX_OPS_KEEP_LOOP
    for (int64_t& word : sum.words) {
      if (!any_neighbour(word != 0)) continue;
      word = merge_among(kTeam, 1, word, [](int64_t a, int64_t b) { return a + b; });
    }
    return finish_exactly<Result, kOp>(sum, length);
  }

  int length_;
  bool exists_;
  int64_t index_[cuda::kUnrolledRank];
};

}  // namespace jax_ops::JAX_OPS_ISA
