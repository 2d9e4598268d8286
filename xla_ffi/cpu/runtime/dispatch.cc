#include "cpu/runtime/dispatch.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "calls/reader.h"
#include "core/op_kind.h"

#define JAX_OPS_KERNEL_SET(isa, family) \
  namespace jax_ops::isa::kernels {     \
  extern const cpu::KernelSet family;   \
  }
#include "families/kernel_sets.inc"
#undef JAX_OPS_KERNEL_SET

namespace jax_ops::cpu {
namespace {

struct BuiltSet {
  std::string_view isa;
  const KernelSet* kernels;
};

// From the narrowest instruction set to the widest.
constexpr BuiltSet kBuiltSets[] = {
#define JAX_OPS_KERNEL_SET(isa, family) {#isa, &isa::kernels::family},
#include "families/kernel_sets.inc"
#undef JAX_OPS_KERNEL_SET
};

int register_bytes(std::string_view isa) {
  if (isa == "baseline") return 8;
  if (isa == "neon") return 16;
  if (isa == "avx2") return 32;
  if (isa == "avx512") return 64;
  refuse("JAX_OPS_ISA is '", isa, "', but must be baseline, avx2, avx512 or neon");
}

bool cpu_runs(std::string_view isa) {
#ifdef __x86_64__
  // Every CPU with AVX2 and FMA has F16C, which older Clang cannot ask about.
  if (isa == "avx2") return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (isa == "avx512") {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  }
#endif
  return isa == "baseline" || isa == "neon";  // Only a build for Arm has NEON, and all run it.
}

std::string_view choose_isa() {
  std::vector<std::string_view> isas = available_isas();
  if (const char* cap = std::getenv("JAX_OPS_ISA"); cap && *cap) {
    std::erase_if(isas, [&](auto isa) { return register_bytes(isa) > register_bytes(cap); });
  }
  return isas.back();
}

using KernelTable = std::vector<std::array<Kernel, kDTypeCount>>;

KernelTable fill_table() {
  KernelTable table(kOpCodeLimit);
  for (const auto& [isa, set] : kBuiltSets) {
    if (isa != "baseline" && isa != active_isa()) continue;
    for (const KernelEntry& entry : std::span(set->entries, set->size)) {
      if (entry.kernel) table[entry.code][static_cast<int>(entry.dtype)] = entry.kernel;
    }
  }
  return table;
}

}  // namespace

std::vector<std::string_view> available_isas() {
  std::vector<std::string_view> isas;
  for (const BuiltSet& set : kBuiltSets) {
    if (cpu_runs(set.isa) && std::ranges::count(isas, set.isa) == 0) isas.push_back(set.isa);
  }
  return isas;
}

std::string_view active_isa() {
  static const std::string_view isa = choose_isa();
  return isa;
}

Kernel find_kernel(int code, DType dtype) {
  static const KernelTable table = fill_table();
  const Kernel kernel = table[code][static_cast<int>(dtype)];
  if (!kernel) refuse("this build lacks the ", name_of(dtype), " kernel of op code ", code);
  return kernel;
}

}  // namespace jax_ops::cpu
