#include "cpu/compiled/code.h"

#include <mutex>
#include <unordered_map>

#include "cpu/memory/pages.h"

namespace jax_ops::cpu {
namespace {

struct Registry {
  std::mutex mutex;
  std::unordered_map<std::string, std::shared_ptr<const Code>> by_name;
};

// It is never destroyed, since XLA's threads may outlive `main`.
Registry& registry() {
  static Registry* const instance = new Registry;
  return *instance;
}

}  // namespace

void Code::run(std::span<const Array> inputs, std::span<const Array> outputs,
               Context& context) const {
  if (inputs.size() != input_count || inputs.size() + outputs.size() != bytes.size()) {
    refuse("compiled code was called with the wrong number of arrays");
  }
  // Code never runs other code, so one list serves all of a thread's calls.
  static thread_local std::vector<std::byte*> addresses;
  addresses.clear();
  for (const std::span<const Array> arrays : {inputs, outputs}) {
    for (const Array& array : arrays) {
      if (element_count(array.shape) * size_of(array.dtype) != bytes[addresses.size()]) {
        refuse("array ", addresses.size(), " of compiled code has the wrong size");
      }
      addresses.push_back(array.data);
    }
  }
  for (const Array& output : outputs) prefer_huge_pages(output);
  {
    const DefaultFloatMode keep_subnormals;
    entry(&context, addresses.data());
  }
  if (context.failure) std::rethrow_exception(context.failure);
}

void add_code(const std::string& name, Code code) {
  const std::lock_guard lock(registry().mutex);
  registry().by_name[name] = std::make_shared<const Code>(std::move(code));
}

std::shared_ptr<const Code> find_code(const std::string& name) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().by_name.find(name);
  if (found == registry().by_name.end()) {
    refuse("this program was lowered by another process, whose compiled code it does not hold. ",
           "Pass it on with jax.export, or lower it with JAX_OPS_COMPILE=0");
  }
  return found->second;
}

bool remove_code_if_unused(const std::string& name) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().by_name.find(name);
  if (found == registry().by_name.end()) return true;
  if (found->second.use_count() > 1) return false;
  registry().by_name.erase(found);
  return true;
}

}  // namespace jax_ops::cpu
