// An elementwise call, decoded and checked against its buffers. Backends may trust all of it.
#pragma once

#include <span>

#include "calls/encoded_call.h"
#include "calls/layout.h"
#include "calls/program.h"

namespace jax_ops {

struct ElementwiseCall {
  std::span<const Array> inputs, outputs;
  Program program;  // What to compute for each element.
  Loop loop;        // Where that element's operands lie.

  // How often it has been rebound. What was worked out from its data is stale once this changes.
  uint64_t binding = 0;

  // Whether an output lies on this input. If so, the input is contiguous, and its elements have the
  // size of the output's.
  bool is_overwritten(const Array& input) const;

  double step_count() const { return double(loop.size) * (1 + program.instructions.size() / 4); }
};

// The words are the version, the program (calls/program.h), and the layout of each input
// (calls/layout.h). All outputs have one shape.
ElementwiseCall decode_elementwise(const EncodedCall& encoded);
inline void rebind(ElementwiseCall& call, const EncodedCall&) { ++call.binding; }

}  // namespace jax_ops
