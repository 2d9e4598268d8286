#include "targets.h"

#include "ffi/cpu_handler.h"
#include "ffi/targets.h"

namespace jax_ops::testing {
namespace {

#define JAX_OPS_TARGET(name, decode, run, plan) \
  {name, cpu::handler<decode, run>,             \
   [](const EncodedCall& call) { return decode(call).step_count(); }},
const Target kTargets[] = {JAX_OPS_EACH_TARGET(JAX_OPS_TARGET)};
#undef JAX_OPS_TARGET

}  // namespace

std::span<const Target> all_targets() { return kTargets; }

const Target& find_target(const std::string& name) {
  for (const Target& target : kTargets) {
    if (name == target.name) return target;
  }
  throw std::runtime_error("there is no target named " + name);
}

}  // namespace jax_ops::testing
