// A function as a few stages. Its chain of dependent instructions is far longer than a CPU can look
// ahead, so the CPU's loop runs each stage on a different vector (software pipelining). That
// changes no result.
#pragma once

#include "lanes/narrow.h"

namespace jax_ops::JAX_OPS_ISA {

// Made of lambdas that capture nothing. The first takes the operands. Each later one takes the
// result of the one before, and then the operands again if it needs them.
template <class... Lambda>
struct Stages {
  static constexpr int kCount = sizeof...(Lambda);

  explicit Stages(Lambda...) {}

  template <int kStage, class State, class... Operands>
  static auto resume(State state, Operands... operands) {
    const Nth<kStage, Lambda...> stage{};
    if constexpr (requires { stage(state); }) {
      return stage(state);
    } else {
      return stage(state, operands...);
    }
  }

  template <int kStage, class... Operands>
  static auto run_through(Operands... operands) {
    if constexpr (kStage == 0) {
      return Nth<0, Lambda...>{}(operands...);
    } else {
      return resume<kStage>(run_through<kStage - 1>(operands...), operands...);
    }
  }

  template <class... Operands>
  auto operator()(Operands... operands) const {
    return run_through<kCount - 1>(operands...);
  }

  template <class... Later>
  auto then(Later... later) const {
    return Stages<Lambda..., Later...>(Lambda{}..., later...);
  }
};

// The commonest first stage. Conversions are slow enough to deserve one.
inline auto widened() {
  return Stages([](F32 x) { return to_f64(x); });
}

}  // namespace jax_ops::JAX_OPS_ISA
