#include "ffi/reduce_handlers.h"

#include "cpu/memory/pages.h"
#include "cpu/reduce/reduce.h"
#include "ffi/xla.h"

namespace jax_ops::cpu {
namespace {

using Words = ffi::Span<const int64_t>;
using Result = ffi::Result<ffi::AnyBuffer>;

auto bind() { return ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().Attr<Words>("call"); }

template <auto decode>
ffi::Error reduce(ffi::ThreadPool pool, Words words, ffi::AnyBuffer input, ffi::AnyBuffer second,
                  Result output) {
  return catch_errors([&] {
    prefer_huge_pages(to_array(output));
    run_reduction(
        decode({words.begin(), words.size()}, to_array(input), to_array(second), to_array(output)),
        Workers::of(pool));
  });
}

ffi::Error map_reduce(ffi::ThreadPool pool, Words words, ffi::RemainingArgs operands,
                      Result output) {
  return catch_errors([&] {
    run_reduction(
        decode_map_reduce({words.begin(), words.size()}, to_arrays(operands), to_array(output)),
        Workers::of(pool));
  });
}

ffi::Error scan(ffi::ThreadPool pool, Words words, ffi::AnyBuffer input, Result output) {
  return catch_errors([&] {
    prefer_huge_pages(to_array(output));
    run_scan(decode_scan({words.begin(), words.size()}, to_array(input), to_array(output)),
             Workers::of(pool));
  });
}

template <auto decode>
XLA_FFI_Error* call_reduce(XLA_FFI_CallFrame* frame) {
  static const auto* handler = bind()
                                   .Arg<ffi::AnyBuffer>()
                                   .Arg<ffi::AnyBuffer>()
                                   .Ret<ffi::AnyBuffer>()
                                   .To(reduce<decode>)
                                   .release();
  return handler->Call(frame);
}

}  // namespace

XLA_FFI_Error* reduce_handler(XLA_FFI_CallFrame* frame) {
  return call_reduce<decode_reduction>(frame);
}

XLA_FFI_Error* map_reduce_handler(XLA_FFI_CallFrame* frame) {
  static const auto* handler =
      bind().RemainingArgs().Ret<ffi::AnyBuffer>().To(map_reduce).release();
  return handler->Call(frame);
}

XLA_FFI_Error* segment_sum_handler(XLA_FFI_CallFrame* frame) {
  return call_reduce<decode_segment_sum>(frame);
}

XLA_FFI_Error* cumsum_handler(XLA_FFI_CallFrame* frame) {
  static const auto* handler =
      bind().Arg<ffi::AnyBuffer>().Ret<ffi::AnyBuffer>().To(scan).release();
  return handler->Call(frame);
}

}  // namespace jax_ops::cpu
