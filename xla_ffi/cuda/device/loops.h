// Device code: which elements a thread computes, and where their operands lie.
#pragma once

#include "cuda/device/pack.h"

namespace jax_ops::JAX_OPS_ISA {

__forceinline__ int32_t quotient(int32_t n, const cuda::Axis& axis) {
  return (uint32_t(n) + __umulhi(uint32_t(n), uint32_t(axis.multiplier))) >> int(axis.shift);
}
__forceinline__ int64_t quotient(int64_t n, const cuda::Axis& axis) {
  return (uint64_t(n) + __umul64hi(uint64_t(n), axis.multiplier)) >> int(axis.shift);
}

// A thread takes kWidth adjacent elements of the outputs. It loads all its operands before it
// stores anything, so an output may overwrite a contiguous input.
template <class Index, int kWidth, int kInputs, int kOutputs, int kRank>
class Thread {
 public:
  using Arguments = cuda::Arguments<kInputs, kOutputs, kRank>;

  __forceinline__ explicit Thread(const Arguments& arguments)
      : Thread(arguments, (int64_t(blockIdx.x) * cuda::kBlockThreads + threadIdx.x) * kWidth) {}
  __forceinline__ Thread(const Arguments& arguments, int64_t first)
      : arguments_(arguments), first_(first) {}

  __forceinline__ bool is_idle() const { return first_ >= arguments_.size; }

  template <class... Packs>
  __forceinline__ void load(Packs&... packs) const {
    const auto& inputs = arguments_.inputs;
    int i = 0;
    if constexpr (kRank == cuda::kContiguous) {
      // An input is unaligned if XLA hands over a slice of a larger buffer.
      const bool aligned = kWidth == 1 || (Packs::is_aligned(inputs[i++].data) && ...);
      i = 0;
      if (aligned && count() == kWidth) return (packs.load_aligned(inputs[i++].data, first_), ...);
    } else if (const Place start = locate(Index(first_));
               start.column <= Index(arguments_.axes[0].extent) - kWidth) {
      ((packs.load_run(inputs[i].data, start.offsets[i], Index(inputs[i].strides[0])), ++i), ...);
      return;
    }
    // The elements are unaligned, span rows, or run off the end, where the last stands in for those
    // missing.
    JAX_OPS_UNROLL
    for (int lane = 0; lane < kWidth; ++lane) {
      const Place place = locate(Index(first_) + (lane < count() ? lane : count() - 1));
      i = 0;
      ((packs.load_lane(lane, inputs[i].data, place.offsets[i]), ++i), ...);
    }
  }

  template <class... Packs>
  __forceinline__ void store(const Packs&... packs) const {
    int i = 0;
    (packs.store_run(arguments_.outputs[i++], first_, count()), ...);
  }

 private:
  struct Place {
    Index column;  // Along the innermost axis.
    Index offsets[kInputs];
  };

  __forceinline__ int count() const {
    const Index left = Index(arguments_.size - first_);
    return left < kWidth ? int(left) : kWidth;
  }

  // Adds an axis's part of `index` to `place`, and returns the index over the axes outside it.
  __forceinline__ Index peel(int axis, Index index, Place& place) const {
    const cuda::Axis& divisor = arguments_.axes[axis];
    const Index outer = axis == kRank - 1 ? 0 : quotient(index, divisor);
    const Index along = index - outer * Index(divisor.extent);
    if (axis == 0) place.column = along;
    JAX_OPS_UNROLL
    for (int i = 0; i < kInputs; ++i) {
      place.offsets[i] += along * Index(arguments_.inputs[i].strides[axis]);
    }
    return outer;
  }

  __forceinline__ Place locate(Index index) const {
    Place place = {};
    if constexpr (kRank <= cuda::kUnrolledRank) {
      JAX_OPS_UNROLL
      for (int axis = 0; axis < kRank; ++axis) {
        if (axis == 0 || axis < int(arguments_.rank)) index = peel(axis, index, place);
      }
    } else {
      JAX_OPS_KEEP_LOOP
      for (int axis = 0; axis < int(arguments_.rank); ++axis) index = peel(axis, index, place);
    }
    return place;
  }

  const Arguments& arguments_;
  const int64_t first_;
};

}  // namespace jax_ops::JAX_OPS_ISA
