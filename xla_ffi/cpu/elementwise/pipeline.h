// The software-pipelined loop of a function that has stages.
#pragma once

#include <stddef.h>

#include "math/common/stages.h"

namespace jax_ops::JAX_OPS_ISA {

// A long function is split into stages (math/common/stages.h), and its loop is software-pipelined.
// With three stages, turn 5 runs stage 0 on vector 5, stage 1 on vector 4 and stage 2 on vector 3.
// The three do not depend on each other, so the CPU overlaps them.
//
// Latches hold what each of stages 0 to kStage gave in the previous turn.
template <class TheStages, int kStage, class... Lanes>
struct Latches : Latches<TheStages, kStage - 1, Lanes...> {
  decltype(TheStages::template run_through<kStage>(Lanes()...)) state;
};
template <class TheStages, class... Lanes>
struct Latches<TheStages, -1, Lanes...> {};

// One turn of stages 0 to kStage, each a vector behind the one before. `at(i, f)` calls f with the
// operands of vector i; `keep(i, result)` takes what stage kStage gives.
template <int kStage, class TheStages, class... Lanes>
void advance(Latches<TheStages, kStage - 1, Lanes...>& latches, size_t turn, auto at, auto keep) {
  const size_t i = turn - kStage;
  if constexpr (kStage == 0) {
    at(i, [&](Lanes... x) { keep(i, TheStages::template run_through<0>(x...)); });
  } else {
    auto state = latches.state;
    advance<kStage - 1, TheStages, Lanes...>(latches, turn, at,
                                             [&](size_t, auto next) { latches.state = next; });
    at(i, [&](Lanes... x) { keep(i, TheStages::template resume<kStage>(state, x...)); });
  }
}

// Stages are idle only in the first and last turns, so the turns between need no tests.
template <class TheStages, class... Lanes>
void pipeline(size_t vectors, auto at, auto keep) {
  constexpr int kLast = TheStages::kCount - 1;
  static_assert(kLast > 0);
  Latches<TheStages, kLast - 1, Lanes...> latches{};
  const auto at_if_any = [&](size_t i, auto f) {
    if (i < vectors) at(i, f);
  };
  for (size_t turn = 0; turn < vectors + kLast; ++turn) {
    if (turn == kLast) {
      for (; turn < vectors; ++turn) advance<kLast, TheStages, Lanes...>(latches, turn, at, keep);
    }
    advance<kLast, TheStages, Lanes...>(latches, turn, at_if_any, keep);
  }
}

}  // namespace jax_ops::JAX_OPS_ISA
