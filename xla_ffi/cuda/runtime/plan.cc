#include "cuda/runtime/plan.h"

#include "calls/reader.h"

namespace jax_ops::cuda {

Launch::Launch(int64_t block_count, std::vector<uint64_t> words)
    : blocks(static_cast<unsigned>(block_count)), arguments(std::move(words)) {
  if (block_count > INT32_MAX) refuse(block_count, " blocks are too many for one CUDA grid");
}

Plan plan_empty_call() {
  const auto write_source = [] {
    return Source{"jax_ops_empty",
                  "#include \"cuda/device/loops.h\"\n"
                  "namespace jax_ops::JAX_OPS_ISA {\n"
                  "extern \"C\" __global__ void jax_ops_empty(int64_t) {}\n}\n"};
  };
  return {{"empty", write_source}, {Launch(1, {0})}};
}

}  // namespace jax_ops::cuda
