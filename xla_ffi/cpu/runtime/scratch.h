// Memory that a thread keeps from call to call, so that a short call allocates none.
#pragma once

#include <memory>

namespace jax_ops::cpu {

// Returns the calling thread's own instance of the type, which is made on first use.
template <class Scratch>
Scratch& thread_scratch() {
  static thread_local const auto scratch = std::make_unique<Scratch>();
  return *scratch;
}

}  // namespace jax_ops::cpu
