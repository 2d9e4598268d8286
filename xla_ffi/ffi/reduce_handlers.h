// The FFI handlers of reductions and scans, for XLA's CPU backend.
#pragma once

#include "xla/ffi/api/c_api.h"

namespace jax_ops::cpu {

XLA_FFI_Error* reduce_handler(XLA_FFI_CallFrame* frame);
XLA_FFI_Error* map_reduce_handler(XLA_FFI_CallFrame* frame);
XLA_FFI_Error* segment_sum_handler(XLA_FFI_CallFrame* frame);
XLA_FFI_Error* cumsum_handler(XLA_FFI_CallFrame* frame);

}  // namespace jax_ops::cpu
