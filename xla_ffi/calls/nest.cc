#include "calls/nest.h"

#include <algorithm>

#include "calls/overlap.h"
#include "calls/real_view.h"

namespace jax_ops {
namespace {

bool read_reduction(int64_t code, Reader& reader, Program& program) {
  if (code < kFirstReductionCode || code > kFirstReductionCode + int(ReduceOp::kMin)) return false;
  const int operand = reader.next_within("operand", 0, int(program.dtypes.size()) - 1);
  const DType dtype = program.dtypes[operand];
  const bool is_mean = ReduceOp(code - kFirstReductionCode) == ReduceOp::kMean;
  if (is_complex(dtype) || dtype == DType::kBool || (is_mean && !is_float(dtype))) {
    refuse("a nest cannot reduce ", name_of(dtype), " in that way");
  }
  program.instructions.push_back({int(code), dtype, 1, {operand}});
  program.dtypes.push_back(dtype);
  return true;
}

Layout layout_of_output(const Array& output, Shape shape, int row_axis, bool is_per_row) {
  Layout layout{};
  int64_t count = 1;
  for (int axis = int(shape.size()) - 1; axis >= 0; --axis) {
    if (axis == row_axis && is_per_row) continue;
    layout.strides[axis] = count;
    count *= shape[axis];
  }
  if (element_count(output.shape) != count) refuse("an output must have ", count, " elements");
  return layout;
}

}  // namespace

Nest decode_nest(const EncodedCall& encoded) {
  const auto& [words, inputs, outputs] = encoded;
  Reader reader(words);
  read_version(reader);
  check_arrays("inputs", inputs);
  check_arrays("outputs", outputs);
  check_overlap(inputs, outputs);
  std::vector<int64_t> shape(reader.next_within("rank", 1, kMaxRank));
  for (int64_t& extent : shape) extent = reader.next_within("extent", 1, INT32_MAX);
  shape = join_shapes(shape, {});  // It refuses one that is too large to index.
  const int row_axis = reader.next_within("axis of the rows", 0, int(shape.size()) - 1);
  if (shape[row_axis] > kLongestNestRow) refuse("the rows of a nest are too long");

  Nest nest{{inputs.begin(), inputs.end()},
            read_program(reader, inputs, outputs.size(), read_reduction),
            {},
            {},
            shape[row_axis],
            {}};
  std::vector<Layout> layouts;
  for (const Array& input : inputs) {
    layouts.push_back(read_layout(reader, input, shape, false));
    nest.is_per_row.push_back(layouts.back().strides[row_axis] == 0);
  }
  reader.expect_end();
  for (const Instruction& instruction : nest.program.instructions) {
    const std::span operands(instruction.operands.data(), instruction.arity);
    nest.is_per_row.push_back(
        instruction.code >= kFirstReductionCode ||
        std::ranges::all_of(operands, [&](int value) -> bool { return nest.is_per_row[value]; }));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (nest.program.output_dtype(i) != outputs[i].dtype)
      refuse("output ", i, " has another dtype");
    const bool is_per_row = nest.is_per_row[nest.program.outputs[i]];
    layouts.push_back(layout_of_output(outputs[i], shape, row_axis, is_per_row));
    nest.arrays.push_back(outputs[i]);
  }

  for (const Layout& layout : layouts) nest.steps.push_back(layout.strides[row_axis]);
  shape[row_axis] = 1;
  nest.rows = make_loop(shape, std::move(layouts));
  return nest;
}

}  // namespace jax_ops
