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
[[gnu::noinline]] void settle_lanes(cpu::Kernel full, const void* const* operands, float* result,
                                    const Doubt* next, const Doubt* end) {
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
        for (int i = 0; i < kArity; ++i)
          queues[i][length] = static_cast<const float*>(operands[i])[element];
        elements[length++] = element;
      } while (lanes &= lanes - 1);
    }
    for (float* queue : queues) store(queue + length, F32(0.5));  // Fills the last vector.
    full(queued, queues[0], length);
    for (int i = 0; i < length; ++i) result[elements[i]] = queues[0][i];
  }
}

inline constexpr size_t kQuickBlock = 8192;

// Computes one block, or gives false if its first vector suggests that it lies outside the
// estimate's range.
template <class TheOp, int... kOperand>
[[gnu::noinline, gnu::flatten]] bool try_quickly(cpu::Kernel full, const void* const* operands,
                                                 float* result, size_t count) {
  using Estimate = decltype(TheOp::quick(Nth<kOperand, F32, F32>()...));
  const float* const from[] = {static_cast<const float*>(operands[kOperand])...};
  const Quick first =
      Estimate::template run_through<Estimate::kCount - 1>(load<F32>(from[kOperand])...);
  if (count_of(~first.sure) > 2) return false;

  Doubt doubts[kQuickBlock / kLanes];
  Doubt* end = doubts;
  pipeline<Estimate, Nth<kOperand, F32, F32>...>(
      (count + kLanes - 1) / kLanes,
      [&](size_t i, auto f) { f(load<F32>(from[kOperand] + i * kLanes)...); },
      [&](size_t i, Quick y) {
        store_where(y.sure, result + i * kLanes, y.value);
        const uint16_t lanes = ~unsigned(y.sure.set);
        *end = {uint16_t(i * kLanes), lanes};
        end += lanes != 0;
      });
  settle_lanes<sizeof...(kOperand)>(full, operands, result, doubts, end);
  return true;
}

template <class TheOp, cpu::Kernel kFull, int... kOperand>
void quick_loop(const void* const* operands, void* result, size_t count) {
  constexpr size_t kLeastWorthwhile = 512;
  if (count < kLeastWorthwhile) return kFull(operands, result, count);
  for (size_t begin = 0; begin < count; begin += kQuickBlock) {
    const size_t length = count - begin < kQuickBlock ? count - begin : kQuickBlock;
    const void* const from[] = {static_cast<const float*>(operands[kOperand]) + begin...};
    float* const to = static_cast<float*>(result) + begin;
    if (!try_quickly<TheOp, kOperand...>(kFull, from, to, length)) kFull(from, to, length);
  }
}

}  // namespace jax_ops::JAX_OPS_ISA
