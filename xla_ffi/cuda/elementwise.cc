#include "cuda/elementwise.h"

#include "cuda/source.h"
#include "cuda/variant.h"

namespace jax_ops::cuda {

Plan plan_elementwise(const EncodedCall& encoded) {
  ElementwiseCall call = decode_elementwise(encoded);
  if (call.loop.size == 0) return plan_empty_call();
  const Variant variant = choose_variant(call, choose_width(call));

  Plan plan;
  plan.launches.emplace_back(ceil_div(call.loop.size, kBlockThreads * variant.width),
                             pack_arguments(call, variant));
  plan.kernel.key = "elementwise " + program_key(call.program, variant);
  plan.kernel.write_source = [program = std::move(call.program), variant] {
    return write_source(program, variant);
  };
  return plan;
}

}  // namespace jax_ops::cuda
