#include "cuda/handlers.h"

#include "core/xla.h"
#include "cuda/elementwise.h"
#include "cuda/product.h"

namespace jax_ops::cuda {

// Not marked as compatible with command buffers: a first call loads a module, which may allocate
// and synchronise, and a stream that is being captured allows neither.
XLA_FFI_Error* elementwise_handler(XLA_FFI_CallFrame* frame) {
  static const auto* handler = ffi::Ffi::Bind()
                                   .Ctx<ffi::PlatformStream<Stream>>()
                                   .Attr<ffi::Span<const int64_t>>("call")
                                   .RemainingArgs()
                                   .RemainingRets()
                                   .To([](Stream stream, ffi::Span<const int64_t> words,
                                          ffi::RemainingArgs inputs, ffi::RemainingRets outputs) {
                                     return run_call(words, inputs, outputs, [&](const Call& call) {
                                       run_elementwise(call, stream);
                                     });
                                   })
                                   .release();
  return handler->Call(frame);
}

XLA_FFI_Error* product_handler(XLA_FFI_CallFrame* frame) {
  static const auto* handler =
      ffi::Ffi::Bind()
          .Ctx<ffi::PlatformStream<Stream>>()
          .Attr<ffi::Span<const int64_t>>("call")
          .RemainingArgs()
          .RemainingRets()
          .To([](Stream stream, ffi::Span<const int64_t> words, ffi::RemainingArgs inputs,
                 ffi::RemainingRets outputs) {
            return run_product_call(words, inputs, outputs,
                                    [&](const Product& product) { run_product(product, stream); });
          })
          .release();
  return handler->Call(frame);
}

}  // namespace jax_ops::cuda
