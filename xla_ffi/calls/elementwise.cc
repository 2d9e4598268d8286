#include "calls/elementwise.h"

#include <algorithm>
#include <utility>

#include "calls/overlap.h"

namespace jax_ops {
namespace {

// Each element must be read by the very step that overwrites it.
void check_aliasing(const ElementwiseCall& call) {
  check_overlap(call.inputs, call.outputs, InPlace::kAllowed);
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Array& input = call.inputs[i];
    const Layout& layout = call.loop.layouts[i];
    for (const Array& output : call.outputs) {
      if (input.data == output.data && (size_of(input.dtype) != size_of(output.dtype) ||
                                        layout.offset != 0 || !call.loop.is_contiguous(layout))) {
        refuse("input ", i, " shares a buffer with an output, but not its layout");
      }
    }
  }
}

}  // namespace

bool ElementwiseCall::is_overwritten(const Array& input) const {
  return std::ranges::count(outputs, input.data, &Array::data) > 0;
}

ElementwiseCall decode_elementwise(const EncodedCall& encoded) {
  const auto& [words, inputs, outputs] = encoded;
  Reader reader(words);
  read_version(reader);
  check_arrays("inputs", inputs);
  check_arrays("outputs", outputs);
  const auto shape = outputs.front().shape;
  for (const Array& output : outputs) {
    if (!std::ranges::equal(output.shape, shape)) refuse("the outputs differ in shape");
  }

  Program program = read_program(reader, inputs, outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (program.output_dtype(i) != outputs[i].dtype) {
      refuse("the program gives ", name_of(program.output_dtype(i)), " but its output array is ",
             name_of(outputs[i].dtype));
    }
  }
  Loop loop = read_loop(reader, inputs, shape);
  reader.expect_end();
  ElementwiseCall call{inputs, outputs, std::move(program), std::move(loop)};
  if (call.loop.size > 0) check_aliasing(call);
  return call;
}

}  // namespace jax_ops
