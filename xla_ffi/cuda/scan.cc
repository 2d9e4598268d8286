#include "cuda/scan.h"

#include "calls/scan.h"
#include "cuda/reduce_common.h"
#include "cuda/variant.h"

namespace jax_ops::cuda {

Plan plan_scan(const EncodedCall& encoded) {
  const auto [without_scratch, scratch] = split_off_scratch(encoded);
  const Scan call = decode_scan(without_scratch);
  const int64_t lines = call.outer.size * call.inner.size, length = call.along.size;
  if (lines * length == 0) return plan_empty_call();
  const int64_t needed = length / (kScanGroup - 1) * lines * size_of(call.types.working);
  if (scratch.shape[0] < needed) refuse("the scratch must have ", needed, " bytes");

  Plan plan;
  plan.kernel = {kernel_key("cumsum", call.types), [types = call.types] {
                   return write_kernel("cumsum", "scan", "ScanArguments", write_types(types),
                                       types);
                 }};
  ScanArguments arguments{};
  arguments.levels = call.levels();
  arguments.input = first_element(call.input, call.types, call.outer);
  arguments.output = call.output;
  arguments.sums = scratch.data;
  arguments.length = length;
  arguments.stride = call.along.layouts[0].strides[0];
  arguments.outer = to_strided(call.outer);
  arguments.inner = to_strided(call.inner);
  // A line of one group has no sums to pass up, so it needs only the last launch.
  const int first_level = call.levels() == 1 ? 1 : 0;
  for (int level = first_level; level <= call.levels(); ++level) {
    const int64_t groups = ceil_div(length >> (kScanBits * (level % call.levels())), kScanGroup);
    arguments.level = level;
    arguments.groups = make_axis(groups, 64);
    arguments.thread_count = groups * lines;
    plan.launches.emplace_back(ceil_div(arguments.thread_count, kBlockThreads),
                               to_words(arguments));
  }
  return plan;
}

}  // namespace jax_ops::cuda
