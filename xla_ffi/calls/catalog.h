// Every op that the math headers declare, with the dtypes that it takes.
#pragma once

#include <array>
#include <cstdint>

#include "core/dtype.h"
#include "core/op_kind.h"

namespace jax_ops {

struct OpInfo {
  const char* name;
  const char* header;  // Relative to xla_ffi/.
  int arity;
  OpKind kind;
  std::array<DType, kDTypeCount> results;  // By the dtype that it computes in; kNone if it cannot.
};

// Returns null if no op has this code.
const OpInfo* find_op(int64_t code);

}  // namespace jax_ops
