// Reads the rows of a segment sum in the order of their ids, with no gaps between them.
#pragma once

#include <vector>

#include "cpu/reduce/segments.h"
#include "cpu/reduce/tile_reader.h"
#include "cpu/runtime/scratch.h"

namespace jax_ops::cpu {

class RowReader {
 public:
  // The terms come in `types.working`.
  RowReader(const Reduction& call, ReduceTypes types)
      : call_(call), reader_(call.input, types), elements_(all_elements(call)) {}

  // Calls take(terms, ids, count) on rows `begin` to `end`, a tile at a time.
  template <class Term, class Take>
  void read(int64_t begin, int64_t end, const Take& take) const {
    const int width = call_.kept.size, rows_at_once = kTileSize / width;
    Tile& tile = thread_scratch<Tile>();
    tile.offsets[0] = 0;
    for (; begin < end; begin += rows_at_once) {
      const int count = std::min<int64_t>(rows_at_once, end - begin);
      reader_.read(tile, 1, elements_, begin * width, count * width);
      with_ids(call_, [&](const auto* ids) {
        take(static_cast<const Term*>(tile.rows[0]), ids + begin, count);
      });
    }
  }

 private:
  static Loop all_elements(const Reduction& call) {
    std::vector<int64_t> shape;
    Layout layout{call.kept.layouts[0].offset, {}};
    for (const Loop* loop : {&call.reduced, &call.kept}) {
      for (int axis = loop->rank - 1; axis >= 0; --axis) {
        layout.strides[shape.size()] = loop->layouts[0].strides[axis];
        shape.push_back(loop->extents[axis]);
      }
    }
    return make_loop(shape, {layout});
  }

  const Reduction& call_;
  const TileReader reader_;
  const Loop elements_;
};

}  // namespace jax_ops::cpu
