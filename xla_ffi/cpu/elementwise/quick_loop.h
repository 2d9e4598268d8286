// The loop of an op that has an estimate in math/quick/.
//
// Such an estimate leaves about one lane in a hundred in doubt, so a branch on each vector would
// often be mispredicted. The loop only notes those lanes. Afterwards it packs their operands into
// whole vectors for the op's full kernel.
#pragma once

#include "cpu/elementwise/pipeline.h"
#include "cpu/runtime/kernel.h"
#include "families/quick.h"

namespace jax_ops::JAX_OPS_ISA {

// The lanes of one vector that are in doubt. Nothing is stored there yet, so they keep their
// operands even if the kernel works in place.
struct Doubt {
  uint16_t first_element, lanes;
};

// Runs `full` on those lanes, a queue at a time.
template <int kArity>
[[gnu::noinline]] void settle_lanes(cpu::Kernel full, const float* const* operands, float* result,
                                    Doubt* next, const Doubt* end) {
  constexpr int kQueue = 256;
  alignas(64) float queues[kArity][kQueue + cpu::kPadding];
  uint16_t elements[kQueue + kLanes];
  const void* const queued[] = {queues[0], queues[kArity - 1]};
  while (next != end) {
    int length = 0;
    for (; next != end && length < kQueue; ++next) {
      unsigned lanes = next->lanes;
      do {
        const int element = next->first_element + __builtin_ctz(lanes);
        for (int i = 0; i < kArity; ++i) queues[i][length] = operands[i][element];
        elements[length++] = element;
      } while (lanes &= lanes - 1);
    }
    for (float* queue : queues) store(queue + length, F32(0.5));  // Fills the last vector.
    full(queued, queues[0], length);
    for (int i = 0; i < length; ++i) result[elements[i]] = queues[0][i];
  }
}

template <class TheOp, cpu::Kernel kFull, int... kOperand>
[[gnu::flatten]] void quick_loop(const void* const* operands, void* result, size_t count) {
  using Estimate = decltype(TheOp::quick(Nth<kOperand, F32, F32>()...));
  constexpr size_t kBlock = 8192, kLeastWorthwhile = 128;
  for (size_t begin = 0; begin < count; begin += kBlock) {
    const size_t length = count - begin < kBlock ? count - begin : kBlock;
    const float* const from[] = {static_cast<const float*>(operands[kOperand]) + begin...};
    float* const to = static_cast<float*>(result) + begin;

    // The first vector stands for its block, which may lie outside the estimate's range.
    const auto mostly_sure = [&] {
      const Quick y =
          Estimate::template run_through<Estimate::kCount - 1>(load<F32>(from[kOperand])...);
      return count_of(~y.sure) <= 2;
    };
    if (length < kLeastWorthwhile || !mostly_sure()) {
      const void* const block[] = {from[kOperand]...};
      kFull(block, to, length);
      continue;
    }

    Doubt unsettled[kBlock / kLanes];
    Doubt* end = unsettled;
    pipeline<Estimate, Nth<kOperand, F32, F32>...>(
        (length + kLanes - 1) / kLanes,
        [&](size_t i, auto f) { f(load<F32>(from[kOperand] + i * kLanes)...); },
        [&](size_t i, Quick y) {
          store_where(y.sure, to + i * kLanes, y.value);
          const uint16_t lanes = ~unsigned(y.sure.set);
          *end = {uint16_t(i * kLanes), lanes};
          end += lanes != 0;
        });
    const float* const block[] = {from[kOperand]...};
    settle_lanes<sizeof...(kOperand)>(kFull, block, to, unsettled, end);
  }
}

}  // namespace jax_ops::JAX_OPS_ISA
