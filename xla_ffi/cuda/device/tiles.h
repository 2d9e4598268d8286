// Device code: an elementwise loop with transposed inputs, which pass through shared memory so that
// every array is read and written along its rows.
#pragma once

#include "cuda/device/loops.h"

namespace jax_ops::JAX_OPS_ISA {

template <DType kDType, int kWidth>
struct TransposedPack : Pack<kDType, kWidth> {};

// As Thread, in cuda/device/loops.h. None is idle, since each helps to move the tiles.
template <int kWidth, int kInputs, int kOutputs>
class TileThread {
 public:
  using Arguments = cuda::TileArguments<kInputs, kOutputs>;

  __forceinline__ explicit TileThread(const Arguments& arguments) : arguments_(arguments) {
    int32_t index = blockIdx.x;
    JAX_OPS_UNROLL
    for (int axis = 0; axis < cuda::kUnrolledRank; ++axis) {
      const cuda::Axis& divisor = arguments.loop.axes[axis];
      const int32_t outer = quotient(index, divisor);
      corner_[axis] = index - outer * int32_t(divisor.extent);
      index = outer;
    }
    corner_[0] *= kColumns, corner_[1] *= cuda::kTileRows;
    const int64_t columns = arguments.columns - corner_[0], rows = arguments.rows - corner_[1];
    columns_ = columns < kColumns ? int(columns) : kColumns;
    rows_ = rows < cuda::kTileRows ? int(rows) : cuda::kTileRows;
  }

  __forceinline__ bool is_idle() const { return false; }

  template <class... Packs>
  __forceinline__ void load(Packs&... packs) const {
    int i = 0;
    (load_one(arguments_.loop.inputs[i++], packs), ...);
  }

  template <class... Packs>
  __forceinline__ void store(const Packs&... packs) const {
    const int64_t at = offset(arguments_.output_strides, column(), row());
    int i = 0;
    (packs.store_run(arguments_.loop.outputs[i++], count() ? at : 0, count()), ...);
  }

 private:
  using Input = cuda::Input<cuda::kUnrolledRank>;
  static constexpr int kColumns = cuda::kTileRowThreads * kWidth;

  // Where this thread's elements start in the tile, and how many of them exist.
  __forceinline__ static int column() { return threadIdx.x % cuda::kTileRowThreads * kWidth; }
  __forceinline__ static int row() { return threadIdx.x / cuda::kTileRowThreads; }
  __forceinline__ int count() const {
    const int left = row() < rows_ ? columns_ - column() : 0;
    return left < 0 ? 0 : left < kWidth ? left : kWidth;
  }

  __forceinline__ int64_t offset(const int64_t (&strides)[cuda::kUnrolledRank], int across,
                                 int down) const {
    return (corner_[0] + across) * strides[0] + (corner_[1] + down) * strides[1] +
           corner_[2] * strides[2] + corner_[3] * strides[3];
  }

  template <class AnyPack>
  __forceinline__ void load_one(const Input& input, AnyPack& pack) const {
    const int64_t at = offset(input.strides, column(), row());
    if (count() == kWidth) return pack.load_run(input.data, at, input.strides[0]);
    JAX_OPS_UNROLL
    for (int lane = 0; lane < kWidth; ++lane) {
      pack.load_lane(lane, input.data, lane < count() ? at + lane * input.strides[0] : 0);
    }
  }

  // A warp reads a whole column of the tile, which is contiguous in this input.
  template <DType kDType>
  __forceinline__ void load_one(const Input& input, TransposedPack<kDType, kWidth>& pack) const {
    using Element = Stored<kDType>;
    __shared__ Element tile[kColumns][cuda::kTileRows + 1];  // The padding spreads it over banks.
    JAX_OPS_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      const int down = threadIdx.x % cuda::kTileRows;
      const int across = threadIdx.x / cuda::kTileRows + i * cuda::kTileRowThreads;
      const bool exists = down < rows_ && across < columns_;
      tile[across][down] =
          static_cast<const Element*>(input.data)[exists ? offset(input.strides, across, down) : 0];
    }
    __syncthreads();
    JAX_OPS_UNROLL
    for (int lane = 0; lane < kWidth; ++lane) pack.set(lane, tile[column() + lane][row()]);
    __syncthreads();  // The next input of this dtype takes the same memory.
  }

  const Arguments& arguments_;
  int64_t corner_[cuda::kUnrolledRank];
  int columns_, rows_;  // Those of the tile that exist.
};

}  // namespace jax_ops::JAX_OPS_ISA
