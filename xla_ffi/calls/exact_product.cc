#include "calls/exact_product.h"

#include <algorithm>

#include "calls/overlap.h"

namespace jax_ops {
namespace {

ExactForm read_form(Reader& reader, ExactForm first) {
  return ExactForm(reader.next_within("form", int(first), int(ExactForm::kAccumulator)));
}

void check_inexact(DType dtype) {
  if (dtype < DType::kFloat8E4M3FN) refuse("there is no exact product in ", name_of(dtype));
}

void check_result(DType dtype, DType result) {
  check_inexact(result);
  if (is_complex(result) && !is_complex(dtype)) refuse("a real product has no complex result");
}

void check_words(const Array& totals, int words) {
  if (totals.dtype != DType::kUint32 || totals.shape.empty() || totals.shape.back() != words) {
    refuse("unrounded totals must be uint32, with a last axis of length ", words);
  }
}

}  // namespace

ExactProduct decode_exact_product(const EncodedCall& encoded) {
  const auto& [words, inputs, outputs] = encoded;
  Reader start(words);
  read_version(start);
  Reader end(words.last(1));
  const ExactForm form = read_form(end, ExactForm::kRounded);
  if (outputs.size() != 1) refuse("a product has 1 output, not ", outputs.size());
  Array result = outputs[0];
  if (form != ExactForm::kRounded && !result.shape.empty()) {
    result.shape = result.shape.first(result.shape.size() - 1);
  }
  const ExactProduct product = {
      decode_product({words.first(words.size() - 1), inputs, {&result, 1}}), form};
  check_inexact(product.dtype);
  if (form == ExactForm::kRounded) {
    check_result(product.dtype, result.dtype);
  } else {
    if (product.scaled) refuse("unrounded totals have no scales");
    check_words(outputs[0], product.words());
    check_overlap(inputs, outputs);
  }
  return product;
}

ExactMerge decode_exact_merge(const EncodedCall& encoded) {
  const auto& [words, inputs, outputs] = encoded;
  Reader reader(words);
  read_version(reader);
  const auto accumulator =
      DType(reader.next_within("dtype", int(DType::kFloat32), int(DType::kComplex128)));
  const ExactForm form = read_form(reader, ExactForm::kEstimate);
  reader.expect_end();
  check_counts(encoded, inputs.size() > 1 ? 4 : 1, 2);

  const Array& totals = inputs[0];
  check_words(totals, part_count(accumulator) * words_per_part(form, accumulator));
  if (totals.shape.size() != 3) refuse("unrounded totals must have 3 axes");
  const auto check_array = [&](const Array& array, DType dtype) {
    if (array.dtype != dtype || !std::ranges::equal(array.shape, totals.shape.first(1))) {
      refuse("an array of the merge must be ", name_of(dtype), "[", totals.shape[0], "]");
    }
  };
  for (const Array& scale : inputs.subspan(1)) check_array(scale, accumulator);
  check_result(accumulator, outputs[0].dtype);
  check_array(outputs[0], outputs[0].dtype);
  check_array(outputs[1], DType::kBool);
  check_overlap(inputs, outputs);

  ExactMerge merge = {};
  merge.form = form;
  merge.accumulator = int(accumulator);
  merge.result_dtype = int(outputs[0].dtype);
  merge.shards = totals.shape[1];
  merge.size = totals.shape[0];
  merge.is_scaled = inputs.size() > 1;
  rebind(merge, encoded);
  return merge;
}

void rebind(ExactMerge& merge, const EncodedCall& encoded) {
  merge.totals = reinterpret_cast<const uint32_t*>(encoded.inputs[0].data);
  for (size_t i = 1; i < encoded.inputs.size(); ++i) merge.scales[i - 1] = encoded.inputs[i].data;
  merge.result = encoded.outputs[0].data;
  merge.in_doubt = reinterpret_cast<bool*>(encoded.outputs[1].data);
}

}  // namespace jax_ops
