#include "cuda/exact_product.h"

#include <algorithm>

#include "calls/exact_product.h"
#include "cuda/device/exact_product/arguments.h"
#include "cuda/product.h"
#include "cuda/runtime/hash.h"

namespace jax_ops::cuda {
namespace {

// With fewer rows or columns, a product is skinny.
constexpr int kFewestTileLines = 8;

// A kernel that calls `function<parameters>(arguments)`, from a header of cuda/device/.
Source write_source(const std::string& prefix, const std::string& header,
                    const std::string& function, const std::string& parameters,
                    const std::string& arguments) {
  const std::string name = "jax_ops_exact_" + prefix + "_" + hash_of(parameters);
  std::string text = "#include \"cuda/device/exact_product/" + header + ".h\"\n";
  text += "namespace jax_ops::JAX_OPS_ISA {\n";
  text += "extern \"C\" __global__ void __launch_bounds__(cuda::kBlockThreads)\n";
  text += name + "(const __grid_constant__ " + arguments + " arguments) {\n";
  text += "  " + function + "<" + parameters + ">(arguments);\n}\n}\n";
  return {name, text};
}

Kernel kernel_of(const ExactProduct& product, bool is_tiled) {
  std::array<DType, kRoleCount> arrays;
  for (int role = 0; role < kRoleCount; ++role) {
    const bool present = product.scaled || role == kA || role == kB || role == kResult;
    arrays[role] = present ? product.arrays[role].dtype : DType::kNone;
  }
  const auto write = [arrays, is_tiled, dtype = product.dtype, form = product.form] {
    const auto spelled = [](DType own) { return "DType(" + std::to_string(int(own)) + ")"; };
    std::string parameters = "ProductTypes<" + spelled(dtype);
    for (const DType own : arrays) parameters += ", " + spelled(own);
    parameters += ">, ExactForm(" + std::to_string(int(form)) + ")";
    const std::string kind = is_tiled ? "tiled" : "skinny";
    const std::string op = arrays[kC] == DType::kNone ? "matmul_" : "gemm_";
    return write_source(op + name_of(dtype) + "_" + kind, kind, "multiply_exactly_" + kind,
                        parameters, "cuda::ProductArguments");
  };
  Kernel kernel{"exact product ", write};
  add_to_key(kernel.key, is_tiled, product.form, product.dtype, arrays);
  return kernel;
}

}  // namespace

Plan plan_exact_product(const EncodedCall& encoded) {
  ExactProduct product = decode_exact_product(encoded);
  if (product.size() == 0) return plan_empty_call();
  const Product::Axis &rows = product.rows, &columns = product.columns;
  const bool is_tiled = std::min(rows.extent, columns.extent) >= kFewestTileLines &&
                        product.form != ExactForm::kAccumulator;
  // Neighbouring threads take neighbouring columns.
  if (is_tiled ? rows.strides[kResult] == 1 : rows.extent > columns.extent) {
    product.exchange_operands();
  }
  const ProductArguments arguments = to_arguments(product);
  const int lines = exact_tile_side(product.dtype) * kThreadSide;
  const int64_t blocks = is_tiled ? product.batch_size() * ceil_div(rows.extent, lines) *
                                        ceil_div(columns.extent, lines)
                                  : ceil_div(arguments.size, arguments.block_results);
  return {kernel_of(product, is_tiled), {Launch(blocks, to_words(arguments))}};
}

Plan plan_exact_merge(const EncodedCall& encoded) {
  const ExactMerge merge = decode_exact_merge(encoded);
  if (merge.size == 0) return plan_empty_call();
  const std::string parameters =
      std::string(is_double(DType(merge.accumulator)) ? "double, " : "float, ") +
      (merge.form == ExactForm::kAccumulator ? "true" : "false");
  const auto write = [parameters] {
    return write_source("merge", "merge", "merge_exactly", parameters, "ExactMerge");
  };
  return {{"exact merge " + parameters, write},
          {Launch(ceil_div(merge.size, kBlockThreads), to_words(merge))}};
}

}  // namespace jax_ops::cuda
