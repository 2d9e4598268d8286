// Device code: a block computes a square tile of the result, and each thread kSide by kSide of it.
#pragma once

#include "cuda/device/product/terms.h"

namespace jax_ops::JAX_OPS_ISA {

// Some steps of the inner axis, for the tile's rows of a or its columns of b: its lines.
template <class V, int kSide>
struct alignas(cuda::kWidestAccess) Slab {
  static constexpr int kLines = cuda::kThreadSide * kSide;
  static constexpr int kDepth = kSide * sizeof(V) >= 32 ? 8 : 16;
  static constexpr int kWide = cuda::kWidestAccess / sizeof(V);
  static_assert(kChainLength % kDepth == 0);

  // A thread's lines come in runs that one load can fetch, and neighbours take neighbouring runs.
  __forceinline__ static int line(int thread, int i) {
    constexpr int kRun = kSide < kWide ? kSide : kWide;
    return (i / kRun * cuda::kThreadSide + thread) * kRun + i % kRun;
  }

  V at[kDepth][kLines + kWide];  // The padding spreads one line over the banks.
};

// One thread's share of moving slabs into shared memory. What lies outside the operand is zero.
template <class Types, Role kRole, int kSide>
class SlabLoader {
 public:
  using TheSlab = Slab<typename Types::V, kSide>;

  // Neighbouring threads read along whichever axis has the shorter stride.
  __forceinline__ SlabLoader(const cuda::ProductArguments& arguments, const Place& corner,
                             const cuda::ProductAxis& lines, int64_t first_line)
      : data_(static_cast<const Element*>(arguments.data[kRole])),
        inner_stride_(arguments.inner.strides[kRole]) {
    const int64_t line_stride = lines.strides[kRole], left = lines.extent - first_line;
    const auto magnitude = [](int64_t x) { return x < 0 ? -x : x; };
    const bool along_inner = magnitude(inner_stride_) < magnitude(line_stride);
    const int thread = threadIdx.x;
    line_ = along_inner ? thread / TheSlab::kDepth : thread % TheSlab::kLines;
    k_ = along_inner ? thread % TheSlab::kDepth : thread / TheSlab::kLines;
    line_step_ = along_inner ? cuda::kBlockThreads / TheSlab::kDepth : 0;
    k_step_ = along_inner ? 0 : cuda::kBlockThreads / TheSlab::kLines;
    line_count_ = left < TheSlab::kLines ? int(left) : TheSlab::kLines;
    offset_ = corner.offsets[kRole] + line_ * line_stride + k_ * inner_stride_;
    offset_step_ = line_step_ * line_stride + k_step_ * inner_stride_;
  }

  // Starts to load the next slab, of which `left` steps or more exist.
  __forceinline__ void fetch(int64_t left) {
    JAX_OPS_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const bool inside = line_ + i * line_step_ < line_count_ && k_ + i * k_step_ < left;
      fetched_[i] = inside ? data_[offset_ + i * offset_step_] : Element();
    }
    offset_ += TheSlab::kDepth * inner_stride_;
  }

  __forceinline__ void deliver(TheSlab& slab) const {
    JAX_OPS_UNROLL
    for (int i = 0; i < kCount; ++i) {
      slab.at[k_ + i * k_step_][line_ + i * line_step_] =
          Types::template widen<kRole>(from_stored<Types::of(kRole)>(fetched_[i]));
    }
  }

 private:
  using Element = Stored<Types::of(kRole)>;
  static constexpr int kCount = TheSlab::kDepth * TheSlab::kLines / cuda::kBlockThreads;

  const Element* data_;
  int64_t inner_stride_, offset_, offset_step_;
  int line_, k_, line_step_, k_step_, line_count_;
  Element fetched_[kCount];
};

template <class V, int kSide>
class ThreadTile {
 public:
  using TheSlab = Slab<V, kSide>;

  __forceinline__ static int row(int i) {
    return TheSlab::line(threadIdx.x / cuda::kThreadSide, i);
  }
  __forceinline__ static int column(int j) {
    return TheSlab::line(threadIdx.x % cuda::kThreadSide, j);
  }

  __forceinline__ V& total(int i, int j) { return totals_[i * kSide + j]; }
  __forceinline__ Chain<V>& chain(int i, int j) { return chains_[i * kSide + j]; }

  __forceinline__ void extend_chains(const TheSlab& a, const TheSlab& b) {
    JAX_OPS_UNROLL
    for (int k = 0; k < TheSlab::kDepth; ++k) {
      V left[kSide], right[kSide];
      JAX_OPS_UNROLL
      for (int i = 0; i < kSide; ++i) {
        left[i] = a.at[k][row(i)];
        right[i] = b.at[k][column(i)];
      }
      JAX_OPS_UNROLL
      for (int i = 0; i < kCount; ++i) chains_[i].extend(left[i / kSide], right[i % kSide]);
    }
  }

  __forceinline__ void end_chains() {
    JAX_OPS_UNROLL
    for (int i = 0; i < kCount; ++i) {
      totals_[i] = Chain<V>::added(totals_[i], chains_[i].value());
      chains_[i] = {};
    }
  }

 private:
  static constexpr int kCount = kSide * kSide;

  Chain<V> chains_[kCount] = {};
  V totals_[kCount] = {};
};

// The block's tile of the result, as one of its threads sees it.
template <class Types, int kSide>
class BlockTile {
 public:
  using V = typename Types::V;

  __forceinline__ explicit BlockTile(const cuda::ProductArguments& arguments) : call_(arguments) {
    int64_t index = blockIdx.x;
    left_ = peel(index, (call_.columns.extent + kLines - 1) / kLines) * kLines;
    top_ = peel(index, (call_.rows.extent + kLines - 1) / kLines) * kLines;
    corner_ = locate_matrix(call_, index).moved(call_.rows, top_).moved(call_.columns, left_);
  }

  // Takes in `depth` terms from `first` on, and ends the chains after each kChainLength of them.
  __forceinline__ void take_terms(int64_t first, int64_t depth) {
    // Threads fill one pair while others still read the other, so one barrier a step is enough.
    __shared__ TheSlab a_slabs[2], b_slabs[2];
    const Place start = corner_.moved(call_.inner, first);
    SlabLoader<Types, kA, kSide> a(call_, start, call_.rows, top_);
    SlabLoader<Types, kB, kSide> b(call_, start, call_.columns, left_);
    a.fetch(depth);
    b.fetch(depth);
    JAX_OPS_KEEP_LOOP
    for (int64_t done = kDepth, pair = 0; done < depth + kDepth; done += kDepth, pair ^= 1) {
      a.deliver(a_slabs[pair]);
      b.deliver(b_slabs[pair]);
      __syncthreads();
      a.fetch(depth - done);
      b.fetch(depth - done);
      own_.extend_chains(a_slabs[pair], b_slabs[pair]);
      if (done % kChainLength == 0 && done <= depth) end_chains();
    }
  }

  __forceinline__ void end_chains() { own_.end_chains(); }

  // Calls visit(place, total, chain) for each of this thread's results.
  template <class Visit>
  __forceinline__ void for_each_result(Visit visit) {
    JAX_OPS_UNROLL
    for (int i = 0; i < kSide; ++i) {
      JAX_OPS_UNROLL
      for (int j = 0; j < kSide; ++j) {
        const int row = own_.row(i), column = own_.column(j);
        if (top_ + row < call_.rows.extent && left_ + column < call_.columns.extent) {
          visit(corner_.moved(call_.rows, row).moved(call_.columns, column), own_.total(i, j),
                own_.chain(i, j));
        }
      }
    }
  }

 private:
  using TheSlab = Slab<V, kSide>;
  static constexpr int kLines = TheSlab::kLines, kDepth = TheSlab::kDepth;

  const cuda::ProductArguments& call_;
  int64_t left_, top_;
  Place corner_;
  ThreadTile<V, kSide> own_;
};

template <class Types, int kSide>
__forceinline__ void multiply_tiled(const cuda::ProductArguments& arguments) {
  using V = typename Types::V;
  BlockTile<Types, kSide> tile(arguments);
  tile.take_terms(0, arguments.inner.extent);
  tile.end_chains();  // If they are empty, this adds +0, which changes no total.
  tile.for_each_result([&](const Place& place, V total, const Chain<V>&) {
    Types::finish(arguments, place, total);
  });
}

}  // namespace jax_ops::JAX_OPS_ISA
