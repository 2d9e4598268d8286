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

inline ffi::Error execute(MakeSite make, ffi::ThreadPool xla_pool, ffi::Span<const int64_t> words,
                          ffi::RemainingArgs operands, ffi::RemainingRets results) {
  return catch_errors([&] {
    ArrayList inputs(operands), outputs(results);
    const EncodedCall call{{words.begin(), words.size()}, inputs.arrays(), outputs.arrays()};
    const auto schedule = [&](ThreadPool::Task task) { xla_pool.Schedule(std::move(task)); };
    const ThreadPool pool(xla_pool.num_threads(), schedule);
    for (const Array& output : call.outputs) prefer_huge_pages(output);
    find_site(make, call, pool.size()).run(pool);
  });
}

[[gnu::noinline]] inline auto* bind_to_xla(MakeSite make) {
  return ffi::Ffi::Bind()
      .Ctx<ffi::ThreadPool>()
      .Attr<ffi::Span<const int64_t>>("call")
      .RemainingArgs()
      .RemainingRets()
      .To([make](auto... arguments) { return execute(make, arguments...); })
      .release();
}

// Inlining XLA's binding, with no virtual call to it, saves a tenth of a tiny call. It is slow to
// compile, so every target shares this one copy.
template <class Bound>
[[gnu::flatten, gnu::noinline]] XLA_FFI_Error* call_bound(const Bound* bound,
                                                          XLA_FFI_CallFrame* frame) {
  return bound->Bound::Call(frame);
}

// `decode` and `run` come from a row of ffi/targets.h.
template <auto decode, auto run>
XLA_FFI_Error* handler(XLA_FFI_CallFrame* frame) {
  static const auto* bound = bind_to_xla(PlannedSite<decode, run>::make);
  return call_bound(bound, frame);
}

}  // namespace jax_ops::cpu
