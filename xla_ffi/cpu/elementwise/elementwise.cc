#include "cpu/elementwise/elementwise.h"

#include "cpu/elementwise/interpreter.h"

namespace jax_ops::cpu {
namespace {

// These are in the units of Interpreter::element_cost. Waking a thread takes some microseconds, so
// less work than kThreadedCost stays on the caller. A chunk is short enough that threads finish
// close together.
constexpr int64_t kThreadedCost = 1 << 20;
constexpr int64_t kChunkCost = 1 << 19;

class ElementwisePlan final : public Plan {
 public:
  explicit ElementwisePlan(const ElementwiseCall& call)
      : interpreter_(call, Interpreter::Use::kPieces),
        cost_(double(call.loop.size) * interpreter_.element_cost()),
        pieces_(interpreter_.piece_count()) {}

  void run(const ThreadPool& pool) override {
    if (cost_ < kThreadedCost) return interpreter_.run(0, pieces_);
    const int64_t chunk = std::max<int64_t>(pieces_ * (kChunkCost / cost_), 1);
    pool.for_each_chunk(ceil_div(pieces_, chunk), [&](int64_t index) {
      interpreter_.run(index * chunk, std::min(pieces_, (index + 1) * chunk));
    });
  }

 private:
  const Interpreter interpreter_;
  const double cost_;
  const int64_t pieces_;
};

}  // namespace

std::unique_ptr<Plan> plan_elementwise(const ElementwiseCall& call, int64_t) {
  if (call.loop.size == 0) return std::make_unique<EmptyPlan>();
  return std::make_unique<ElementwisePlan>(call);
}

}  // namespace jax_ops::cpu
