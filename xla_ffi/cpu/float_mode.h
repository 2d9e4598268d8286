// The floating-point mode that every kernel needs.
#pragma once

#include <cfenv>

namespace jax_ops::cpu {

// XLA runs handlers and pool threads with subnormals flushed to zero.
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

}  // namespace jax_ops::cpu
