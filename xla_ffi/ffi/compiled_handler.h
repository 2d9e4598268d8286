// The FFI handlers of compiled code. Its calls are never exported, so it has no row in targets.h.
#pragma once

#include "cpu/compiled/code.h"
#include "ffi/cpu_handler.h"
#include "ffi/targets.h"

namespace jax_ops::cpu {

// XLA keeps one with each call of a program, and so the code lasts as long as the program does.
struct CodeHolder {
  static inline ffi::TypeId id = {};

  std::shared_ptr<const Code> code;
};

inline void run_call_of(int64_t target, const EncodedCall& call, const ThreadPool& pool) {
#define JAX_OPS_RUNNER(name, decode, run, plan) run_call<decode, run>,
  static constexpr void (*kRunners[])(const EncodedCall&,
                                      const ThreadPool&) = {JAX_OPS_EACH_TARGET(JAX_OPS_RUNNER)};
#undef JAX_OPS_RUNNER
  kRunners[target](call, pool);
}

inline ffi::ErrorOr<std::unique_ptr<CodeHolder>> hold_code(std::string_view name) {
  auto holder = std::make_unique<CodeHolder>();
  const ffi::Error error = catch_errors([&] { holder->code = find_code(std::string(name)); });
  if (error.failure()) return ffi::Unexpected(error);
  return holder;
}

inline ffi::Error run_code(CodeHolder* holder, ffi::ThreadPool xla_pool,
                           ffi::RemainingArgs operands, ffi::RemainingRets results) {
  return catch_errors([&] {
    ArrayList inputs(operands), outputs(results);
    const auto schedule = [&](ThreadPool::Task task) { xla_pool.Schedule(std::move(task)); };
    const ThreadPool pool(xla_pool.num_threads(), schedule);
    Context context{pool, run_call_of};
    holder->code->run(inputs.arrays(), outputs.arrays(), context);
  });
}

inline XLA_FFI_Error* instantiate_compiled(XLA_FFI_CallFrame* frame) {
  static const auto* bound =
      ffi::Ffi::BindInstantiate().Attr<std::string_view>("code").To(hold_code).release();
  return bound->Call(frame);
}

inline XLA_FFI_Error* execute_compiled(XLA_FFI_CallFrame* frame) {
  static const auto* bound = ffi::Ffi::Bind()
                                 .Ctx<ffi::State<CodeHolder>>()
                                 .Ctx<ffi::ThreadPool>()
                                 .RemainingArgs()
                                 .RemainingRets()
                                 .To(run_code)
                                 .release();
  return bound->Call(frame);
}

}  // namespace jax_ops::cpu
