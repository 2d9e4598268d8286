#include "calls/overlap.h"

#include "calls/reader.h"

namespace jax_ops {
namespace {

[[noreturn]] void refuse_overlap(size_t output, const char* role, size_t index) {
  refuse("output ", output, " overlaps ", role, " ", index,
         " in memory. If an older jax_ops exported this program, export it again.");
}

}  // namespace

void check_overlap(std::span<const Array> inputs, std::span<const Array> outputs,
                   InPlace in_place) {
  for (size_t output = 0; output < outputs.size(); ++output) {
    const ByteRange written(outputs[output]);
    for (size_t input = 0; input < inputs.size(); ++input) {
      const ByteRange read(inputs[input]);
      if (in_place == InPlace::kAllowed && read == written) continue;
      if (written.overlaps(read)) refuse_overlap(output, "input", input);
    }
    for (size_t other = 0; other < output; ++other) {
      if (written.overlaps(ByteRange(outputs[other]))) refuse_overlap(output, "output", other);
    }
  }
}

void place_apart(std::span<Array> inputs, std::span<Array> outputs) {
  constexpr uintptr_t kAlignment = 256;
  uintptr_t address = kAlignment;
  for (const std::span<Array> arrays : {inputs, outputs}) {
    for (Array& array : arrays) {
      array.data = reinterpret_cast<std::byte*>(address);
      address += (ByteRange(array).size / kAlignment + 1) * kAlignment;
    }
  }
}

}  // namespace jax_ops
