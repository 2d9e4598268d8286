#include "calls/product_relay.h"

#include <algorithm>

#include "calls/overlap.h"

namespace jax_ops {

ProductRelay decode_product_relay(const EncodedCall& encoded) {
  check_counts(encoded, 5, 1);
  const auto& [words, inputs, outputs] = encoded;
  const Array &state = inputs[2], &turn = inputs[3], &output = outputs[0];
  if (state.dtype != output.dtype || !std::ranges::equal(state.shape, output.shape) ||
      state.shape.empty() || state.shape[0] == 0) {
    refuse("the state must have the type of the output, with a first axis of planes");
  }
  if (turn.dtype != DType::kInt32 || element_count(turn.shape) != 2) {
    refuse("the turn must be two int32");
  }
  const std::array others = {inputs[0], inputs[1], turn};
  check_overlap(others, outputs);
  check_overlap({&state, 1}, outputs, InPlace::kAllowed);

  const std::array operands = {inputs[0], inputs[1], inputs[4]};
  const Array totals = {output.data, output.dtype, output.shape.subspan(1)};
  ProductRelay relay{};
  relay.product = decode_product({words, operands, {&totals, 1}});
  const DType dtype = relay.product.accumulator();
  if (state.dtype != dtype) refuse("the state must be ", name_of(dtype));
  if (is_complex(dtype) && (inputs[0].dtype != dtype || inputs[1].dtype != dtype)) {
    refuse("the operands must be ", name_of(dtype));
  }
  if (state.shape[0] != 1 && state.shape[0] != (is_complex(dtype) ? 3 : 2)) {
    refuse("the state cannot have ", state.shape[0], " planes");
  }
  relay.planes = state.shape[0];
  rebind(relay, encoded);
  return relay;
}

void rebind(ProductRelay& relay, const EncodedCall& encoded) {
  for (const Role role : {kA, kB}) relay.product.arrays[role].data = encoded.inputs[role].data;
  relay.product.arrays[kResult].data = encoded.outputs[0].data;
  relay.state = encoded.inputs[2].data;
  relay.turn = reinterpret_cast<const int32_t*>(encoded.inputs[3].data);
}

}  // namespace jax_ops
