#include "ffi/cpu_handlers.h"

#include "cpu/elementwise/elementwise.h"
#include "cpu/memory/pages.h"
#include "cpu/product/product.h"
#include "ffi/xla.h"

namespace jax_ops::cpu {

XLA_FFI_Error* elementwise_handler(XLA_FFI_CallFrame* frame) {
  static const auto* handler = ffi::Ffi::Bind()
                                   .Ctx<ffi::ThreadPool>()
                                   .Attr<ffi::Span<const int64_t>>("call")
                                   .RemainingArgs()
                                   .RemainingRets()
                                   .To([](ffi::ThreadPool pool, ffi::Span<const int64_t> words,
                                          ffi::RemainingArgs inputs, ffi::RemainingRets outputs) {
                                     return run_call(words, inputs, outputs, [&](const Call& call) {
                                       std::ranges::for_each(call.outputs, prefer_huge_pages);
                                       run_elementwise(call, pool);
                                     });
                                   })
                                   .release();
  return handler->Call(frame);
}

XLA_FFI_Error* product_handler(XLA_FFI_CallFrame* frame) {
  static const auto* handler =
      ffi::Ffi::Bind()
          .Ctx<ffi::ThreadPool>()
          .Attr<ffi::Span<const int64_t>>("call")
          .RemainingArgs()
          .RemainingRets()
          .To([](ffi::ThreadPool pool, ffi::Span<const int64_t> words, ffi::RemainingArgs inputs,
                 ffi::RemainingRets outputs) {
            return run_product_call(words, inputs, outputs, [&](const Product& product) {
              prefer_huge_pages(to_arrays(outputs)[0]);
              run_product(product, pool);
            });
          })
          .release();
  return handler->Call(frame);
}

}  // namespace jax_ops::cpu
