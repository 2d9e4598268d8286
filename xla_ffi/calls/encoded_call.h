// A call as XLA hands it over, and the checks that every kind of call starts with.
#pragma once

#include <span>

#include "calls/array.h"
#include "calls/reader.h"

namespace jax_ops {

// Exported programs hold the encoding, so every version that was ever released stays readable.
inline constexpr int kEncodingVersion = 1;

// A call has at most this many inputs, and at most this many outputs.
inline constexpr int kMaxArrays = 64;

// Nothing in it has been checked. Each kind of call has a decoder, which turns this into a type
// that the backends may trust, or else throws std::invalid_argument. A decoder never touches the
// data. Its result may refer to these arrays, so they must outlive it.
//
// Every decoded type has `step_count()`, a rough measure of the time that the call takes. The
// fuzzer asks for it to leave out calls that are too long to run.
//
// `rebind(decoded, encoded)` updates a decoded call after the arrays that it was decoded from have
// been given other addresses. They must overlap just as they did, which the caller checks.
struct EncodedCall {
  std::span<const int64_t> words;  // The attribute named "call".
  std::span<const Array> inputs, outputs;
};

// Reads the first word of a call, and refuses a version that this build does not know.
void read_version(Reader& reader);

// Refuses a call that has any other number of inputs or outputs.
void check_counts(const EncodedCall& call, size_t inputs, size_t outputs);

// Refuses an array whose rank is over the limit.
void check_ranks(std::span<const Array> arrays);

// Checks the ranks, and that there are 1 to kMaxArrays arrays. `role` is "inputs" or "outputs".
void check_arrays(const char* role, std::span<const Array> arrays);

}  // namespace jax_ops
