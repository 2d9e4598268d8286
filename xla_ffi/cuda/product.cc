#include "cuda/product.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "calls/product_relay.h"
#include "cuda/device/product/arguments.h"
#include "cuda/reduce_common.h"
#include "cuda/runtime/hash.h"

namespace jax_ops::cuda {
namespace {

static_assert(kMaxBatchRank == kMaxRank - 2);

// About the number of multiprocessors of a large GPU.
constexpr int kEnoughBlocks = 128;

// With fewer rows or columns, a product is skinny.
constexpr int kFewestTileLines = 8;

constexpr int kSmallestSide = 2;

enum class Form : uint8_t { kWhole, kRelay, kLong };

// All that a kernel's source depends on.
struct ProductVariant {
  uint8_t side;  // Of each thread's tile; 0 for the skinny kernel.
  Form form;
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
  const uint64_t coalescing =
      adjacent ? std::min<int64_t>(product.columns.extent, kWarpThreads) : 1;
  return std::max<int>(kBlockThreads / sharing, std::bit_floor(coalescing));
}

ProductAxis to_argument(const Product::Axis& axis) {
  ProductAxis argument = {axis.extent, {}};
  std::ranges::copy(axis.strides, argument.strides);
  return argument;
}

std::string write_types(DType dtype, const std::array<DType, kRoleCount>& arrays) {
  const auto spelled = [](DType each) { return "DType(" + std::to_string(int(each)) + ")"; };
  std::string text = "ProductTypes<" + spelled(dtype);
  for (const DType each : arrays) text += ", " + spelled(each);
  return text + ">";
}

Source write_source(const ProductVariant& variant) {
  std::string parameters = write_types(variant.dtype, variant.arrays);
  std::string kind = variant.side ? "tiled" : "skinny", arguments = "ProductArguments";
  if (variant.form == Form::kRelay) kind = "relay", arguments = "RelayArguments";
  if (variant.form == Form::kLong) {
    kind = "long", arguments = "LongProductArguments";
    std::array<DType, kRoleCount> plain = variant.arrays;
    plain[kC] = plain[kAlpha] = plain[kBeta] = DType::kNone;
    plain[kResult] = accumulator_of(variant.dtype);
    parameters += ", " + write_types(variant.dtype, plain);
  }
  if (kind != "skinny") parameters += ", " + std::to_string(variant.side);

  const std::string op = variant.arrays[kC] == DType::kNone ? "matmul" : "gemm";
  const std::string name =
      "jax_ops_" + op + "_" + name_of(variant.dtype) + "_" + kind + "_" + hash_of(parameters);
  std::string text = "#include \"cuda/device/product/" + kind + ".h\"\n";
  text += "namespace jax_ops::JAX_OPS_ISA {\n";
  text += "extern \"C\" __global__ void __launch_bounds__(cuda::kBlockThreads)\n";
  text += name + "(const __grid_constant__ cuda::" + arguments + " arguments) {\n";
  text += "  multiply_" + kind + "<" + parameters + ">(arguments);\n}\n}\n";
  return {name, text};
}

Kernel kernel_of(const Product& product, int side, Form form) {
  ProductVariant variant = {uint8_t(side), form, product.dtype, {}};
  for (int role = 0; role < kRoleCount; ++role) {
    const bool present = product.scaled || role == kA || role == kB || role == kResult;
    variant.arrays[role] = present ? product.arrays[role].dtype : DType::kNone;
  }
  Kernel kernel{"product ", [variant] { return write_source(variant); }};
  add_to_key(kernel.key, variant.side, variant.form, variant.dtype, variant.arrays);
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

namespace {

// Neighbouring threads take neighbouring columns.
void orient(Product& product) {
  const bool is_tiled = choose_side(product) > 0;
  if (is_tiled ? product.rows.strides[kResult] == 1
               : product.rows.extent > product.columns.extent) {
    product.exchange_operands();
  }
}

int64_t count_blocks(const Product& product, int side) {
  return side ? count_tiles(product, side)
              : ceil_div(product.size(), choose_block_results(product));
}

Plan plan_in_one_launch(const Product& product) {
  const int side = choose_side(product);
  return {kernel_of(product, side, Form::kWhole),
          {Launch(count_blocks(product, side), to_words(to_arguments(product)))}};
}

// `count` chains of `depth` terms from chain `first` on, as a batch of plain products.
Product chains_of(const Product& product, int64_t first, int64_t count, int64_t depth,
                  std::byte* sums) {
  Product chains = product;
  chains.arrays[kResult] = {sums, product.accumulator(), {}};
  chains.offsets = product.inner.moved(product.offsets, first * kChainLength);
  chains.inner.extent = depth;
  chains.batch.push_back({count, product.inner.moved({}, kChainLength)});
  chains.batch.back().strides[kResult] = product.size();
  return chains;
}

}  // namespace

Plan plan_product(const EncodedCall& encoded) {
  Product product = decode_product(encoded);
  if (product.size() == 0) return plan_empty_call();
  orient(product);
  return plan_in_one_launch(product);
}

// The scratch is a row of slots, each with room for all the results. The first holds the totals of
// the earlier waves, and each of the others a chain of this wave.
Plan plan_long_product(const EncodedCall& encoded) {
  const auto [without_scratch, scratch] = split_off_scratch(encoded);
  Product product = decode_product(without_scratch);
  if (product.size() == 0) return plan_empty_call();
  orient(product);
  const int size = size_of(product.accumulator());
  const int64_t wave = scratch.shape[0] / size / product.size() - 1;
  const int64_t chains = ceil_div(product.inner.extent, kChainLength);
  if (wave < 2 || chains < 2 || product.batch.size() == kMaxBatchRank) {
    return plan_in_one_launch(product);
  }

  const auto slot = [&](int64_t index) { return scratch.data + index * size * product.size(); };
  const int side =
      choose_side(chains_of(product, 0, std::min(wave, chains), kChainLength, nullptr));
  Plan plan{kernel_of(product, side, Form::kLong), {}};
  const auto multiply = [&](const Product& part) {
    if (part.size() == 0) return;
    const LongProductArguments arguments = {to_arguments(part), LongStage::kMultiply, {}, {}};
    plan.launches.emplace_back(count_blocks(part, side), to_words(arguments));
  };
  for (int64_t first = 0; first < chains; first += wave) {
    const int64_t count = std::min(wave, chains - first);
    const bool is_first = first == 0, is_last = first + count == chains;
    const int64_t rest = is_last ? product.inner.extent % kChainLength : 0;
    const int64_t whole = rest ? count - 1 : count;
    multiply(chains_of(product, first, whole, kChainLength, slot(1)));
    if (rest) multiply(chains_of(product, first + whole, 1, rest, slot(1 + whole)));

    Product sums = product;
    sums.inner.extent = (is_first ? count : 1 + count) * kChainLength;
    sums.columns.strides[kB] = 1;  // In a slot, neighbouring results lie side by side.
    const LongProductArguments arguments = {to_arguments(sums),
                                            is_last ? LongStage::kAddAndFinish : LongStage::kAdd,
                                            slot(is_first ? 1 : 0), slot(0)};
    plan.launches.emplace_back(count_blocks(sums, 0), to_words(arguments));
  }
  return plan;
}

// Only the tiled kernel can go on from an unfinished chain, so it takes skinny products too.
Plan plan_product_relay(const EncodedCall& encoded) {
  const auto [product, planes, state, turn] = decode_product_relay(encoded);
  if (product.size() == 0) return plan_empty_call();
  const int side = std::max(choose_side(product), kSmallestSide);
  const RelayArguments arguments = {to_arguments(product), planes, state, turn};
  return {kernel_of(product, side, Form::kRelay),
          {Launch(count_tiles(product, side), to_words(arguments))}};
}

}  // namespace jax_ops::cuda
