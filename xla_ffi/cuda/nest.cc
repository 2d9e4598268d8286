#include "cuda/nest.h"

#include <algorithm>
#include <bit>
#include <sstream>

#include "calls/nest.h"
#include "calls/real_view.h"
#include "cuda/device/nest_arguments.h"
#include "cuda/instructions.h"
#include "cuda/runtime/hash.h"
#include "cuda/variant.h"

namespace jax_ops::cuda {
namespace {

static_assert(sizeof(NestArguments<2 * kMaxArrays>) <= kParameterLimit);

// Each of a thread's elements takes a register for each value that is still needed.
constexpr int kMostElementsEach = kLongestNestRow / kBlockThreads;
constexpr int kUsualElementsEach = 8;

// The template arguments of NestRow, in cuda/device/nest.h.
struct Team {
  int size, width, packs;
};

Team choose_team(const Nest& nest) {
  const int length = static_cast<int>(nest.length);
  const bool outputs_are_adjacent =
      std::ranges::all_of(std::span(nest.steps).subspan(nest.program.input_count),
                          [](int64_t step) { return step <= 1; });
  int widest = 4;
  for (size_t i = 0; i < nest.arrays.size(); ++i) {
    if (nest.steps[i] != 0) widest = std::max(widest, size_of(nest.arrays[i].dtype));
  }
  const bool is_short = length <= kMostElementsEach;
  const int width = outputs_are_adjacent && length >= 4 ? kWidestAccess / widest : 1;
  if (is_short) return {1, width, static_cast<int>(ceil_div(length, width))};
  // A warp needs no barrier, so it takes as long a row as it can.
  const int each =
      length <= kWarpThreads * kMostElementsEach ? kMostElementsEach : kUsualElementsEach;
  const int fewest = std::bit_ceil(unsigned(ceil_div(length, each)));
  const int useful = std::min<int>(std::bit_ceil(unsigned(ceil_div(length, width))), kWarpThreads);
  const int size = std::min(std::max(fewest, useful), kBlockThreads);
  return {size, width, static_cast<int>(ceil_div(length, size * width))};
}

std::string spelled(DType dtype) { return "DType(" + std::to_string(int(dtype)) + ")"; }

void write_value(std::ostream& out, const Nest& nest, int value) {
  const Program& program = nest.program;
  const std::string dtype = spelled(program.dtypes[value]), name = "v" + std::to_string(value);
  if (value < program.input_count) {
    out << "  const auto " << name << " = row." << (nest.is_per_row[value] ? "load_one<" : "load<")
        << dtype << ">(arguments.arrays[" << value << "]);\n";
    return;
  }
  const Instruction& instruction = program.instructions[value - program.input_count];
  const auto operand = [&](int other) {
    return "v" + std::to_string(other) + (nest.is_per_row[other] ? "" : ".at[i]");
  };
  if (instruction.code >= kFirstReductionCode) {
    out << "  const auto " << name << " = row.reduce<ReduceOp("
        << instruction.code - kFirstReductionCode << "), " << dtype << ", "
        << spelled(working_dtype(instruction.dtype)) << ">([&]([[maybe_unused]] int i) { return "
        << operand(instruction.operands[0]) << "; });\n";
    return;
  }
  if (nest.is_per_row[value]) {
    out << "  const LanesOf<" << dtype << "> " << name << " = ";
  } else {
    out << "  Share<LanesOf<" << dtype << ">, Row::kCount> " << name << ";\n  JAX_OPS_UNROLL\n"
        << "  for (int i = 0; i < Row::kCount; ++i) " << name << ".at[i] = ";
  }
  write_instruction(out, instruction, program.dtypes[value], operand);
}

Source write_source(const Nest& nest, Team team) {
  const Program& program = nest.program;
  std::ostringstream body;
  body.imbue(std::locale::classic());
  body << "(const __grid_constant__ cuda::NestArguments<" << nest.steps.size() << "> arguments) {\n"
       << "  using Row = NestRow<" << team.size << ", " << team.width << ", " << team.packs
       << ">;\n  const Row row(arguments);\n";
  for (size_t value = 0; value < program.dtypes.size(); ++value) write_value(body, nest, value);
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    body << "  row.store<" << spelled(program.output_dtype(i)) << ">(arguments.arrays["
         << program.input_count + i << "], v" << program.outputs[i] << ");\n";
  }

  std::vector<Instruction> elementwise = program.instructions;
  std::erase_if(elementwise, [](const Instruction& x) { return x.code >= kFirstReductionCode; });
  const std::string name = "jax_ops_nest_" + hash_of(body.str());
  std::ostringstream out;
  write_includes(out, "cuda/device/nest.h", elementwise);
  // Unless it is told that one block will do, ptxas spills to fit more on a multiprocessor.
  out << "namespace jax_ops::JAX_OPS_ISA {\n"
      << "extern \"C\" __global__ void __launch_bounds__(cuda::kBlockThreads, 1)\n"
      << name << body.str() << "}\n}\n";
  return {name, out.str()};
}

std::vector<uint64_t> pack_arguments(const Nest& nest) {
  const Loop& rows = nest.rows;
  std::vector<uint64_t> words = {uint64_t(rows.size), uint64_t(nest.length)};
  const auto append = [&](const auto& part) {
    std::ranges::copy(to_words(part), std::back_inserter(words));
  };
  for (int axis = 0; axis < kUnrolledRank; ++axis) {
    append(make_axis(axis < rows.rank ? rows.extents[axis] : 1, 64));
  }
  for (size_t i = 0; i < nest.arrays.size(); ++i) {
    const Array& array = nest.arrays[i];
    NestArray packed = {
        array.data + rows.layouts[i].offset * size_of(array.dtype), nest.steps[i], {}};
    std::copy_n(rows.layouts[i].strides.begin(), rows.rank, packed.strides);
    append(packed);
  }
  return words;
}

}  // namespace

Plan plan_nest(const EncodedCall& encoded) {
  Nest nest = decode_nest(encoded);
  if (nest.rows.rank > kUnrolledRank) refuse("a nest has too many axes");
  const Team team = choose_team(nest);
  Plan plan;
  plan.launches.emplace_back(ceil_div(nest.rows.size, kBlockThreads / team.size),
                             pack_arguments(nest));
  plan.kernel.key = "nest " + program_key(nest.program, {});
  add_to_key(plan.kernel.key, team);
  for (const bool is_per_row : nest.is_per_row) add_to_key(plan.kernel.key, is_per_row);
  plan.kernel.write_source = [nest = std::move(nest), team] { return write_source(nest, team); };
  return plan;
}

}  // namespace jax_ops::cuda
