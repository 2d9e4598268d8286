#include "calls/reduction.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

#include "calls/overlap.h"

namespace jax_ops {
namespace {

using enum DType;
using Shape = std::span<const int64_t>;

struct Walk {
  int64_t extent, stride;
};
using Walks = std::vector<Walk>;  // From the outermost inwards.

DType part_of(DType dtype) {
  return dtype == kComplex64 ? kFloat32 : dtype == kComplex128 ? kFloat64 : dtype;
}

// The input as real numbers, seen through the call's layout.
struct Source {
  Elements array;
  int64_t offset;
  Walks walks;
};

std::vector<int64_t> join_shapes(Shape first_axes, Shape last_axes) {
  std::vector<int64_t> shape(first_axes.begin(), first_axes.end());
  shape.insert(shape.end(), last_axes.begin(), last_axes.end());
  if (shape.size() > kMaxRank) refuse("rank ", shape.size(), " is over the limit of ", kMaxRank);
  int64_t bytes = size_of(kComplex128);
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes)) {
      refuse("the number of elements overflows");
    }
  }
  return shape;
}

Layout read_input(Reader& reader, const Array& input, Shape shape) {
  return read_layout(reader, input, shape, element_count(shape) == 0);
}

// If the output is complex, the last walk is over the two parts.
Source make_source(const Array& input, const Layout& layout, Shape shape, const Array& output) {
  if (is_complex(output.dtype) ? !is_complex(input.dtype)
                               : is_complex(input.dtype) && output.dtype == kBool) {
    refuse("there is no kernel from ", name_of(input.dtype), " to ", name_of(output.dtype));
  }
  const int parts = is_complex(input.dtype) ? 2 : 1;
  Source source{{input.data, element_count(input.shape) * parts}, layout.offset * parts, {}};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    source.walks.push_back({shape[axis], layout.strides[axis] * parts});
  }
  if (is_complex(output.dtype)) source.walks.push_back({2, 1});
  return source;
}

Source read_source(Reader& reader, const Array& input, Shape first_axes, Shape last_axes,
                   const Array& output) {
  check_arrays("inputs", {&input, 1});
  check_overlap({&input, 1}, {&output, 1});
  const std::vector<int64_t> shape = join_shapes(first_axes, last_axes);
  const Layout layout = read_input(reader, input, shape);
  reader.expect_end();
  return make_source(input, layout, shape, output);
}

Walks take(Walks& walks, size_t begin, size_t count) {
  const Walks taken(walks.begin() + begin, walks.begin() + begin + count);
  walks.erase(walks.begin() + begin, walks.begin() + begin + count);
  return taken;
}

Loop loop_over(const Walks& walks, int64_t offset = 0) {
  std::vector<int64_t> shape;
  Layout layout{offset, {}};
  for (const auto [extent, stride] : walks) {
    if (extent == 1) continue;
    if (shape.size() == kMaxRank) refuse("the rank is over the limit of ", kMaxRank);
    layout.strides[shape.size()] = stride;
    shape.push_back(extent);
  }
  return make_loop(shape, {layout});
}

// The order of the terms changes no result, so they are taken as they lie in memory.
void put_in_memory_order(Walks& walks, int64_t& offset) {
  for (auto& [extent, stride] : walks) {
    if (stride >= 0) continue;
    offset += (extent - 1) * stride;
    stride = -stride;
  }
  // Repeats go outermost, by wrapping around.
  std::ranges::sort(walks, std::greater(), [](Walk walk) { return uint64_t(walk.stride) - 1; });
}

DType widened(DType dtype) {
  return size_of(dtype) >= 4 ? dtype : is_float(dtype) ? kFloat32 : kInt32;
}

// For a sum that is rounded. No float holds every 64-bit integer, so those stay as they are.
DType exact_holder(DType dtype) {
  return dtype == kInt32 || dtype == kUint32 ? kFloat64 : size_of(dtype) < 4 ? kFloat32 : dtype;
}

Route choose_route(ReduceOp op, DType input, DType result) {
  if (op == ReduceOp::kMax || op == ReduceOp::kMin) {
    if (input != result || is_complex(input)) {
      refuse("there is no extremum of ", name_of(input), " as ", name_of(result));
    }
    return {input, input, widened(input), result};
  }
  input = part_of(input), result = part_of(result);
  if (is_float(result)) return {input, input, exact_holder(input), result};
  if (op == ReduceOp::kMean) refuse("there is no mean in ", name_of(result));
  // Bools are counted, in a type that cannot wrap around to 0.
  return {input, result, result == kBool ? kInt64 : widened(result), result};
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

Reduction make_reduction(ReduceOp op, DType input, Source source, size_t reduced_rank,
                         const Array& output) {
  auto& [array, offset, walks] = source;
  Walks terms = take(walks, output.shape.size(), reduced_rank);
  put_in_memory_order(terms, offset);
  const Route route = choose_route(op, input, output.dtype);
  Reduction reduction{op, route, array, output.data, loop_over(walks, offset), loop_over(terms)};
  if (reduction.reduced.size == 0 && op != ReduceOp::kSum) refuse("only a sum can have no terms");
  return reduction;
}

// The order in which a program's loop takes the axes, from the outermost. The input that walks the
// most elements is read as it lies. If even that is broadcast, as in the distances between all
// pairs of points, a few terms go outermost instead, which leaves long rows.
std::vector<size_t> choose_axis_order(Shape shape, size_t kept_rank,
                                      std::span<const Layout> layouts) {
  constexpr int64_t kFewTerms = 32;
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  const auto elements_walked = [&](const Layout& layout) {
    int64_t count = 1;
    for (const size_t axis : order) count *= layout.strides[axis] != 0 ? shape[axis] : 1;
    return count;
  };
  const Layout& largest = *std::ranges::max_element(layouts, {}, elements_walked);
  if (elements_walked(largest) < element_count(shape) &&
      element_count(shape.subspan(kept_rank)) < kFewTerms) {
    std::rotate(order.begin(), order.begin() + kept_rank, order.end());
    return order;
  }
  std::vector<size_t> walked = order;
  std::erase_if(walked, [&](size_t axis) { return largest.strides[axis] == 0; });
  std::ranges::stable_sort(walked, std::greater(),
                           [&](size_t axis) { return std::abs(largest.strides[axis]); });
  for (size_t next = 0; size_t& axis : order) {
    if (largest.strides[axis] != 0) axis = walked[next++];
  }
  return order;
}

}  // namespace

bool Reduction::has_nearer_terms() const {
  const auto distance = [](const Loop& loop) {  // An axis that stays in place is the farthest.
    return uint64_t(std::abs(loop.layouts[0].strides[0])) - 1;
  };
  return distance(reduced) <= distance(kept);
}

int Scan::levels() const {
  return std::max<int>(ceil_div(std::bit_width(uint64_t(along.size - 1)), kScanBits), 1);
}

Reduction decode_reduction(std::span<const int64_t> words, const Array& input, const Array& extents,
                           const Array& output) {
  Reader reader(words);
  read_version(reader);
  const ReduceOp op = read_op(reader);
  const Shape reduced = reduced_axes(extents);
  return make_reduction(op, input.dtype, read_source(reader, input, output.shape, reduced, output),
                        reduced.size(), output);
}

Reduction decode_map_reduce(std::span<const int64_t> words, std::span<const Array> operands,
                            const Array& output) {
  Reader reader(words);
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
  Reduction reduction = make_reduction(op, terms.dtype, make_source(terms, dense, shape, output),
                                       reduced.size(), output);
  reduction.map = Call{{inputs.begin(), inputs.end()},
                       {},
                       std::move(program),
                       make_loop(loop_shape, std::move(layouts))};
  return reduction;
}

Reduction decode_segment_sum(std::span<const int64_t> words, const Array& input, const Array& ids,
                             const Array& output) {
  Reader reader(words);
  read_version(reader);
  if (ids.dtype != kInt32 && ids.dtype != kInt64) {
    refuse("segment ids must be int32 or int64, not ", name_of(ids.dtype));
  }
  if (output.shape.empty()) refuse("the output has no axis for the segments");
  check_overlap(std::array{input, ids}, {&output, 1});
  auto [array, offset, walks] =
      read_source(reader, input, ids.shape, output.shape.subspan(1), output);
  const Walks terms = take(walks, 0, ids.shape.size());
  return {ReduceOp::kSum,
          choose_route(ReduceOp::kSum, input.dtype, output.dtype),
          array,
          output.data,
          loop_over(walks, offset),
          loop_over(terms),
          ids,
          output.shape[0]};
}

Scan decode_scan(std::span<const int64_t> words, const Array& input, const Array& output) {
  Reader reader(words);
  read_version(reader);
  const int axis = reader.next_within("axis", 0, int(output.shape.size()) - 1);
  auto [array, offset, walks] = read_source(reader, input, output.shape, {}, output);
  const Walks outer = take(walks, 0, axis), along = take(walks, 0, 1);
  const DType result = part_of(output.dtype);
  if (result == kBool) refuse("there is no cumulative sum in bool");
  return {{part_of(input.dtype), result, widened(result), result},
          array,
          output.data,
          loop_over(outer, offset),
          loop_over(along),
          loop_over(walks)};
}

}  // namespace jax_ops
