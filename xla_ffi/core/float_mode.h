// The floating-point mode that every kernel needs.
#pragma once

#include <cfenv>
#include <cstdint>

namespace jax_ops {

// XLA runs handlers and pool threads with subnormals flushed to zero.
class DefaultFloatMode {
 public:
  DefaultFloatMode(const DefaultFloatMode&) = delete;

#if defined(__x86_64__)
  // Not through <cfenv>: that also saves the x87 unit, which costs more than a small call.
  DefaultFloatMode() : saved_(__builtin_ia32_stmxcsr()) { write(kNoTraps); }
  ~DefaultFloatMode() { write(saved_); }

 private:
  static constexpr uint32_t kNoTraps = 0x1f80;
  static void write(uint32_t mode) { asm volatile("ldmxcsr %0" : : "m"(mode) : "memory"); }

  uint32_t saved_;
#elif defined(__aarch64__)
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

}  // namespace jax_ops
