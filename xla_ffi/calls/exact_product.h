// The calls of exact products, decoded and checked against their buffers. Backends may trust them.
#pragma once

#include "calls/product.h"
#include "core/exact_product_forms.h"

namespace jax_ops {

// Its dtype is a float or complex one. In an unrounded form it has no scales, and the result's
// offsets and strides count whole totals, of `words()` words each.
struct ExactProduct : Product {
  ExactForm form;

  int parts() const { return part_count(dtype); }
  int words() const { return parts() * words_per_part(form, dtype); }
  double step_count() const { return double(size()) * (8 + 4.0 * inner.extent); }
};

// As `decode_product`, with the form as one more word at the end. A rounded result has a float
// dtype, or a complex one if the product does. Any other is uint32, with the words as a last axis.
ExactProduct decode_exact_product(const EncodedCall& encoded);

// The words are the version, the accumulator's dtype and the form. The inputs are the totals, of
// shape (size, shards, words), and then c, alpha and beta, or none of them. Those and the outputs,
// which are the result and whether each element of it is in doubt, have the shape (size,).
ExactMerge decode_exact_merge(const EncodedCall& encoded);
void rebind(ExactMerge& merge, const EncodedCall& encoded);

}  // namespace jax_ops
