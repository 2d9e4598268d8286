// Memory that a thread keeps from call to call, so that a short call allocates none.
#pragma once

#include <memory>

namespace jax_ops::cpu {

// Returns the calling thread's own instance of the type, which is made on first use.
template <class Scratch>
Scratch& thread_scratch() {
  // Each use of a thread-local with a constructor costs two look-ups, and a plain pointer only one.
  static thread_local Scratch* scratch = nullptr;
  if (!scratch) [[unlikely]] {
    static thread_local const auto owner = std::make_unique<Scratch>();
    scratch = owner.get();
  }
  return *scratch;
}

}  // namespace jax_ops::cpu
