// The loops that turn an op's math into a Kernel.
#pragma once

#include "cpu/kernel.h"
#include "math/common/op.h"

namespace jax_ops::JAX_OPS_ISA {

// Small integers fill a register; a cast keeps kLanes, since its result may be a float.
template <class TheOp, DType kDType>
constexpr int lane_count() {
  const bool small = size_of(kDType) < 4 && !is_narrow(kDType);
  return small && kLanes > 1 && TheOp::kKind != OpKind::kCast ? kLanes * 4 / size_of(kDType)
                                                              : kLanes;
}

template <class TheOp, DType kDType, int... kOperand>
[[gnu::flatten]] void vector_loop(const void* const* operands, void* result, size_t count) {
  constexpr int N = lane_count<TheOp, kDType>();
  static_assert(cpu::kPadding % N == 0);
  constexpr DType kTypes[] = {operand_dtype(TheOp::kKind, kDType, kOperand)...};
  constexpr size_t kSizes[] = {size_of(kTypes[kOperand])...};
  constexpr size_t kResultSize = size_of(result_dtype<TheOp, kDType, N>());
  const char* const from[] = {static_cast<const char*>(operands[kOperand])...};
  for (size_t i = 0; i < count; i += N) {
    store(
        static_cast<char*>(result) + i * kResultSize,
        TheOp::apply(load<LanesOf<kTypes[kOperand], N>>(from[kOperand] + i * kSizes[kOperand])...));
  }
}

// A function of an 8- or 16-bit float is a table of all its results, filled on first use.
template <class TheOp, DType kDType>
void table_loop(const void* const* operands, void* result, size_t count) {
  using Bits = UnsignedOfSize<size_of(kDType)>;
  constexpr size_t kSize = size_t{1} << 8 * sizeof(Bits);
  static Bits table[kSize];
  [[maybe_unused]] static const bool filled = [] {
    for (size_t i = 0; i < kSize; ++i) table[i] = TheOp::apply(LanesOf<kDType>{i}).bits.reg;
    return true;
  }();
  const Bits* from = static_cast<const Bits*>(operands[0]);
  Bits* to = static_cast<Bits*>(result);
  for (size_t i = 0; i < count; i += 8) {
    JAX_OPS_UNROLL
    for (size_t lane = 0; lane < 8; ++lane) to[i + lane] = table[from[i + lane]];
  }
}

// Null where the op has no such overload, or where the baseline's kernel serves every CPU.
template <class TheOp, DType kDType>
constexpr cpu::Kernel make_kernel() {
  constexpr DType kResult = result_dtype<TheOp, kDType>();
  if constexpr (kResult == DType::kNone) {
    return nullptr;
  } else if constexpr (TheOp::kKind == OpKind::kCostly && TheOp::kArity == 1 && is_narrow(kDType)) {
    if constexpr (kLanes == 1) return table_loop<TheOp, kDType>;
    return nullptr;
  } else if constexpr (TheOp::kArity == 1) {
    return vector_loop<TheOp, kDType, 0>;
  } else if constexpr (TheOp::kArity == 2) {
    return vector_loop<TheOp, kDType, 0, 1>;
  } else {
    return vector_loop<TheOp, kDType, 0, 1, 2>;
  }
}

}  // namespace jax_ops::JAX_OPS_ISA
