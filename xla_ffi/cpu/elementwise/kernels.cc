// Compiled once for each family of ops (a folder of math/) and each instruction set.
#include <utility>

#include JAX_OPS_FAMILY_HEADER
#include "cpu/elementwise/loops.h"

#define JAX_OPS_STRING_OF(name) #name
#define JAX_OPS_STRING(name) JAX_OPS_STRING_OF(name)

namespace jax_ops::JAX_OPS_ISA {
namespace {

constexpr bool in_this_family(const char* path) {
  for (const char* folder = "math/" JAX_OPS_STRING(JAX_OPS_FAMILY) "/"; *folder; ++folder) {
    if (*path++ != *folder) return false;
  }
  return true;
}

// An op's complex overloads live in math/complex/, apart from its real ones, so that family builds
// the complex kernels of every op whose header it includes.
template <class TheOp>
constexpr bool is_built_here(DType dtype) {
  return in_this_family(is_complex(dtype) ? "math/complex/" : TheOp::kHeader);
}

template <int kCapacity>
struct Entries {
  cpu::KernelEntry entries[kCapacity];
  int size;

  template <int kCode, DType kDType>
  constexpr void add_kernel() {
    if constexpr (is_built_here<Op<kCode>>(kDType)) {
      if constexpr (result_dtype<Op<kCode>, kDType>() != DType::kNone) {
        entries[size++] = {kCode, kDType, make_kernel<Op<kCode>, kDType>()};
      }
    }
  }

  template <int kCode, int... kDType>
  constexpr void add_op(std::integer_sequence<int, kDType...>) {
    if constexpr (Op<kCode>::kArity > 0) (add_kernel<kCode, DType(kDType)>(), ...);
  }
};

template <int... kCode>
constexpr auto collect(std::integer_sequence<int, kCode...>) {
  Entries<kOpCodeLimit> found{};
  // A list rather than a fold, which would pass Clang's limit on nesting.
  [[maybe_unused]] const bool in_turn[] = {
      (found.template add_op<kCode>(std::make_integer_sequence<int, kDTypeCount>()), true)...};
  return found;
}

constexpr auto kFound = collect(std::make_integer_sequence<int, kOpCodeLimit>());

}  // namespace

namespace kernels {
extern constinit const cpu::KernelSet JAX_OPS_FAMILY = {kFound.entries, kFound.size};
}

}  // namespace jax_ops::JAX_OPS_ISA
