#include "cuda/reduce_common.h"

#include "calls/overlap.h"
#include "cuda/variant.h"

namespace jax_ops::cuda {

CallAndScratch split_off_scratch(const EncodedCall& encoded) {
  check_counts(encoded, encoded.inputs.size(), 2);
  const Array& scratch = encoded.outputs[1];
  if (scratch.dtype != DType::kUint8 || scratch.shape.size() != 1) {
    refuse("the scratch must be a vector of uint8");
  }
  check_overlap(encoded.inputs, encoded.outputs);
  return {{encoded.words, encoded.inputs, encoded.outputs.first(1)}, scratch};
}

Strided to_strided(const Loop& loop) {
  Strided strided{loop.size > 0 ? make_axis(loop.size, 64) : Axis{}, loop.rank, {}, {}};
  for (int axis = 0; axis < loop.rank; ++axis) {
    strided.axes[axis] = make_axis(loop.extents[axis], 64);
    strided.strides[axis] = loop.layouts[0].strides[axis];
  }
  return strided;
}

const void* first_element(const Elements& input, ReduceTypes types, const Loop& loop) {
  return input.data + loop.layouts[0].offset * size_of(types.input);
}

std::string write_types(ReduceTypes types) {
  std::string text;
  for (const DType dtype : {types.input, types.term, types.working, types.result}) {
    text += (text.empty() ? "DType(" : ", DType(") + std::to_string(int(dtype)) + ")";
  }
  return text;
}

std::string kernel_key(std::string kind, ReduceTypes types) {
  add_to_key(kind, types.input, types.term, types.working, types.result);
  return kind;
}

Source write_kernel(const std::string& op, const std::string& function,
                    const std::string& arguments, const std::string& parameters,
                    ReduceTypes types) {
  const std::string name =
      "jax_ops_" + op + "_" + name_of(types.input) + "_to_" + name_of(types.result);
  return {name, "#include \"cuda/device/" + function + "_kernel.h\"\n" +
                    "namespace jax_ops::JAX_OPS_ISA {\n"
                    "extern \"C\" __global__ void __launch_bounds__(cuda::kBlockThreads)\n" +
                    name + "(const __grid_constant__ cuda::" + arguments + " arguments) {\n  " +
                    function + "<" + parameters + ">(arguments);\n}\n}\n"};
}

}  // namespace jax_ops::cuda
