#include "cuda/functions.h"

#include "cuda/disk_cache.h"
#include "cuda/once_map.h"

// The maps are never destroyed, since XLA's threads may still be launching as the process exits.

namespace jax_ops::cuda {
namespace {

// Devices of one architecture share a compilation.
const std::string& find_cubin(const Source& source, Target target) {
  static auto& cubins = *new OnceMap<std::string>;
  const Compiler compiler(target);
  const std::string key = compiler.fingerprint() + "\n" + source.text;
  return cubins.get(key, [&] {
    if (std::optional<std::string> cached = read_cached(key)) return *cached;
    std::string cubin = compiler.compile(source.text).cubin;
    write_cached(key, cubin);
    return cubin;
  });
}

}  // namespace

Function load_function(const StreamScope& scope, const Source& source) {
  return scope.load(find_cubin(source, scope.target()), source.name);
}

Function find_function(const StreamScope& scope, const Source& source) {
  static auto& functions = *new OnceMap<Function>;
  return functions.get(std::to_string(scope.context_id()) + " " + source.name,
                       [&] { return load_function(scope, source); });
}

}  // namespace jax_ops::cuda
