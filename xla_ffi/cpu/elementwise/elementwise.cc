#include "cpu/elementwise/elementwise.h"

#include "cpu/elementwise/interpreter.h"

namespace jax_ops::cpu {
namespace {

// These are in the units of Interpreter::element_cost. Waking a thread takes some microseconds, so
// less work than kThreadedCost stays on the caller. A chunk is short enough that threads finish
// close together.
constexpr int64_t kThreadedCost = 1 << 20;
constexpr int64_t kChunkCost = 1 << 19;

}  // namespace

void run_elementwise(const ElementwiseCall& call, const ThreadPool& pool) {
  if (call.loop.size == 0) return;
  const Interpreter interpreter(call, Interpreter::Use::kPieces);
  const double cost = double(call.loop.size) * interpreter.element_cost();
  const int64_t pieces = interpreter.piece_count();
  if (cost < kThreadedCost) return interpreter.run(0, pieces);

  const int64_t chunk = std::max<int64_t>(pieces * (kChunkCost / cost), 1);
  pool.for_each_chunk(ceil_div(pieces, chunk), [&](int64_t index) {
    interpreter.run(index * chunk, std::min(pieces, (index + 1) * chunk));
  });
}

}  // namespace jax_ops::cpu
