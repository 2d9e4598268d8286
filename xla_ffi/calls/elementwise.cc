#include "calls/elementwise.h"

#include <algorithm>
#include <utility>

#include "calls/overlap.h"

namespace jax_ops {
namespace {

// Each element must be read by the very step that overwrites it.
void check_aliasing(const Call& call) {
  check_overlap(call.inputs, call.outputs, InPlace::kAllowed);
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Array& input = call.inputs[i];
    const Layout& layout = call.loop.layouts[i];
    for (const Array& output : call.outputs) {
      if (input.data == output.data && (size_of(input.dtype) != size_of(output.dtype) ||
                                        layout.offset != 0 || !call.loop.is_contiguous(layout))) {
        refuse("input ", i, " shares a buffer with an output, but not its layout");
      }
    }
  }
}

}  // namespace

void check_arrays(const char* role, std::span<const Array> arrays) {
  if (arrays.empty() || arrays.size() > kMaxArrays) {
    refuse("a call takes 1 to ", kMaxArrays, " ", role, ", not ", arrays.size());
  }
  for (const Array& array : arrays) {
    if (array.shape.size() > kMaxRank) {
      refuse("rank ", array.shape.size(), " is over the limit of ", kMaxRank);
    }
  }
}

void read_version(Reader& reader) {
  if (const int64_t version = reader.next("version"); version != kEncodingVersion) {
    refuse("this call is encoded in version ", version, ", but this jax_ops reads version ",
           kEncodingVersion, ": upgrade jax_ops");
  }
}

bool Call::is_overwritten(const Array& input) const {
  return std::ranges::count(outputs, input.data, &Array::data) > 0;
}

Call decode_call(std::span<const int64_t> words, std::vector<Array> inputs,
                 std::vector<Array> outputs) {
  Reader reader(words);
  read_version(reader);
  check_arrays("inputs", inputs);
  check_arrays("outputs", outputs);
  const auto shape = outputs.front().shape;
  for (const Array& output : outputs) {
    if (!std::ranges::equal(output.shape, shape)) refuse("the outputs differ in shape");
  }

  Program program = read_program(reader, inputs, outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (program.output_dtype(i) != outputs[i].dtype) {
      refuse("the program gives ", name_of(program.output_dtype(i)), " but its output array is ",
             name_of(outputs[i].dtype));
    }
  }
  Loop loop = read_loop(reader, inputs, shape);
  reader.expect_end();
  Call call{std::move(inputs), std::move(outputs), std::move(program), std::move(loop)};
  if (call.loop.size > 0) check_aliasing(call);
  return call;
}

}  // namespace jax_ops
