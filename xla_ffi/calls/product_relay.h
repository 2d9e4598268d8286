// One shard's turn in a product whose inner axis lies on several devices. It takes what the shards
// before it have left, goes on in the order of core/product_order.h, and leaves that for the next.
#pragma once

#include "calls/product.h"

namespace jax_ops {

// The state has a first axis of planes, and then the axes of the result. Plane 0 has the totals.
// Unless every shard holds whole chains, plane 1 has the unfinished chains. Complex ones take two
// planes: the chains of a.re with both parts of b, and then those of a.im.
struct ProductRelay {
  Product product;  // Its result is plane 0 of the output.
  int planes;
  const std::byte* state;  // It may be the output itself.
  const int32_t* turn;     // It is data: see Turn.

  double step_count() const { return product.step_count(); }
};

// The inputs are a and b; the state, in the accumulator's dtype; two int32 for the turn; and an
// empty array of shape (0, inner length). The output is the new state. The words are those of a
// product. Complex operands must have the accumulator's dtype.
ProductRelay decode_product_relay(const EncodedCall& encoded);
void rebind(ProductRelay& relay, const EncodedCall& encoded);

}  // namespace jax_ops
