// A cumulative sum, decoded and checked against its buffers. Backends may trust all of it.
#pragma once

#include "calls/real_view.h"

namespace jax_ops {

// The output is row-major, of shape (outer.size, along.size, inner.size). A line is the elements
// that differ only in their position along the summed axis. Summing a (2, 3, 4, 5) array along
// axis 1 gives sizes of 2, 3 and 20, and so 40 lines of length 3.
struct Scan {
  ReduceTypes types;
  Elements input;
  std::byte* output;
  Loop outer, along, inner;  // Each has one layout.

  // The fewest levels of groups that span a line, and at least one. Lines of 17 to 256 have two.
  int levels() const;

  double step_count() const { return double(outer.size) * along.size * inner.size; }
};

// The words are the version, the axis to sum along, and a layout over the axes of the output.
Scan decode_scan(const EncodedCall& encoded);
void rebind(Scan& scan, const EncodedCall& encoded);

}  // namespace jax_ops
