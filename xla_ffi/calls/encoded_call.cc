#include "calls/encoded_call.h"

namespace jax_ops {

void read_version(Reader& reader) {
  if (const int64_t version = reader.next("version"); version != kEncodingVersion) {
    refuse("this call is encoded in version ", version, ", but this jax_ops reads version ",
           kEncodingVersion, ": upgrade jax_ops");
  }
}

void check_counts(const EncodedCall& call, size_t inputs, size_t outputs) {
  if (call.inputs.size() != inputs) {
    refuse("the number of inputs must be ", inputs, ", not ", call.inputs.size());
  }
  if (call.outputs.size() != outputs) {
    refuse("the number of outputs must be ", outputs, ", not ", call.outputs.size());
  }
}

void check_ranks(std::span<const Array> arrays) {
  for (const Array& array : arrays) {
    if (array.shape.size() > kMaxRank) {
      refuse("rank ", array.shape.size(), " is over the limit of ", kMaxRank);
    }
  }
}

void check_arrays(const char* role, std::span<const Array> arrays) {
  if (arrays.empty() || arrays.size() > kMaxArrays) {
    refuse("a call takes 1 to ", kMaxArrays, " ", role, ", not ", arrays.size());
  }
  check_ranks(arrays);
}

}  // namespace jax_ops
