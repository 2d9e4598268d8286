// XLA runs handlers and pool threads with subnormals flushed to zero.
#pragma once

#include <cfenv>

namespace jax_ops {

// Gives this thread IEEE 754's defaults while it lives.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

}  // namespace jax_ops
