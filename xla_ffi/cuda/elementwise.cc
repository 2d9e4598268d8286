#include "cuda/elementwise.h"

#include "cuda/source.h"
#include "cuda/variant.h"

namespace jax_ops::cuda {

Plan plan_elementwise(std::span<const int64_t> words, std::span<const Array> inputs,
                      std::span<const Array> outputs) {
  Call call = decode_call(words, {inputs.begin(), inputs.end()}, {outputs.begin(), outputs.end()});
  if (call.loop.size == 0) return plan_empty_call();
  const Variant variant = choose_variant(call, choose_width(call));

  Plan plan;
  plan.launches.emplace_back((call.loop.size - 1) / (kBlockThreads * variant.width) + 1,
                             pack_arguments(call, variant));
  plan.kernel.key = "elementwise " + program_key(call.program, variant);
  plan.kernel.write_source = [program = std::move(call.program), variant] {
    return write_source(program, variant);
  };
  return plan;
}

}  // namespace jax_ops::cuda
