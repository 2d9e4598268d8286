// jax_ops._native: hands the handlers and the catalog to Python.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "core/call.h"
#include "core/catalog.h"
#include "cpu/dispatch.h"
#include "cpu/handlers.h"
#include "cuda/compiler.h"
#include "cuda/disk_cache.h"
#include "cuda/handlers.h"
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
  module.def("catalog", catalog);
  module.def("available_isas", cpu::available_isas);
  module.def("active_isa", cpu::active_isa);
  module.def("set_nvrtc_paths", cuda::set_nvrtc_paths);
  module.def("describe_nvrtc", describe_nvrtc);
  module.def("cuda_cache_folder", cuda::cache_folder);
  module.def("compile_for_cuda", compile_for_cuda);
  module.def("plan_cuda_launch", plan_cuda_launch);
}
