// The FFI handler of every kind of call on XLA's CPU backend.
#pragma once

#include "cpu/memory/pages.h"
#include "cpu/runtime/call_sites.h"
#include "ffi/xla.h"

namespace jax_ops::cpu {

template <auto decode, auto run>
void run_call(const EncodedCall& call, const ThreadPool& pool) {
  find_site(PlannedSite<decode, run>::make, call, pool.size()).run(pool);
}

template <auto decode, auto run>
ffi::Error execute(ffi::ThreadPool xla_pool, ffi::Span<const int64_t> words,
                   ffi::RemainingArgs operands, ffi::RemainingRets results) {
  return catch_errors([&] {
    ArrayList inputs(operands), outputs(results);
    const EncodedCall call{{words.begin(), words.size()}, inputs.arrays(), outputs.arrays()};
    const auto schedule = [&](ThreadPool::Task task) { xla_pool.Schedule(std::move(task)); };
    const ThreadPool pool(xla_pool.num_threads(), schedule);
    for (const Array& output : call.outputs) prefer_huge_pages(output);
    run_call<decode, run>(call, pool);
  });
}

template <auto decode, auto run>
[[gnu::noinline]] auto* bind() {
  return ffi::Ffi::Bind()
      .Ctx<ffi::ThreadPool>()
      .Attr<ffi::Span<const int64_t>>("call")
      .RemainingArgs()
      .RemainingRets()
      .To([](auto... arguments) { return execute<decode, run>(arguments...); })
      .release();
}

// `decode` and `run` come from a row of ffi/targets.h. Inlining XLA's binding, with no virtual call
// to it, saves a tenth of a tiny call.
template <auto decode, auto run>
[[gnu::flatten]] XLA_FFI_Error* handler(XLA_FFI_CallFrame* frame) {
  static const auto* bound = bind<decode, run>();
  using Bound = std::remove_pointer_t<decltype(bound)>;
  return bound->Bound::Call(frame);
}

}  // namespace jax_ops::cpu
