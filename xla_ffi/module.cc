// jax_ops._native: hands the handlers and the catalog to Python.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "core/call.h"
#include "core/catalog.h"
#include "cpu/dispatch.h"
#include "cpu/handlers.h"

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

}  // namespace
}  // namespace jax_ops

PYBIND11_MODULE(_native, module) {
  using namespace jax_ops;
  module.attr("ENCODING_VERSION") = kEncodingVersion;
  module.attr("FFI_API_VERSION") = py::make_tuple(XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR);
  module.attr("MAX_RANK") = kMaxRank;
  module.attr("CPU_ELEMENTWISE") = py::capsule(reinterpret_cast<void*>(cpu::elementwise_handler));
  module.def("catalog", catalog);
  module.def("available_isas", cpu::available_isas);
  module.def("active_isa", cpu::active_isa);
}
