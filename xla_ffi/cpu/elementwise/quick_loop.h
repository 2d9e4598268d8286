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

inline constexpr size_t kQuickBlock = 8192;

// For each vector of a block, the lanes that are sure.
struct SureLanes {
  static constexpr int kGroup = 64;
  static constexpr uint16_t kAll = native::kAll16;

  uint16_t of[kQuickBlock / kLanes];

  // A bit for each vector of a group that has a lane in doubt.
  uint64_t doubts(int first, int end) const {
    uint64_t bits = 0;
    for (int i = 0; i < kGroup && first + i < end; i += kLanes) {
      const U32 masks = convert<uint32_t>(load<Vec<uint16_t, kLanes>>(of + first + i));
      bits |= uint64_t((masks != kAll).set) << i;
    }
    return end - first < kGroup ? bits & ((uint64_t{1} << (end - first)) - 1) : bits;
  }
};

// Runs `full` on the other lanes, a queue at a time. Nothing is stored in those yet, so they keep
// their operands even if the kernel works in place.
template <int kArity>
[[gnu::noinline]] void settle_lanes(cpu::Kernel full, const void* const* operands, float* result,
                                    const SureLanes& sure, int vectors) {
  constexpr int kQueue = 256;
  alignas(64) float queues[kArity][kQueue + cpu::kPadding];
  uint16_t elements[kQueue + kLanes];
  int length = 0;
  const auto flush = [&] {
    for (float* queue : queues) store(queue + length, F32(0.5));  // Fills the last vector.
    const void* const queued[] = {queues[0], queues[kArity - 1]};
    full(queued, queues[0], length);
    for (int i = 0; i < length; ++i) result[elements[i]] = queues[0][i];
    length = 0;
  };
  for (int first = 0; first < vectors; first += sure.kGroup) {
    for (uint64_t doubts = sure.doubts(first, vectors); doubts; doubts &= doubts - 1) {
      const int vector = first + __builtin_ctzll(doubts);
      for (unsigned lanes = sure.of[vector] ^ sure.kAll; lanes; lanes &= lanes - 1) {
        const int element = vector * kLanes + __builtin_ctz(lanes);
        for (int i = 0; i < kArity; ++i) {
          queues[i][length] = static_cast<const float*>(operands[i])[element];
        }
        elements[length++] = element;
      }
      if (length >= kQueue) flush();
    }
  }
  if (length > 0) flush();
}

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

  // Each mask has its own place. If a store's address hung on a result, later loads could wait for
  // it.
  SureLanes sure;
  const size_t vectors = (count + kLanes - 1) / kLanes;
  pipeline<Estimate, Nth<kOperand, F32, F32>...>(
      vectors, [&](size_t i, auto f) { f(load<F32>(from[kOperand] + i * kLanes)...); },
      [&](size_t i, Quick y) {
        store_where(y.sure, result + i * kLanes, y.value);
        sure.of[i] = y.sure.set;
      });
  settle_lanes<sizeof...(kOperand)>(full, operands, result, sure, vectors);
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
