// How a math header declares an op, and how its dtypes are read off its overloads.
#pragma once

#include "core/op_kind.h"
#include "lanes/memory.h"
#include "math/common/stages.h"

// Makes the overloads of `function` the op with this code. Exported programs hold the code, so it
// never changes and is never reused; a clash does not compile. An overload of `function_stages`,
// which gives Stages, may stand beside one of `function` or in its place. One of
// `function_of_subnormal` is a shortcut for the CPU, and must give the same bits as `function`.
// `function_quick` is an estimate for AVX-512 to try first (math/quick/rounding.h).
#define JAX_OPS_OP(code, function, arity, kind)                                         \
  template <>                                                                           \
  struct Op<code> {                                                                     \
    static_assert(code < kOpCodeLimit && arity <= kMaxArity);                           \
    static constexpr const char* kName = #function;                                     \
    static constexpr const char* kHeader = last_three_names(__FILE__);                  \
    static constexpr int kArity = arity;                                                \
    static constexpr OpKind kKind = OpKind::kind;                                       \
    template <class... Lanes>                                                           \
    static auto stages(Lanes... operands) -> decltype(function##_stages(operands...)) { \
      return function##_stages(operands...);                                            \
    }                                                                                   \
    template <class... Lanes>                                                           \
      requires IsStaged<Op<code>, Lanes...>                                             \
    static auto apply(Lanes... operands) {                                              \
      return stages(operands...)(operands...);                                          \
    }                                                                                   \
    template <class... Lanes>                                                           \
      requires(!IsStaged<Op<code>, Lanes...>)                                           \
    static auto apply(Lanes... operands) -> decltype(function(operands...)) {           \
      return function(operands...);                                                     \
    }                                                                                   \
    template <class... Lanes>                                                           \
    static auto quick(Lanes... operands) -> decltype(function##_quick(operands...)) {   \
      return function##_quick(operands...);                                             \
    }                                                                                   \
    template <class V>                                                                  \
    static auto of_subnormal(V x) -> decltype(function##_of_subnormal(x)) {             \
      return function##_of_subnormal(x);                                                \
    }                                                                                   \
  }

namespace jax_ops::JAX_OPS_ISA {

// "math/<family>/<op>.h", however the compiler, or a cache in front of it, spelled the path.
template <int kSize>
constexpr const char* last_three_names(const char (&path)[kSize]) {
  for (int i = kSize - 1, slashes = 0; i >= 0; --i) {
    if (path[i] == '/' && ++slashes == 3) return path + i + 1;
  }
  return path;
}

template <class TheOp, class... Lanes>
concept IsStaged = requires(Lanes... operands) { TheOp::stages(operands...); };

template <int kCode>
struct Op {
  static constexpr int kArity = 0;  // No op has this code.
};

template <class TheOp, int N, class... Lanes>
constexpr DType result_of() {
  if constexpr (requires(Lanes... operands) { TheOp::apply(operands...); }) {
    return dtype_of<decltype(TheOp::apply(Lanes()...)), N>();
  } else {
    return DType::kNone;
  }
}

// The dtype of an op's result, or kNone if it has no overload for kDType.
template <class TheOp, DType kDType, int N = kLanes>
constexpr DType result_dtype() {
  using First = LanesOf<operand_dtype(TheOp::kKind, kDType, 0), N>;
  using V = LanesOf<kDType, N>;
  if constexpr (TheOp::kArity == 1) {
    return result_of<TheOp, N, First>();
  } else if constexpr (TheOp::kArity == 2) {
    return result_of<TheOp, N, First, V>();
  } else {
    return result_of<TheOp, N, First, V, V>();
  }
}

}  // namespace jax_ops::JAX_OPS_ISA
