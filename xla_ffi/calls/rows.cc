#include "calls/rows.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "calls/overlap.h"

namespace jax_ops {
namespace {

using enum RowRole;
using Lengths = std::vector<int64_t>;

struct Placed {
  const Array* array = nullptr;
  Lengths shape;
  Layout layout;
  size_t position;
};

// The shapes that operands may have.
class RowShapes {
 public:
  RowShapes(int64_t reduced_bits, const Array& output, const Array& extents)
      : bits_(reduced_bits), elements_(output.shape.begin(), output.shape.end()) {
    if (reduced_bits <= 0 || reduced_bits >> elements_.size() != 0) {
      refuse("the reduced axes must be some of the output's");
    }
    if (std::ssize(extents.shape) != std::popcount(bits_) + 2 || extents.shape[0] != 0) {
      refuse("the extents must be empty, and have each reduced length and a number of words");
    }
    for (size_t axis = 0, next = 1; axis < elements_.size(); ++axis) {
      if (is_reduced(axis)) elements_[axis] = extents.shape[next++];
    }
    elements_ = join_shapes(elements_, {});
  }

  bool is_reduced(size_t axis) const { return bits_ >> axis & 1; }
  const Lengths& of_elements() const { return elements_; }

  Lengths with_numbers_per_row(int64_t count) const {
    Lengths shape = elements_;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (is_reduced(axis)) shape[axis] = std::exchange(count, 1);
    }
    return join_shapes(shape, {});
  }

 private:
  uint64_t bits_;
  Lengths elements_;
};

Layout dense_layout(const Lengths& shape) {
  Layout layout{};
  for (int64_t stride = 1, axis = std::ssize(shape); axis-- > 0; stride *= shape[axis]) {
    layout.strides[axis] = stride;
  }
  return layout;
}

// A broadcast axis is the farthest, since its stride of 0 wraps around.
uint64_t distance(int64_t stride) { return uint64_t(std::abs(stride)) - 1; }

// No result depends on the order of the axes, so all operands follow that of the input's memory.
std::vector<size_t> in_memory_order(const Placed& input) {
  std::vector<size_t> order(input.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t axis) { return distance(input.layout.strides[axis]); });
  return order;
}

RowOperand make_operand(const Placed& x, const RowShapes& shapes, std::span<const size_t> order) {
  StridedAxes kept, reduced;
  for (const size_t axis : order) {
    (shapes.is_reduced(axis) ? reduced : kept).push_back({x.shape[axis], x.layout.strides[axis]});
  }
  return {{x.array->data, element_count(x.array->shape)},
          x.array->dtype,
          loop_over(kept, x.layout.offset),
          loop_over(reduced),
          x.position};
}

void check_operands(const Rows& call) {
  const DType dtype = call.input().dtype;
  if (!is_float(dtype)) refuse("there are no row functions of ", name_of(dtype));
  const auto expect = [&](RowRole role, const char* name, DType wanted) {
    if (call[role] && call[role]->dtype != wanted) refuse(name, " must be ", name_of(wanted));
  };
  expect(kMask, "the mask", DType::kBool);
  expect(kDirection, "the direction", dtype);
  expect(kConstant, "the constant", working_dtype(dtype));
  expect(kTotals, "the totals", DType::kUint32);
  expect(kOutput, "the output", call.last_pass() < call.passes() ? DType::kUint32 : dtype);
  if (call[kDirection].has_value() != (call.mode != RowMode::kValue)) {
    refuse("a derivative, and nothing else, takes a direction");
  }
  if (call[kTotals].has_value() != (call.first_pass() > 0)) {
    refuse("a stage after the first, and nothing else, takes totals");
  }
  if (call[kTotals] && call[kTotals]->reduced.size % (call.first_pass() * kTotalWords) != 0) {
    refuse("the totals must have ", kTotalWords, " words for each pass of each part");
  }
}

}  // namespace

int64_t Rows::given_parts() const {
  const auto& totals = (*this)[kTotals];
  return totals ? totals->reduced.size / (first_pass() * kTotalWords) : 0;
}

bool Rows::has_nearer_elements() const {
  return distance(input().reduced.layouts[0].strides[0]) <=
             distance(input().kept.layouts[0].strides[0]) ||
         row_count() == 1;
}

double Rows::step_count() const {
  return 8 * double(row_count()) * (1 + length() + double(given_parts()) * kTotalWords);
}

Rows decode_rows(const EncodedCall& encoded) {
  if (encoded.inputs.size() < 2) refuse("the call needs an input and the extents");
  check_counts(encoded, encoded.inputs.size(), 1);
  const auto inputs = encoded.inputs.first(encoded.inputs.size() - 1);
  const Array &extents = encoded.inputs.back(), &output = encoded.outputs[0];
  check_arrays("inputs", inputs);
  check_ranks(encoded.outputs);
  check_overlap(inputs, encoded.outputs);

  Reader reader(encoded.words);
  read_version(reader);
  Rows call{};
  call.function = RowFunction(reader.next_within("row function", 0, kRowFunctionCount - 1));
  call.mode = RowMode(reader.next_within("mode", 0, kRowModeCount - 1));
  if (const int stage = reader.next_within("stage", -1, call.passes()); stage >= 0) {
    call.stage = stage;
  }
  const RowShapes shapes(reader.next("reduced axes"), output, extents);

  std::array<Placed, kRowRoleCount> placed;
  for (size_t position = 0; position < inputs.size(); ++position) {
    const auto role = RowRole(reader.next_within("role", 0, int(kTotals)));
    if (placed[int(role)].array) refuse("two inputs have role ", int(role));
    const bool has_elements = role == kInput || role == kMask ||
                              (role == kDirection && reads_directions(call.function, call.mode));
    const Lengths shape =
        has_elements ? shapes.of_elements()
                     : shapes.with_numbers_per_row(role == kTotals ? extents.shape.back() : 1);
    const Array& input = inputs[position];
    placed[int(role)] = {&input, shape, read_input(reader, input, shape), position};
  }
  reader.expect_end();
  if (!placed[int(kInput)].array) refuse("the call has no rows");

  const int words = call.last_pass() < call.passes() ? kTotalWords : 1;
  const Lengths shape = call.maps() ? shapes.of_elements() : shapes.with_numbers_per_row(words);
  if (!std::ranges::equal(shape, output.shape)) refuse("the output has the wrong shape");
  placed[int(kOutput)] = {&output, shape, dense_layout(shape), 0};

  const std::vector<size_t> order = in_memory_order(placed[int(kInput)]);
  for (int role = 0; role < kRowRoleCount; ++role) {
    if (placed[role].array) call.operands[role] = make_operand(placed[role], shapes, order);
  }
  check_operands(call);
  return call;
}

void rebind(Rows& rows, const EncodedCall& encoded) {
  for (int role = 0; role < kRowRoleCount; ++role) {
    if (auto& operand = rows.operands[role]) {
      const auto arrays = role == int(kOutput) ? encoded.outputs : encoded.inputs;
      operand->array.data = arrays[operand->position].data;
    }
  }
}

}  // namespace jax_ops
