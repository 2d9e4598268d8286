// jax_ops._native: hands the handlers and the catalog to Python.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "core/call.h"
#include "core/catalog.h"
#include "cpu/dispatch.h"
#include "cpu/handlers.h"
#include "cpu/reduce_handlers.h"
#include "cuda/compiler.h"
#include "cuda/disk_cache.h"
#include "cuda/handlers.h"
#include "cuda/product.h"
#include "cuda/reduce_handlers.h"
#include "cuda/reduce_plan.h"
#include "cuda/source.h"

namespace py = pybind11;

namespace jax_ops {
namespace {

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

py::tuple plan_cuda_launch(const std::vector<int64_t>& words, const std::vector<Buffer>& inputs,
                           const std::vector<Buffer>& outputs) {
  const Call call = decode_call(words, to_arrays(inputs), to_arrays(outputs));
  if (call.loop.size == 0) refuse("an empty call launches nothing");
  const cuda::Launch launch = cuda::plan_launch(call);
  const cuda::Source source = cuda::write_source(call.program, launch.variant);
  return py::make_tuple(source.name, source.text, launch.blocks, launch.arguments);
}

py::tuple plan_cuda_stages(const std::string& kind, const std::vector<int64_t>& words,
                           const std::vector<Buffer>& inputs, const std::vector<Buffer>& outputs) {
  cuda::Planner* const plan = kind == "reduce"        ? cuda::plan_reduction
                              : kind == "map_reduce"  ? cuda::plan_map_reduce
                              : kind == "segment_sum" ? cuda::plan_segment_sum
                              : kind == "cumsum"      ? cuda::plan_scan
                                                      : nullptr;
  if (!plan) refuse("there is no call named ", kind);
  const auto [source, launches] = plan(words, to_arrays(inputs), to_arrays(outputs));
  py::list planned;
  for (const auto& [blocks, arguments] : launches) {
    planned.append(py::make_tuple(source.name, source.text, blocks, arguments));
  }
  return py::tuple(planned);
}

py::tuple capsules(XLA_FFI_Handler* for_cpu, XLA_FFI_Handler* for_cuda) {
  return py::make_tuple(py::capsule(reinterpret_cast<void*>(for_cpu)),
                        py::capsule(reinterpret_cast<void*>(for_cuda)));
}

py::tuple plan_cuda_product(const std::vector<int64_t>& words, const std::vector<Buffer>& inputs,
                            const std::vector<Buffer>& outputs) {
  const Product product = decode_product(words, to_arrays(inputs), to_arrays(outputs));
  if (product.size() == 0) refuse("an empty call launches nothing");
  const cuda::ProductLaunch launch = cuda::plan_launch(product);
  const cuda::Source source = cuda::write_source(launch.variant);
  using Words = std::array<uint64_t, sizeof launch.arguments / sizeof(uint64_t)>;
  return py::make_tuple(source.name, source.text, launch.blocks,
                        __builtin_bit_cast(Words, launch.arguments));
}

py::tuple compile_for_cuda(const std::string& source, int architecture) {
  const cuda::Compiled compiled = [&] {
    const py::gil_scoped_release release;
    return cuda::Compiler({architecture, 0}).compile(source);
  }();
  return py::make_tuple(py::bytes(compiled.cubin), compiled.ptx);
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
  module.attr("CPU_ELEMENTWISE") = py::capsule(reinterpret_cast<void*>(cpu::elementwise_handler));
  module.attr("CUDA_ELEMENTWISE") = py::capsule(reinterpret_cast<void*>(cuda::elementwise_handler));
  module.attr("REDUCTION_HANDLERS") = py::dict(
      py::arg("reduce") = capsules(cpu::reduce_handler, cuda::reduce_handler),
      py::arg("map_reduce") = capsules(cpu::map_reduce_handler, cuda::map_reduce_handler),
      py::arg("segment_sum") = capsules(cpu::segment_sum_handler, cuda::segment_sum_handler),
      py::arg("cumsum") = capsules(cpu::cumsum_handler, cuda::cumsum_handler));
  module.def("plan_cuda_stages", plan_cuda_stages);
  module.attr("CPU_PRODUCT") = py::capsule(reinterpret_cast<void*>(cpu::product_handler));
  module.attr("CUDA_PRODUCT") = py::capsule(reinterpret_cast<void*>(cuda::product_handler));
  module.def("catalog", catalog);
  module.def("available_isas", cpu::available_isas);
  module.def("active_isa", cpu::active_isa);
  module.def("set_nvrtc_paths", cuda::set_nvrtc_paths);
  module.def("describe_nvrtc", describe_nvrtc);
  module.def("cuda_cache_folder", cuda::cache_folder);
  module.def("compile_for_cuda", compile_for_cuda);
  module.def("plan_cuda_launch", plan_cuda_launch);
  module.def("plan_cuda_product", plan_cuda_product);
}
