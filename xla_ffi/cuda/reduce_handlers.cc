#include "cuda/reduce_handlers.h"

#include "core/xla.h"
#include "cuda/functions.h"
#include "cuda/kernel.h"
#include "cuda/reduce_plan.h"

namespace jax_ops::cuda {
namespace {

void launch_all(Stages stages, Stream stream) {
  if (stages.launches.empty()) return;
  const StreamScope scope(stream);
  const Function function = find_function(scope, stages.source);
  for (auto& [blocks, arguments] : stages.launches) {
    scope.launch(function, blocks, kBlockThreads, arguments.data());
  }
}

template <Planner plan>
XLA_FFI_Error* handle(XLA_FFI_CallFrame* frame) {
  const auto run = [](Stream stream, ffi::Span<const int64_t> words, ffi::RemainingArgs inputs,
                      ffi::RemainingRets outputs) {
    return catch_errors([&] {
      launch_all(plan({words.begin(), words.size()}, to_arrays(inputs), to_arrays(outputs)),
                 stream);
    });
  };
  static const auto* handler = ffi::Ffi::Bind()
                                   .Ctx<ffi::PlatformStream<Stream>>()
                                   .Attr<ffi::Span<const int64_t>>("call")
                                   .RemainingArgs()
                                   .RemainingRets()
                                   .To(run)
                                   .release();
  return handler->Call(frame);
}

}  // namespace

XLA_FFI_Error* reduce_handler(XLA_FFI_CallFrame* frame) { return handle<plan_reduction>(frame); }
XLA_FFI_Error* map_reduce_handler(XLA_FFI_CallFrame* frame) {
  return handle<plan_map_reduce>(frame);
}
XLA_FFI_Error* cumsum_handler(XLA_FFI_CallFrame* frame) { return handle<plan_scan>(frame); }
XLA_FFI_Error* segment_sum_handler(XLA_FFI_CallFrame* frame) {
  return handle<plan_segment_sum>(frame);
}

}  // namespace jax_ops::cuda
