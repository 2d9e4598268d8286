#include "cuda/runtime/functions.h"

#include <stdexcept>

#include "cuda/runtime/cubins.h"
#include "cuda/runtime/once_map.h"

namespace jax_ops::cuda {
namespace {

// These are never destroyed, since XLA's threads may still be launching as the process exits.
OnceMap<Module>& modules = *new OnceMap<Module>;
OnceMap<Function>& functions = *new OnceMap<Function>;

std::string in_context(const StreamScope& scope, std::string key) {
  add_to_key(key, scope.context_id());
  return key;
}

}  // namespace

void load_function(const StreamScope& scope, const Kernel& kernel) {
  functions.get(in_context(scope, kernel.key), [&] {
    const Cubin& cubin = find_cubin(kernel, scope.target());
    const Module module =
        modules.get(in_context(scope, cubin.id), [&] { return scope.load(cubin.image); });
    return scope.find(module, kernel.write_source().name);
  });
}

Function loaded_function(const StreamScope& scope, const Kernel& kernel) {
  return functions.get(in_context(scope, kernel.key), [&]() -> Function {
    throw std::runtime_error("XLA executed " + kernel.write_source().name +
                             " on a device where it had not initialized that call. Report this as "
                             "a bug in jax_ops, with the version of jaxlib.");
  });
}

}  // namespace jax_ops::cuda
