// The CPU side of the table in xla_ffi/ffi/targets.h.
#pragma once

#include <span>
#include <stdexcept>
#include <string>

#include "calls/encoded_call.h"
#include "xla/ffi/api/c_api.h"

namespace jax_ops::testing {

struct Target {
  const char* name;
  XLA_FFI_Handler* handler;
  // Decodes a call without touching its data, and says roughly how many steps running it takes.
  double (*steps)(const EncodedCall& call);
};

std::span<const Target> all_targets();
const Target& find_target(const std::string& name);

}  // namespace jax_ops::testing
