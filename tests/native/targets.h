// Every kind of call.
#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "calls/array.h"
#include "xla/ffi/api/c_api.h"

namespace jax_ops::testing {

struct Target {
  const char* name;
  XLA_FFI_Handler* handler;
  // Decodes a call without touching its data, and says roughly how many steps running it takes.
  double (*steps)(std::span<const int64_t> words, const std::vector<Array>& inputs,
                  const std::vector<Array>& outputs);
};

std::span<const Target> all_targets();
const Target& find_target(const std::string& name);

}  // namespace jax_ops::testing
