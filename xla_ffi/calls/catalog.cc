#include "calls/catalog.h"

#include <utility>

#include "families/all.h"

namespace jax_ops {
namespace {

template <class TheOp, int... kDType>
constexpr OpInfo describe(std::integer_sequence<int, kDType...>) {
  if constexpr (TheOp::kArity == 0) {
    return {};
  } else {
    return {TheOp::kName,
            TheOp::kHeader,
            TheOp::kArity,
            TheOp::kKind,
            {baseline::result_dtype<TheOp, DType(kDType)>()...}};
  }
}

template <int... kCode>
constexpr std::array<OpInfo, kOpCodeLimit> describe_all(std::integer_sequence<int, kCode...>) {
  return {describe<baseline::Op<kCode>>(std::make_integer_sequence<int, kDTypeCount>())...};
}

constexpr auto kCatalog = describe_all(std::make_integer_sequence<int, kOpCodeLimit>());

}  // namespace

const OpInfo* find_op(int64_t code) {
  return code >= 0 && code < kOpCodeLimit && kCatalog[code].name ? &kCatalog[code] : nullptr;
}

}  // namespace jax_ops
