#include "calls/scan.h"

#include <algorithm>
#include <bit>

namespace jax_ops {

int Scan::levels() const {
  return std::max<int>(ceil_div(std::bit_width(uint64_t(along.size - 1)), kScanBits), 1);
}

Scan decode_scan(const EncodedCall& encoded) {
  check_counts(encoded, 1, 1);
  const Array &input = encoded.inputs[0], &output = encoded.outputs[0];
  Reader reader(encoded.words);
  read_version(reader);
  const int axis = reader.next_within("axis", 0, int(output.shape.size()) - 1);
  auto [array, offset, axes] = read_view(reader, input, output.shape, {}, output);
  const StridedAxes outer = take_axes(axes, 0, axis), along = take_axes(axes, 0, 1);
  const DType result = part_of(output.dtype);
  if (result == DType::kBool) refuse("there is no cumulative sum in bool");
  return {{part_of(input.dtype), result, working_dtype(result), result},
          array,
          output.data,
          loop_over(outer, offset),
          loop_over(along),
          loop_over(axes)};
}

void rebind(Scan& scan, const EncodedCall& encoded) {
  scan.input.data = encoded.inputs[0].data;
  scan.output = encoded.outputs[0].data;
}

}  // namespace jax_ops
