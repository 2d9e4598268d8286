// An elementwise call, decoded and checked against its buffers. Backends may trust all of it.
#pragma once

#include <span>
#include <vector>

#include "calls/layout.h"
#include "calls/program.h"

namespace jax_ops {

// Exported programs hold the encoding, so every version that was ever released stays readable.
inline constexpr int kEncodingVersion = 1;

// The first word of every kind of call. Throws std::invalid_argument if it is unknown.
void read_version(Reader& reader);

// Throws std::invalid_argument if their number or a rank is out of range.
void check_arrays(const char* role, std::span<const Array> arrays);

struct Call {
  std::vector<Array> inputs, outputs;
  Program program;
  Loop loop;

  // Such an input is contiguous, and its elements are the size of the output's.
  bool is_overwritten(const Array& input) const;
};

// `words` are the version, the program and the layouts. Throws std::invalid_argument on any fault.
Call decode_call(std::span<const int64_t> words, std::vector<Array> inputs,
                 std::vector<Array> outputs);

}  // namespace jax_ops
