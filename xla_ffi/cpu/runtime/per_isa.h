// Reaches the tables of kernels that the *.simd.cc sources define for each instruction set.
#pragma once

#include "cpu/runtime/dispatch.h"
#include "isas.h"

#define JAX_OPS_DECLARE_FOR_ISA(isa, Table, name) \
  namespace isa {                                 \
  extern const cpu::Table name;                   \
  }
#define JAX_OPS_RETURN_IF_ACTIVE(isa, name) \
  if (cpu::active_isa() == #isa) return isa::name;

// In namespace jax_ops, defines `cpu::name()`: the active instruction set's constant `name`.
#define JAX_OPS_PER_ISA(Table, name)                     \
  JAX_OPS_EACH_ISA(JAX_OPS_DECLARE_FOR_ISA, Table, name) \
  namespace cpu {                                        \
  inline const Table& name() {                           \
    static const Table& active = []() -> const Table& {  \
      JAX_OPS_EACH_ISA(JAX_OPS_RETURN_IF_ACTIVE, name)   \
      __builtin_unreachable();                           \
    }();                                                 \
    return active;                                       \
  }                                                      \
  }
