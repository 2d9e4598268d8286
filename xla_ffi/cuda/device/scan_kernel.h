// Device code: cumulative sums, in the order that docs/reductions.md gives. A thread takes one
// group of one line, and needs no other thread of its launch.
#pragma once

#include "core/reduce_op.h"
#include "cuda/device/terms.h"

namespace jax_ops::JAX_OPS_ISA {

template <class Io>
class ScanThread {
 public:
  __forceinline__ ScanThread(const cuda::ScanArguments& arguments, int64_t thread)
      : call_(arguments) {
    const int64_t row = quotient(thread, call_.inner.whole);
    inner_ = thread - row * call_.inner.whole.extent;
    outer_ = quotient(row, call_.groups);
    group_ = row - outer_ * call_.groups.extent;
  }

  __forceinline__ void run() const {
    const int level = int(call_.level);
    if (level > 0 && level < call_.levels) return scan_sums(level);

    const int64_t first = group_ * kScanGroup, left = call_.length - first;
    const int64_t start = offset_in(call_.outer, outer_) + offset_in(call_.inner, inner_);
    V x[kScanGroup];
    JAX_OPS_UNROLL
    for (int i = 0; i < kScanGroup; ++i) {
      x[i] = i < left ? Io::read(call_.input, start + (first + i) * call_.stride) : V(0);
    }
    JAX_OPS_UNROLL
    for (int i = 1; i < kScanGroup; ++i) x[i] = x[i - 1] + x[i];
    if (level == 0) return pass_up(1, x[kScanGroup - 1]);

    for (int above = 1; above < call_.levels; ++above) {
      const int64_t position = first >> (kScanBits * above);
      if (position % kScanGroup == 0) continue;
      const V carry = sums_of(above)[index_of(above, position - 1)];
      JAX_OPS_UNROLL
      for (int i = 0; i < kScanGroup; ++i) x[i] = carry + x[i];
    }
    JAX_OPS_UNROLL
    for (int i = 0; i < kScanGroup; ++i) {
      if (i < left) Io::write(call_.output, index_of(0, first + i), x[i]);
    }
  }

 private:
  using V = typename Io::Working;

  // Only whole groups have a sum at the level above.
  __forceinline__ int64_t length_of(int level) const { return call_.length >> (kScanBits * level); }

  __forceinline__ int64_t index_of(int level, int64_t position) const {
    return (outer_ * length_of(level) + position) * call_.inner.whole.extent + inner_;
  }

  __forceinline__ V* sums_of(int level) const {
    int64_t before = 0;
    for (int below = 1; below < level; ++below) before += length_of(below);
    return static_cast<V*>(call_.sums) +
           before * call_.outer.whole.extent * call_.inner.whole.extent;
  }

  __forceinline__ void pass_up(int level, V total) const {
    if (level < call_.levels && group_ < length_of(level)) {
      sums_of(level)[index_of(level, group_)] = total;
    }
  }

  // Replaces a group of sums by their running sums.
  __forceinline__ void scan_sums(int level) const {
    V* const sums = sums_of(level);
    const int64_t first = group_ * kScanGroup, left = length_of(level) - first;
    V running = sums[index_of(level, first)];
    for (int i = 1; i < kScanGroup && i < left; ++i) {
      V& sum = sums[index_of(level, first + i)];
      sum = running = running + sum;
    }
    pass_up(level + 1, running);
  }

  const cuda::ScanArguments& call_;
  int64_t outer_, group_, inner_;
};

template <DType kInput, DType kTerm, DType kWorking, DType kResult>
__forceinline__ void scan(const cuda::ScanArguments& arguments) {
  const int64_t thread = int64_t(blockIdx.x) * cuda::kBlockThreads + threadIdx.x;
  if (thread < arguments.thread_count) {
    ScanThread<TermIo<kInput, kTerm, kWorking, kResult>>(arguments, thread).run();
  }
}

}  // namespace jax_ops::JAX_OPS_ISA
