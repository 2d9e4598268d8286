// Every kind of call: its name in a program, and how each backend runs it.
#pragma once

#include "cuda/elementwise.h"
#include "cuda/product.h"
#include "cuda/reduce.h"
#include "ffi/cpu_handlers.h"
#include "ffi/cuda_handler.h"
#include "ffi/reduce_handlers.h"

namespace jax_ops {

struct CallTarget {
  const char* name;  // Exported programs hold it, so it never changes.
  XLA_FFI_Handler* cpu_execute;
  cuda::Planner* cuda_plan;
  XLA_FFI_Handler *cuda_initialize, *cuda_execute;
};

template <cuda::Planner* planner>
constexpr CallTarget make_target(const char* name, XLA_FFI_Handler* cpu_execute) {
  return {name, cpu_execute, planner, cuda::handler<ffi::ExecutionStage::kInitialize, planner>,
          cuda::handler<ffi::ExecutionStage::kExecute, planner>};
}

inline constexpr CallTarget kCallTargets[] = {
    make_target<cuda::plan_elementwise>("jax_ops_elementwise", cpu::elementwise_handler),
    make_target<cuda::plan_product>("jax_ops_product", cpu::product_handler),
    make_target<cuda::plan_reduction>("jax_ops_reduce", cpu::reduce_handler),
    make_target<cuda::plan_map_reduce>("jax_ops_map_reduce", cpu::map_reduce_handler),
    make_target<cuda::plan_segment_sum>("jax_ops_segment_sum", cpu::segment_sum_handler),
    make_target<cuda::plan_scan>("jax_ops_cumsum", cpu::cumsum_handler),
};

}  // namespace jax_ops
