// How a shard's terms fall into the chains of a product that is relayed from device to device.
#pragma once

#include "core/product_order.h"
#include "core/types.h"

namespace jax_ops {

// With 200 terms in the unfinished chain and 600 here, the head has 56, the body 512 and the tail
// 32. The last shard has no tail, since its short chain is the last of all.
struct Turn {
  int64_t head = 0;  // These terms extend the unfinished chain.
  bool ends_head = false;
  int64_t body = 0;  // These make chains of their own.
  int64_t tail = 0;  // These start the chain that is left unfinished.

  // words[0] counts the terms in the unfinished chain, and is negative if the shard has nothing to
  // do yet or any more. words[1] says whether the shard is the last.
  Turn(const int32_t* words, int64_t terms, bool carries_chains) {
    if (words[0] < 0) return;
    const int room = carries_chains ? (kChainLength - words[0] % kChainLength) % kChainLength : 0;
    const bool is_last = words[1] || !carries_chains;
    head = terms < room ? terms : room;
    ends_head = room > 0 && (head == room || is_last);
    tail = is_last ? 0 : (terms - head) % kChainLength;
    body = terms - head - tail;
  }
};

}  // namespace jax_ops
