// An elementwise call on a thread pool.
#pragma once

#include "cpu/elementwise/interpreter.h"
#include "cpu/runtime/parallel.h"

namespace jax_ops::cpu {

// In the units of Interpreter::element_cost. Waking a thread takes some microseconds, so less work
// than kThreadedCost stays on the caller; a chunk is short enough that threads finish close
// together.
inline constexpr int64_t kThreadedCost = 1 << 20;
inline constexpr int64_t kChunkCost = 1 << 19;

template <class Pool>
void run_elementwise(const Call& call, Pool& pool) {
  const Interpreter interpreter(call, Interpreter::Use::kPieces);
  const double cost = double(call.loop.size) * interpreter.element_cost();
  const int64_t pieces = interpreter.piece_count();
  if (cost < kThreadedCost) return interpreter.run(0, pieces);

  const int64_t chunk = std::max<int64_t>(pieces * (kChunkCost / cost), 1);
  for_each_chunk(pool, (pieces + chunk - 1) / chunk, [&](int64_t index) {
    interpreter.run(index * chunk, std::min(pieces, (index + 1) * chunk));
  });
}

}  // namespace jax_ops::cpu
