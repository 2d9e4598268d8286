#include "cuda/elementwise.h"

#include "cuda/functions.h"
#include "cuda/kernel.h"
#include "cuda/launch.h"
#include "cuda/once_map.h"
#include "cuda/source.h"

// The map is never destroyed, since XLA's threads may still be launching as the process exits.

namespace jax_ops::cuda {
namespace {

// Tells kernels apart as their sources would, but is cheap enough to make on every call.
std::string function_key(uint64_t context_id, const Program& program, const Variant& variant) {
  std::string key;
  const auto add = [&](auto... numbers) {
    (key.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  };
  add(context_id, variant.max_rank, variant.index_bits, variant.width, variant.uniform_inputs);
  add(program.input_count, program.instructions.size());
  for (const DType dtype : program.dtypes) add(dtype);
  for (const Instruction& instruction : program.instructions) {
    add(instruction.code, instruction.operands);
  }
  for (const int value : program.outputs) add(value);
  return key;
}

}  // namespace

void run_elementwise(const Call& call, Stream stream) {
  static auto& functions = *new OnceMap<Function>;
  Launch launch = plan_launch(call);
  const StreamScope scope(stream);
  const Function function = functions.get(
      function_key(scope.context_id(), call.program, launch.variant),
      [&] { return load_function(scope, write_source(call.program, launch.variant)); });
  scope.launch(function, launch.blocks, kBlockThreads, launch.arguments.data());
}

}  // namespace jax_ops::cuda
