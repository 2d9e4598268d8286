// The floating-point mode that every kernel needs.
#pragma once

#include <cfenv>
#include <cstdint>

namespace jax_ops::cpu {

// XLA runs handlers and pool threads with subnormals flushed to zero.
class DefaultFloatMode {
 public:
  DefaultFloatMode(const DefaultFloatMode&) = delete;

#ifdef __aarch64__
  // Not through <cfenv>: glibc keeps the bits that it does not know, and two of those flush inputs
  // or change the format of float16.
  DefaultFloatMode() {
    asm volatile("mrs %0, fpcr" : "=r"(saved_));
    if (saved_ != 0) write(0);
  }
  ~DefaultFloatMode() {
    if (saved_ != 0) write(saved_);
  }

 private:
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }

  uint64_t saved_;
#else
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
#endif
};

}  // namespace jax_ops::cpu
