#include "calls/reduction.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "calls/overlap.h"

namespace jax_ops {
namespace {

using enum DType;

// The order of the terms changes no result, so they are taken as they lie in memory.
void put_in_memory_order(StridedAxes& axes, int64_t& offset) {
  for (auto& [extent, stride] : axes) {
    if (stride >= 0) continue;
    offset += (extent - 1) * stride;
    stride = -stride;
  }
  // A stride of 0 wraps around to the largest key, which puts a broadcast axis outermost.
  std::ranges::sort(axes, std::greater(),
                    [](StridedAxis axis) { return uint64_t(axis.stride) - 1; });
}

// Chooses the working dtype of a rounded sum. No float holds every 64-bit integer, so those stay as
// they are.
DType exact_holder(DType dtype) {
  return dtype == kInt32 || dtype == kUint32 ? kFloat64 : size_of(dtype) < 4 ? kFloat32 : dtype;
}

ReduceTypes choose_types(ReduceOp op, DType input, DType result) {
  if (op == ReduceOp::kMax || op == ReduceOp::kMin) {
    if (input != result || is_complex(input)) {
      refuse("there is no extremum of ", name_of(input), " as ", name_of(result));
    }
    return {input, input, working_dtype(input), result};
  }
  input = part_of(input), result = part_of(result);
  if (is_float(result)) return {input, input, exact_holder(input), result};
  if (op == ReduceOp::kMean) refuse("there is no mean in ", name_of(result));
  // Bools are counted, in a type that cannot wrap around to 0.
  return {input, result, result == kBool ? kInt64 : working_dtype(result), result};
}

ReduceOp read_op(Reader& reader) {
  return ReduceOp(reader.next_within("reduction", 0, int(ReduceOp::kMin)));
}

Shape reduced_axes(const Array& extents) {
  if (extents.shape.empty() || extents.shape[0] != 0) {
    refuse("the extents must be an array whose first axis is empty");
  }
  return extents.shape.subspan(1);
}

Reduction make_reduction(ReduceOp op, DType input, RealView view, size_t reduced_rank,
                         const Array& output) {
  auto& [array, offset, axes] = view;
  StridedAxes terms = take_axes(axes, output.shape.size(), reduced_rank);
  put_in_memory_order(terms, offset);
  const ReduceTypes types = choose_types(op, input, output.dtype);
  Reduction reduction{op, types, array, output.data, loop_over(axes, offset), loop_over(terms)};
  if (reduction.reduced.size == 0 && op != ReduceOp::kSum) refuse("only a sum can have no terms");
  return reduction;
}

// Chooses the order in which a program's loop takes the axes, from the outermost. The input with
// the most distinct elements is read in the order of its memory. If even that is broadcast, as in
// the distances between all pairs of points, a few terms go outermost instead, which leaves long
// rows.
std::vector<size_t> choose_axis_order(Shape shape, size_t kept_rank,
                                      std::span<const Layout> layouts) {
  constexpr int64_t kFewTerms = 32;
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  const auto elements_read = [&](const Layout& layout) {
    int64_t count = 1;
    for (const size_t axis : order) count *= layout.strides[axis] != 0 ? shape[axis] : 1;
    return count;
  };
  const Layout& largest = *std::ranges::max_element(layouts, {}, elements_read);
  if (elements_read(largest) < element_count(shape) &&
      element_count(shape.subspan(kept_rank)) < kFewTerms) {
    std::rotate(order.begin(), order.begin() + kept_rank, order.end());
    return order;
  }
  std::vector<size_t> moving = order;
  std::erase_if(moving, [&](size_t axis) { return largest.strides[axis] == 0; });
  std::ranges::stable_sort(moving, std::greater(),
                           [&](size_t axis) { return std::abs(largest.strides[axis]); });
  for (size_t next = 0; size_t& axis : order) {
    if (largest.strides[axis] != 0) axis = moving[next++];
  }
  return order;
}

}  // namespace

double Reduction::step_count() const {
  const size_t instructions = map ? map->program.instructions.size() : 0;
  return double(kept.size) * reduced.size * (1 + instructions / 4);
}

bool Reduction::has_nearer_terms() const {
  const auto distance = [](const Loop& loop) {  // An axis that stays in place is the farthest.
    return uint64_t(std::abs(loop.layouts[0].strides[0])) - 1;
  };
  return distance(reduced) <= distance(kept);
}

Reduction decode_reduction(const EncodedCall& encoded) {
  check_counts(encoded, 2, 1);
  Reader reader(encoded.words);
  read_version(reader);
  return read_reduction(reader, read_op(reader), encoded.inputs, encoded.outputs[0]);
}

Reduction read_reduction(Reader& reader, ReduceOp op, std::span<const Array> inputs,
                         const Array& output) {
  const Array &input = inputs[0], &extents = inputs[1];
  const Shape reduced = reduced_axes(extents);
  return make_reduction(op, input.dtype, read_view(reader, input, output.shape, reduced, output),
                        reduced.size(), output);
}

Reduction decode_map_reduce(const EncodedCall& encoded) {
  const std::span<const Array> operands = encoded.inputs;
  check_counts(encoded, operands.size(), 1);
  const Array& output = encoded.outputs[0];
  Reader reader(encoded.words);
  read_version(reader);
  if (operands.empty()) refuse("the call lacks its extents");
  const std::span<const Array> inputs = operands.first(operands.size() - 1);
  check_arrays("inputs", inputs);
  check_overlap(inputs, {&output, 1});
  const Shape reduced = reduced_axes(operands.back());
  const std::vector<int64_t> shape = join_shapes(output.shape, reduced);
  Program program = read_program(reader, inputs, 1);
  std::vector<Layout> layouts;
  layouts.reserve(inputs.size());
  for (const Array& input : inputs) layouts.push_back(read_input(reader, input, shape));
  const ReduceOp op = read_op(reader);
  reader.expect_end();

  // The program's output counts as dense in the order of its loop.
  const std::vector<size_t> order = choose_axis_order(shape, output.shape.size(), layouts);
  std::vector<int64_t> loop_shape;
  for (const size_t axis : order) loop_shape.push_back(shape[axis]);
  for (Layout& layout : layouts) {
    const PerAxis strides = layout.strides;
    for (size_t i = 0; i < order.size(); ++i) layout.strides[i] = strides[order[i]];
  }
  Layout dense{};
  for (int64_t i = order.size(), stride = 1; i-- > 0; stride *= loop_shape[i]) {
    dense.strides[order[i]] = stride;
  }

  const Array terms{nullptr, program.output_dtype(0), shape};
  Reduction reduction = make_reduction(op, terms.dtype, make_view(terms, dense, shape, output),
                                       reduced.size(), output);
  reduction.map =
      ElementwiseCall{inputs, {}, std::move(program), make_loop(loop_shape, std::move(layouts))};
  return reduction;
}

Reduction decode_segment_sum(const EncodedCall& encoded) {
  check_counts(encoded, 2, 1);
  Reader reader(encoded.words);
  read_version(reader);
  return read_segment_sum(reader, encoded.inputs, encoded.outputs[0]);
}

Reduction read_segment_sum(Reader& reader, std::span<const Array> inputs, const Array& output) {
  const Array &input = inputs[0], &ids = inputs[1];
  if (ids.dtype != kInt32 && ids.dtype != kInt64) {
    refuse("segment ids must be int32 or int64, not ", name_of(ids.dtype));
  }
  if (output.shape.empty()) refuse("the output has no axis for the segments");
  check_overlap(inputs, {&output, 1});
  auto [array, offset, axes] = read_view(reader, input, ids.shape, output.shape.subspan(1), output);
  const StridedAxes terms = take_axes(axes, 0, ids.shape.size());
  return {ReduceOp::kSum,
          choose_types(ReduceOp::kSum, input.dtype, output.dtype),
          array,
          output.data,
          loop_over(axes, offset),
          loop_over(terms),
          ids,
          output.shape[0]};
}

void rebind(Reduction& reduction, const EncodedCall& encoded) {
  reduction.output = encoded.outputs[0].data;
  if (reduction.map) {
    ++reduction.map->binding;
  } else {
    reduction.input.data = encoded.inputs[0].data;
  }
  if (reduction.ids) reduction.ids->data = encoded.inputs[1].data;
}

}  // namespace jax_ops
