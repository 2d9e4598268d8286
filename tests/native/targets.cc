#include "targets.h"

#include "calls/elementwise.h"
#include "calls/product.h"
#include "calls/reduction.h"
#include "ffi/cpu_handlers.h"
#include "ffi/reduce_handlers.h"

namespace jax_ops::testing {
namespace {

using Words = std::span<const int64_t>;
using Arrays = const std::vector<Array>&;

double elementwise_steps(Words words, Arrays inputs, Arrays outputs) {
  const Call call = decode_call(words, inputs, outputs);
  return double(call.loop.size) * (1 + call.program.instructions.size() / 4);
}

double product_steps(Words words, Arrays inputs, Arrays outputs) {
  const Product product = decode_product(words, inputs, outputs);
  return double(product.size()) * (1 + product.inner.extent / 4);
}

template <auto decode>
double reduction_steps(Words words, Arrays inputs, Arrays outputs) {
  const Reduction reduction = decode(words, inputs.at(0), inputs.at(1), outputs.at(0));
  return double(reduction.kept.size) * reduction.reduced.size;
}

double map_reduce_steps(Words words, Arrays inputs, Arrays outputs) {
  const Reduction reduction = decode_map_reduce(words, inputs, outputs.at(0));
  const double terms = double(reduction.kept.size) * reduction.reduced.size;
  return terms * (1 + words.size() / 16);
}

double scan_steps(Words words, Arrays inputs, Arrays outputs) {
  const Scan scan = decode_scan(words, inputs.at(0), outputs.at(0));
  return double(scan.outer.size) * scan.along.size * scan.inner.size;
}

const Target kTargets[] = {
    {"jax_ops_elementwise", cpu::elementwise_handler, elementwise_steps},
    {"jax_ops_product", cpu::product_handler, product_steps},
    {"jax_ops_reduce", cpu::reduce_handler, reduction_steps<decode_reduction>},
    {"jax_ops_map_reduce", cpu::map_reduce_handler, map_reduce_steps},
    {"jax_ops_segment_sum", cpu::segment_sum_handler, reduction_steps<decode_segment_sum>},
    {"jax_ops_cumsum", cpu::cumsum_handler, scan_steps},
};

}  // namespace

std::span<const Target> all_targets() { return kTargets; }

const Target& find_target(const std::string& name) {
  for (const Target& target : kTargets) {
    if (name == target.name) return target;
  }
  throw std::runtime_error("tests/native/targets.cc lacks " + name);
}

}  // namespace jax_ops::testing
