// The FFI handlers for XLA's CPU backend.
#pragma once

#include "xla/ffi/api/c_api.h"

namespace jax_ops::cpu {

XLA_FFI_Error* elementwise_handler(XLA_FFI_CallFrame* frame);
XLA_FFI_Error* product_handler(XLA_FFI_CallFrame* frame);

}  // namespace jax_ops::cpu
