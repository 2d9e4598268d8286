#include "calls/product.h"

#include <algorithm>
#include <utility>

#include "calls/layout.h"
#include "calls/overlap.h"

namespace jax_ops {
namespace {

using Axis = Product::Axis;

void check_buffers(std::span<const Array> inputs, std::span<const Array> outputs) {
  if (inputs.size() != 3 && inputs.size() != 6) {
    refuse("a product takes 3 or 6 inputs, not ", inputs.size());
  }
  if (outputs.size() != 1) refuse("a product has 1 output, not ", outputs.size());
  check_ranks(inputs);
  check_ranks(outputs);
  if (outputs[0].shape.size() < 2) refuse("the result of a product must have rows and columns");
  if (const auto shape = inputs.back().shape; shape.size() != 2 || shape[0] != 0) {
    refuse("the last input of a product must have the shape (0, inner length)");
  }
}

// Makes `outer` a part of `inner`, if every array steps through the two as it would through one.
bool merge(Axis& inner, const Axis& outer) {
  if (inner.extent == 1) {
    inner = outer;
  } else if (inner.moved({}, inner.extent) == outer.strides) {
    inner.extent *= outer.extent;
  } else {
    return false;
  }
  return true;
}

// A batch that shares b is a taller a, and one that shares a is a wider b.
void add_batch_axis(Product& product, const Axis& axis) {
  const bool merged = axis.extent == 1 || (axis.strides[kB] == 0 && merge(product.rows, axis)) ||
                      (axis.strides[kA] == 0 && merge(product.columns, axis)) ||
                      (!product.batch.empty() && merge(product.batch.back(), axis));
  if (!merged) product.batch.push_back(axis);
}

}  // namespace

int64_t Product::batch_size() const {
  int64_t size = 1;
  for (const Axis& axis : batch) size *= axis.extent;
  return size;
}

Product::PerRole Product::locate(int64_t item) const {
  PerRole found = offsets;
  for (const Axis& axis : batch) {
    found = axis.moved(found, item % axis.extent);
    item /= axis.extent;
  }
  return found;
}

void Product::exchange_operands() {
  const auto exchange = [](auto& per_role) { std::swap(per_role[kA], per_role[kB]); };
  exchange(arrays);
  exchange(offsets);
  for (Axis* axis : {&rows, &columns, &inner}) exchange(axis->strides);
  for (Axis& axis : batch) exchange(axis.strides);
  std::swap(rows, columns);
  is_exchanged = !is_exchanged;
}

Product decode_product(const EncodedCall& encoded) {
  const auto& [words, inputs, outputs] = encoded;
  Reader reader(words);
  read_version(reader);
  check_buffers(inputs, outputs);
  Product product{};
  product.dtype = DType(reader.next_within("dtype", 0, kDTypeCount - 1));
  product.scaled = inputs.size() == 6;
  const Array& result = product.arrays[kResult] = outputs[0];
  const int rank = static_cast<int>(result.shape.size());
  const bool no_result = std::ranges::count(result.shape, 0) > 0;

  // The result's axes, and then the inner one.
  std::array<Axis, kMaxRank + 1> axes{};
  const int rows = rank - 2, columns = rank - 1, inner = rank;
  for (int axis = 0; axis < rank; ++axis) axes[axis].extent = result.shape[axis];
  axes[inner].extent = inputs.back().shape[1];

  for (int role = 0; role + 1 < static_cast<int>(inputs.size()); ++role) {
    // In a, the inner axis takes the place of the columns, and in b that of the rows.
    const auto axis_for = [&](int axis) -> Axis& {
      return axes[(role == kA && axis == columns) || (role == kB && axis == rows) ? inner : axis];
    };
    PerAxis shape;
    for (int axis = 0; axis < rank; ++axis) shape[axis] = axis_for(axis).extent;
    const bool unread = no_result || (role <= kB && axes[inner].extent == 0);
    const Array& input = product.arrays[role] = inputs[role];
    const Layout layout = read_layout(reader, input, {shape.data(), size_t(rank)}, unread);
    product.offsets[role] = layout.offset;
    for (int axis = 0; axis < rank; ++axis) axis_for(axis).strides[role] = layout.strides[axis];
  }
  reader.expect_end();
  check_overlap(inputs, outputs);
  if (no_result) return product;

  int64_t stride = 1;
  for (int axis = columns; axis >= 0; stride *= axes[axis--].extent) {
    axes[axis].strides[kResult] = stride;
  }
  product.rows = axes[rows];
  product.columns = axes[columns];
  product.inner = axes[inner];
  for (int axis = rows - 1; axis >= 0; --axis) add_batch_axis(product, axes[axis]);
  return product;
}

void rebind(Product& product, const EncodedCall& encoded) {
  for (size_t role = 0; role + 1 < encoded.inputs.size(); ++role) {
    product.arrays[role].data = encoded.inputs[role].data;
  }
  product.arrays[kResult].data = encoded.outputs[0].data;
  if (product.is_exchanged) std::swap(product.arrays[kA].data, product.arrays[kB].data);
}

}  // namespace jax_ops
