// jax_ops._native: hands the handlers and the catalog to Python.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "calls/catalog.h"
#include "calls/nest.h"
#include "calls/overlap.h"
#include "cpu/runtime/dispatch.h"
#include "cuda/nest.h"
#include "cuda/runtime/compiler.h"
#include "cuda/runtime/cubins.h"
#include "cuda/runtime/disk_cache.h"
#include "cuda/runtime/queue.h"
#include "ffi/compiled_handler.h"
#include "ffi/cpu_handler.h"
#include "ffi/cuda_handler.h"
#include "ffi/targets.h"

namespace py = pybind11;

namespace jax_ops {
namespace {

struct CallTarget {
  const char* name;
  XLA_FFI_Handler *cpu_execute, *cuda_initialize, *cuda_execute;
  cuda::Planner* cuda_plan;
};

#define JAX_OPS_TARGET(name, decode, run, plan)                                            \
  {name, cpu::handler<decode, run>, cuda::handler<ffi::ExecutionStage::kInitialize, plan>, \
   cuda::handler<ffi::ExecutionStage::kExecute, plan>, plan},
constexpr CallTarget kCallTargets[] = {JAX_OPS_EACH_TARGET(JAX_OPS_TARGET)};
#undef JAX_OPS_TARGET

// Maps each op's name to its code, its arity, whether it selects, and its result for each dtype.
py::dict catalog() {
  py::dict ops;
  for (int code = 0; code < kOpCodeLimit; ++code) {
    const OpInfo* op = find_op(code);
    if (!op) continue;
    py::dict results;
    for (int dtype = 0; dtype < kDTypeCount; ++dtype) {
      if (op->results[dtype] != DType::kNone) {
        results[name_of(DType(dtype))] = name_of(op->results[dtype]);
      }
    }
    ops[op->name] = py::make_tuple(code, op->arity, op->kind == OpKind::kSelect, results);
  }
  return ops;
}

using Buffer = std::tuple<uintptr_t, std::string, std::vector<int64_t>>;  // Address, dtype, shape.

std::vector<Array> to_arrays(const std::vector<Buffer>& buffers) {
  std::vector<Array> arrays;
  for (const auto& [address, name, shape] : buffers) {
    int dtype = 0;
    while (dtype < kDTypeCount && name != name_of(DType(dtype))) ++dtype;
    if (dtype == kDTypeCount) refuse("dtype ", name, " is not supported");
    arrays.push_back({reinterpret_cast<std::byte*>(address), DType(dtype), shape});
  }
  return arrays;
}

// Maps each target's name to its CPU handler, and to its CUDA handler for each stage.
py::dict handlers() {
  const auto capsule = [](XLA_FFI_Handler* handler) {
    return py::capsule(reinterpret_cast<void*>(handler));
  };
  py::dict by_target;
  for (const CallTarget& target : kCallTargets) {
    by_target[target.name] =
        py::make_tuple(capsule(target.cpu_execute),
                       py::dict(py::arg("initialize") = capsule(target.cuda_initialize),
                                py::arg("execute") = capsule(target.cuda_execute)));
  }
  return by_target;
}

py::dict nest_handlers() {
  using enum ffi::ExecutionStage;
  const auto capsule = [](XLA_FFI_Handler* handler) { return py::capsule((void*)handler); };
  return py::dict(py::arg("initialize") = capsule(cuda::handler<kInitialize, cuda::plan_nest>),
                  py::arg("execute") = capsule(cuda::handler<kExecute, cuda::plan_nest>));
}

// The handlers of compiled code by stage, and the type of the state that they share.
py::tuple compiled_handlers() {
  static constexpr XLA_FFI_TypeInfo kHolderInfo = ffi::MakeTypeInfo<cpu::CodeHolder>();
  const auto capsule = [](auto* pointer) { return py::capsule((const void*)pointer); };
  return py::make_tuple(py::dict(py::arg("instantiate") = capsule(cpu::instantiate_compiled),
                                 py::arg("execute") = capsule(cpu::execute_compiled)),
                        py::dict(py::arg("type_id") = capsule(&cpu::CodeHolder::id),
                                 py::arg("type_info") = capsule(&kHolderInfo)));
}

std::map<std::string, uintptr_t> service_addresses() {
  return {{"run_nest", uintptr_t(cpu::run_nest)},
          {"call_engine", uintptr_t(cpu::call_engine)},
          {"clear_exact_sum", uintptr_t(cpu::clear_exact_sum)},
          {"add_exactly", uintptr_t(cpu::add_exactly)},
          {"round_exact_sum", uintptr_t(cpu::round_exact_sum)},
          {"sum_columns_float", uintptr_t(&cpu::sum_columns<float>)},
          {"sum_columns_double", uintptr_t(&cpu::sum_columns<double>)}};
}

uintptr_t kernel_address(int code, int dtype) {
  if (!find_op(code) || dtype < 0 || dtype >= kDTypeCount) refuse("there is no such kernel");
  return uintptr_t(cpu::find_kernel(code, DType(dtype)));
}

void add_code(const std::string& name, uintptr_t entry, size_t input_count,
              std::vector<int64_t> bytes) {
  cpu::add_code(name, {reinterpret_cast<cpu::Entry>(entry), input_count, std::move(bytes)});
}

// The target's name, the words of the attribute, the inputs and the outputs.
using PythonCall =
    std::tuple<std::string, std::vector<int64_t>, std::vector<Buffer>, std::vector<Buffer>>;

cuda::Planner* find_planner(const std::string& name) {
  if (name == "jax_ops_nest") return cuda::plan_nest;
  for (const CallTarget& target : kCallTargets) {
    if (name == target.name) return target.cuda_plan;
  }
  refuse("there is no target named ", name);
}

py::tuple plan_for_cuda(const PythonCall& call) {
  const auto& [target, words, inputs, outputs] = call;
  const cuda::Plan plan = find_planner(target)({words, to_arrays(inputs), to_arrays(outputs)});
  const cuda::Source source = plan.kernel.write_source();
  py::list launches;
  for (const cuda::Launch& launch : plan.launches) {
    launches.append(py::make_tuple(launch.blocks, launch.arguments));
  }
  return py::make_tuple(source.name, source.text, launches);
}

// The addresses of the buffers are ignored.
cuda::Kernel kernel_of(const PythonCall& call) {
  const auto& [target, words, input_buffers, output_buffers] = call;
  std::vector<Array> inputs = to_arrays(input_buffers), outputs = to_arrays(output_buffers);
  place_apart(inputs, outputs);
  return find_planner(target)({words, inputs, outputs}).kernel;
}

void queue_for_cuda(uint64_t program, const PythonCall& call) {
  cuda::queue_kernel(program, kernel_of(call));
}

py::bytes find_cubin(const PythonCall& call, int architecture) {
  const cuda::Cubin* cubin;
  {
    const py::gil_scoped_release release;
    cubin = &cuda::find_cubin(kernel_of(call), {architecture, 0});
  }
  return cubin->image;
}

py::tuple compile_for_cuda(const std::string& source, int architecture) {
  const cuda::Compiled compiled = [&] {
    const py::gil_scoped_release release;
    return cuda::Compiler({architecture, 0}).compile(source);
  }();
  return py::make_tuple(py::bytes(compiled.cubin), compiled.ptx, compiled.report);
}

std::string describe_nvrtc(int architecture) {
  return cuda::Compiler({architecture, 0}).description();
}

}  // namespace
}  // namespace jax_ops

PYBIND11_MODULE(_native, module) {
  using namespace jax_ops;
  module.attr("ENCODING_VERSION") = kEncodingVersion;
  module.attr("FFI_API_VERSION") = py::make_tuple(XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR);
  module.attr("MAX_RANK") = kMaxRank;
  module.attr("MOST_QUEUED_KERNELS") = cuda::kMostQueuedKernels;
  module.attr("EXACT_SUM_BYTES") = sizeof(cpu::ExactSum);
  module.def("handlers", handlers);
  module.attr("FIRST_REDUCTION_CODE") = kFirstReductionCode;
  module.attr("LONGEST_NEST_ROW") = kLongestNestRow;
  module.def("nest_handlers", nest_handlers);
  module.def("compiled_handlers", compiled_handlers);
  module.def("service_addresses", service_addresses);
  module.def("kernel_address", kernel_address);
  module.def("add_code", add_code);
  module.def("remove_code_if_unused", cpu::remove_code_if_unused);
  module.def("catalog", catalog);
  module.def("available_isas", cpu::available_isas);
  module.def("active_isa", cpu::active_isa);
  module.def("set_nvrtc_paths", cuda::set_nvrtc_paths);
  module.def("describe_nvrtc", describe_nvrtc);
  module.def("cuda_cache_folder", cuda::cache_folder);
  module.def("compile_for_cuda", compile_for_cuda);
  module.def("plan_for_cuda", plan_for_cuda);
  module.def("queue_for_cuda", queue_for_cuda);
  module.def("count_queued_kernels", cuda::count_queued_kernels);
  module.def("find_cubin", find_cubin);
}
