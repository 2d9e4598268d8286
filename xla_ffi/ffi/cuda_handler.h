// The FFI handler of every kind of call on XLA's CUDA backend.
//
// Each time a program runs, XLA first takes all its calls through the `initialize` stage, and then
// executes them. Loading a module may wait for the device to go idle, which never happens while an
// NCCL kernel waits for this thread's next launch. So only `initialize` compiles and loads.
// `execute` only launches, which also lets XLA capture it in a CUDA graph.
#pragma once

#include "calls/overlap.h"
#include "cuda/device/kernel.h"
#include "cuda/runtime/functions.h"
#include "ffi/xla.h"

namespace jax_ops::cuda {

template <ffi::ExecutionStage kStage, Planner* planner>
ffi::Error run_stage(Stream stream, ffi::Span<const int64_t> words, ffi::RemainingArgs operands,
                     ffi::RemainingRets results) {
  return catch_errors([&] {
    constexpr bool kInitializes = kStage == ffi::ExecutionStage::kInitialize;
    ArrayList inputs(operands), outputs(results);
    // If XLA fused a slice into the call, the addresses mean nothing until it executes.
    if constexpr (kInitializes) place_apart(inputs.arrays(), outputs.arrays());
    Plan plan = planner({{words.begin(), words.size()}, inputs.arrays(), outputs.arrays()});

    const StreamScope scope(stream);
    if constexpr (kInitializes) {
      load_function(scope, plan.kernel);
    } else {
      const Function function = loaded_function(scope, plan.kernel);
      for (Launch& launch : plan.launches) {
        scope.launch(function, launch.blocks, kBlockThreads, launch.arguments.data());
      }
    }
  });
}

template <ffi::ExecutionStage kStage, Planner* planner>
XLA_FFI_Error* handler(XLA_FFI_CallFrame* frame) {
  // The trait is set here, since JAX's CUDA plugin takes none when a handler is registered.
  static const auto* bound =
      ffi::Ffi::Bind<kStage>()
          .template Ctx<ffi::PlatformStream<Stream>>()
          .template Attr<ffi::Span<const int64_t>>("call")
          .RemainingArgs()
          .RemainingRets()
          .To(run_stage<kStage, planner>, {ffi::Traits::kCmdBufferCompatible})
          .release();
  return bound->Call(frame);
}

}  // namespace jax_ops::cuda
