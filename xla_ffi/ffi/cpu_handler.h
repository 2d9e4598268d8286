// The FFI handler of every kind of call on XLA's CPU backend.
#pragma once

#include "cpu/memory/pages.h"
#include "cpu/runtime/thread_pool.h"
#include "ffi/xla.h"

namespace jax_ops::cpu {

template <auto decode, auto run>
ffi::Error execute(ffi::ThreadPool xla_pool, ffi::Span<const int64_t> words,
                   ffi::RemainingArgs operands, ffi::RemainingRets results) {
  return catch_errors([&] {
    ArrayList inputs(operands), outputs(results);
    const auto call = decode({{words.begin(), words.size()}, inputs.arrays(), outputs.arrays()});
    for (const Array& output : outputs.arrays()) prefer_huge_pages(output);
    const auto schedule = [&](ThreadPool::Task task) { xla_pool.Schedule(std::move(task)); };
    run(call, ThreadPool(xla_pool.num_threads(), schedule));
  });
}

// `decode` and `run` come from a row of ffi/targets.h.
template <auto decode, auto run>
XLA_FFI_Error* handler(XLA_FFI_CallFrame* frame) {
  static const auto* bound = ffi::Ffi::Bind()
                                 .Ctx<ffi::ThreadPool>()
                                 .Attr<ffi::Span<const int64_t>>("call")
                                 .RemainingArgs()
                                 .RemainingRets()
                                 .To(execute<decode, run>)
                                 .release();
  return bound->Call(frame);
}

}  // namespace jax_ops::cpu
