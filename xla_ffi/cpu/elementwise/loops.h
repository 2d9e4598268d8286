// The loops that turn an op's math into a Kernel.
#pragma once

#include "cpu/elementwise/pipeline.h"
#include "cpu/runtime/kernel.h"
#include "math/common/mantissa.h"
#include "math/common/op.h"

#ifdef JAX_OPS_USE_AVX512
#include "cpu/elementwise/quick_loop.h"
#endif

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
  constexpr size_t kSizes[] = {N * size_of(kTypes[kOperand])...};
  constexpr size_t kResultSize = N * size_of(result_dtype<TheOp, kDType, N>());
  const char* const from[] = {static_cast<const char*>(operands[kOperand])...};
  const size_t vectors = (count + N - 1) / N;
  const auto at = [&](size_t i, auto f) {
    f(load<LanesOf<kTypes[kOperand], N>>(from[kOperand] + i * kSizes[kOperand])...);
  };
  const auto keep = [&](size_t i, auto y) {
    store(static_cast<char*>(result) + i * kResultSize, y);
  };

  if constexpr (kLanes > 1 && IsStaged<TheOp, LanesOf<kTypes[kOperand], N>...>) {
    using TheStages = decltype(TheOp::stages(LanesOf<kTypes[kOperand], N>()...));
    pipeline<TheStages, LanesOf<kTypes[kOperand], N>...>(vectors, at, keep);
  } else {
    for (size_t i = 0; i < vectors; ++i) at(i, [&](auto... x) { keep(i, TheOp::apply(x...)); });
  }
}

// `vector_loop`, behind the op's quick estimate if it has one.
template <class TheOp, DType kDType, int... kOperand>
constexpr cpu::Kernel quickest_loop() {
  constexpr cpu::Kernel kFull = vector_loop<TheOp, kDType, kOperand...>;
#ifdef JAX_OPS_USE_AVX512
  if constexpr (kDType == DType::kFloat32 && requires { TheOp::quick(F32(kOperand)...); }) {
    return quick_loop<TheOp, kFull, kOperand...>;
  }
#endif
  return kFull;
}

template <FloatVector V>
typename V::Truth is_subnormal(V x) {
  return (abs(x) < FormatOf<V>::kLeastNormal) & (x != 0.0);
}

// Runs `kernel` with a harmless number in place of each subnormal, which takes `shortcut` instead.
template <FloatVector V>
JAX_OPS_RARE void around_subnormals(cpu::Kernel kernel, V (*shortcut)(V), const void* operand,
                                    void* result, size_t count) {
  using T = typename V::Element;
  constexpr size_t kPiece = 4 * cpu::kPadding;
  alignas(64) T piece[kPiece];
  const void* const operands[] = {piece};
  for (size_t begin = 0; begin < count; begin += kPiece) {
    const T* from = static_cast<const T*>(operand) + begin;
    const size_t length = count - begin < kPiece ? count - begin : kPiece;
    for (size_t i = 0; i < length; i += kLanes) {
      const V x = load<V>(from + i);
      store(piece + i, select(is_subnormal(x), 0.25, x));
    }
    kernel(operands, piece, length);
    for (size_t i = 0; i < length; i += kLanes) {
      const V x = load<V>(from + i);
      V y = load<V>(piece + i);
      if (const auto subnormal = is_subnormal(x); any(subnormal)) {
        y = select(subnormal, shortcut(x), y);
      }
      store(static_cast<T*>(result) + begin + i, y);
    }
  }
}

// Intel CPUs take over a hundred cycles for each product with a subnormal. Testing every vector
// would slow all inputs, so the first stands for its block: the more subnormals, the surer a find.
template <class TheOp, DType kDType>
void subnormal_aware_loop(const void* const* operands, void* result, size_t count) {
  using V = LanesOf<kDType, kLanes>;
  constexpr cpu::Kernel kOrdinary = quickest_loop<TheOp, kDType, 0>();
  if (count > 0 && any(is_subnormal(load<V>(operands[0])))) [[unlikely]] {
    around_subnormals<V>(kOrdinary, TheOp::of_subnormal, operands[0], result, count);
  } else {
    kOrdinary(operands, result, count);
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

// Returns null where the op has no such overload, or where the baseline's kernel serves every CPU.
template <class TheOp, DType kDType>
constexpr cpu::Kernel make_kernel() {
  constexpr DType kResult = result_dtype<TheOp, kDType>();
  if constexpr (kResult == DType::kNone) {
    return nullptr;
  } else if constexpr (TheOp::kKind == OpKind::kCostly && TheOp::kArity == 1 && is_narrow(kDType)) {
    if constexpr (kLanes == 1) return table_loop<TheOp, kDType>;
    return nullptr;
  } else if constexpr (kLanes > 1 &&
                       requires(LanesOf<kDType, kLanes> x) { TheOp::of_subnormal(x); }) {
    return subnormal_aware_loop<TheOp, kDType>;
  } else if constexpr (TheOp::kArity == 1) {
    return quickest_loop<TheOp, kDType, 0>();
  } else if constexpr (TheOp::kArity == 2) {
    return quickest_loop<TheOp, kDType, 0, 1>();
  } else {
    return vector_loop<TheOp, kDType, 0, 1, 2>;
  }
}

}  // namespace jax_ops::JAX_OPS_ISA
