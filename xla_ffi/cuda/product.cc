#include "cuda/product.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "calls/product_relay.h"
#include "cuda/device/product_arguments.h"
#include "cuda/runtime/hash.h"

namespace jax_ops::cuda {
namespace {

static_assert(kMaxBatchRank == kMaxRank - 2);

// About the number of multiprocessors of a large GPU.
constexpr int kEnoughBlocks = 128;

// With fewer rows or columns, a product is skinny.
constexpr int kFewestTileLines = 8;

constexpr int kSmallestSide = 2;
constexpr int kWarp = 32;

// All that a kernel's source depends on.
struct ProductVariant {
  uint8_t side;  // Of each thread's tile; 0 for the skinny kernel.
  bool relays;
  DType dtype;
  std::array<DType, kRoleCount> arrays;
};

int64_t count_tiles(const Product& product, int side) {
  return product.batch_size() * ceil_div(product.rows.extent, side * kThreadSide) *
         ceil_div(product.columns.extent, side * kThreadSide);
}

// A thread's chains and totals take up to 128 of its 255 registers.
int choose_side(const Product& product) {
  const int64_t lines = std::min(product.rows.extent, product.columns.extent);
  if (lines < kFewestTileLines) return 0;
  int side = 32 / size_of(product.accumulator());
  while (side > kSmallestSide &&
         (count_tiles(product, side) < kEnoughBlocks || lines <= side / 2 * kThreadSide)) {
    side /= 2;
  }
  return side;
}

// As many threads share a result as it has chains, unless neighbouring results lie side by side in
// b: then a warp's loads coalesce if it takes one chain of each.
int choose_block_results(const Product& product) {
  const uint64_t chains = ceil_div(product.inner.extent, kChainLength);
  const int sharing = std::bit_floor(std::clamp<uint64_t>(chains, 1, kBlockThreads));
  const bool adjacent = std::abs(product.columns.strides[kB]) == 1;
  const uint64_t coalescing = adjacent ? std::min<int64_t>(product.columns.extent, kWarp) : 1;
  return std::max<int>(kBlockThreads / sharing, std::bit_floor(coalescing));
}

ProductAxis to_argument(const Product::Axis& axis) {
  ProductAxis argument = {axis.extent, {}};
  std::ranges::copy(axis.strides, argument.strides);
  return argument;
}

Source write_source(const ProductVariant& variant) {
  const auto spelled = [](DType dtype) { return "DType(" + std::to_string(int(dtype)) + ")"; };
  std::string parameters = "ProductTypes<" + spelled(variant.dtype);
  for (const DType dtype : variant.arrays) parameters += ", " + spelled(dtype);
  parameters += variant.side ? ">, " + std::to_string(variant.side) : ">";

  const std::string kind = variant.relays ? "relay" : variant.side ? "tiled" : "skinny";
  const std::string op = variant.arrays[kC] == DType::kNone ? "matmul" : "gemm";
  const std::string name =
      "jax_ops_" + op + "_" + name_of(variant.dtype) + "_" + kind + "_" + hash_of(parameters);
  std::string text = "#include \"cuda/device/product_" + kind + ".h\"\n";
  text += "namespace jax_ops::JAX_OPS_ISA {\n";
  text += "extern \"C\" __global__ void __launch_bounds__(cuda::kBlockThreads)\n";
  const std::string arguments = variant.relays ? "RelayArguments" : "ProductArguments";
  text += name + "(const __grid_constant__ cuda::" + arguments + " arguments) {\n";
  text += "  multiply_" + kind + "<" + parameters + ">(arguments);\n}\n}\n";
  return {name, text};
}

Kernel kernel_of(const Product& product, int side, bool relays) {
  ProductVariant variant = {uint8_t(side), relays, product.dtype, {}};
  for (int role = 0; role < kRoleCount; ++role) {
    const bool present = product.scaled || role == kA || role == kB || role == kResult;
    variant.arrays[role] = present ? product.arrays[role].dtype : DType::kNone;
  }
  Kernel kernel{"product ", [variant] { return write_source(variant); }};
  add_to_key(kernel.key, variant.side, variant.relays, variant.dtype, variant.arrays);
  return kernel;
}

}  // namespace

ProductArguments to_arguments(const Product& product) {
  ProductArguments arguments = {};
  for (int role = 0; role < kRoleCount; ++role) {
    const Array& array = product.arrays[role];
    arguments.data[role] = array.data + product.offsets[role] * size_of(array.dtype);
  }
  arguments.rows = to_argument(product.rows);
  arguments.columns = to_argument(product.columns);
  arguments.inner = to_argument(product.inner);
  arguments.size = product.size();
  arguments.block_results = choose_block_results(product);
  arguments.batch_rank = product.batch.size();
  std::ranges::transform(product.batch, arguments.batch, to_argument);
  return arguments;
}

Plan plan_product(const EncodedCall& encoded) {
  Product product = decode_product(encoded);
  if (product.size() == 0) return plan_empty_call();
  const int side = choose_side(product);
  // Neighbouring threads take neighbouring columns.
  if (side ? product.rows.strides[kResult] == 1 : product.rows.extent > product.columns.extent) {
    product.exchange_operands();
  }
  const ProductArguments arguments = to_arguments(product);
  const int64_t blocks =
      side ? count_tiles(product, side) : ceil_div(arguments.size, arguments.block_results);
  return {kernel_of(product, side, false), {Launch(blocks, to_words(arguments))}};
}

// Only the tiled kernel can go on from an unfinished chain, so it takes skinny products too.
Plan plan_product_relay(const EncodedCall& encoded) {
  const auto [product, planes, state, turn] = decode_product_relay(encoded);
  if (product.size() == 0) return plan_empty_call();
  const int side = std::max(choose_side(product), kSmallestSide);
  const RelayArguments arguments = {to_arguments(product), planes, state, turn};
  return {kernel_of(product, side, true),
          {Launch(count_tiles(product, side), to_words(arguments))}};
}

}  // namespace jax_ops::cuda
