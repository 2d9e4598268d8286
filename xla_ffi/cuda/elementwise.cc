#include "cuda/elementwise.h"

#include <cstdlib>
#include <utility>

#include "cuda/source.h"
#include "cuda/variant.h"

namespace jax_ops::cuda {
namespace {

// A shorter side would leave most of a tile empty.
constexpr int kShortestTileSide = 16;

// The inputs that are contiguous along this axis, and not along the innermost.
uint64_t inputs_along(const Loop& loop, int axis) {
  uint64_t found = 0;
  for (size_t i = 0; i < loop.layouts.size(); ++i) {
    const PerAxis& strides = loop.layouts[i].strides;
    if (std::abs(strides[axis]) == 1 && std::abs(strides[0]) > 1) found |= uint64_t{1} << i;
  }
  return found;
}

// The axis for the rows of tiles, or 0 if the loop needs none.
int choose_tile_axis(const Loop& loop) {
  if (loop.rank > kUnrolledRank || loop.extents[0] < kShortestTileSide) return 0;
  for (int axis = 1; axis < loop.rank; ++axis) {
    if (loop.extents[axis] >= kShortestTileSide && inputs_along(loop, axis)) return axis;
  }
  return 0;
}

// The arguments are those of a loop over tiles, and then the rest of TileArguments.
Launch launch_tiles(ElementwiseCall& call, int axis, const Variant& variant) {
  Loop& loop = call.loop;
  PerAxis output_strides{};
  for (int64_t i = 0, stride = 1; i < loop.rank; stride *= loop.extents[i++]) {
    output_strides[i] = stride;
  }
  std::swap(loop.extents[1], loop.extents[axis]);
  std::swap(output_strides[1], output_strides[axis]);
  for (Layout& layout : loop.layouts) std::swap(layout.strides[1], layout.strides[axis]);

  const uint64_t columns = loop.extents[0], rows = loop.extents[1];
  loop.extents[0] = ceil_div(columns, kTileRowThreads * variant.width);
  loop.extents[1] = ceil_div(rows, kTileRows);
  while (loop.rank < kUnrolledRank) loop.extents[loop.rank++] = 1;
  std::vector<uint64_t> words = pack_arguments(call, variant);
  words.insert(words.end(), {columns, rows});
  words.insert(words.end(), output_strides.begin(), output_strides.begin() + kUnrolledRank);
  return {loop.size / int64_t(columns * rows) * loop.extents[0] * loop.extents[1],
          std::move(words)};
}

}  // namespace

Plan plan_elementwise(const EncodedCall& encoded) {
  ElementwiseCall call = decode_elementwise(encoded);
  if (call.loop.size == 0) return plan_empty_call();
  Variant variant = choose_variant(call, choose_width(call));

  Plan plan;
  if (const int axis = choose_tile_axis(call.loop)) {
    variant.transposed_inputs = inputs_along(call.loop, axis);
    variant.index_bits = 32;  // It counts blocks.
    plan.launches.push_back(launch_tiles(call, axis, variant));
  } else {
    plan.launches.emplace_back(ceil_div(call.loop.size, kBlockThreads * variant.width),
                               pack_arguments(call, variant));
  }
  plan.kernel.key = "elementwise " + program_key(call.program, variant);
  plan.kernel.write_source = [program = std::move(call.program), variant] {
    return write_source(program, variant);
  };
  return plan;
}

}  // namespace jax_ops::cuda
