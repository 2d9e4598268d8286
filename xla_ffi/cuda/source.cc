#include "cuda/source.h"

#include <algorithm>
#include <set>
#include <sstream>

#include "calls/catalog.h"
#include "cuda/runtime/hash.h"
#include "cuda/runtime/headers.h"

namespace jax_ops::cuda {
namespace {

// A reduction reads terms in five places, so a program that is larger than this is called instead.
constexpr int kLargestInlined = 80;

bool has_header(std::string_view path) {
  return std::ranges::count(device_headers(), path, &Header::path) > 0;
}

// The header of the instruction's estimate in float32 arithmetic, or nothing.
std::string estimate_header(const Instruction& instruction) {
  const std::string path = std::string("math/estimates/") + find_op(instruction.code)->name + ".h";
  return instruction.dtype == DType::kFloat32 && has_header(path) ? path : "";
}

bool takes_table(const Instruction& instruction) {
  const OpInfo& op = *find_op(instruction.code);
  return op.kind == OpKind::kCostly && op.arity == 1 && is_narrow(instruction.dtype) &&
         op.results[int(instruction.dtype)] == instruction.dtype;
}

// A cast's header serves every dtype. Other ops have their complex overloads in math/complex/.
void write_includes(std::ostream& out, const char* loops, const Program& program) {
  std::set<std::string> paths;
  bool needs_complex = false;
  for (const Instruction& instruction : program.instructions) {
    const OpInfo& op = *find_op(instruction.code);
    paths.insert(op.header);
    const std::string estimate = estimate_header(instruction);
    if (!estimate.empty()) paths.insert(estimate);
    if (!estimate.empty() || takes_table(instruction)) paths.insert("cuda/device/functions.h");
    needs_complex |= is_complex(instruction.dtype) && op.kind != OpKind::kCast;
  }
  for (const Header& header : device_headers()) {
    const std::string_view path = header.path;
    if (needs_complex && path.starts_with("math/complex/")) paths.emplace(path);
  }
  out << "#include \"" << loops << "\"\n";
  for (const std::string_view path : paths) out << "#include \"" << path << "\"\n";
}

void write_list(std::ostream& out, const char* prefix, int count) {
  for (int i = 0; i < count; ++i) out << (i ? ", " : "") << prefix << i;
}

// `operand` spells a value, given its number.
void write_instruction(std::ostream& out, const Instruction& instruction, DType result,
                       const auto& operand) {
  const std::string op = "Op<" + std::to_string(instruction.code) + ">";
  std::string operands = operand(instruction.operands[0]);
  for (int i = 1; i < instruction.arity; ++i) operands += ", " + operand(instruction.operands[i]);
  const char* name = find_op(instruction.code)->name;
  if (takes_table(instruction)) {
    out << "apply_by_table<" << op << ">(" << operands << ")";
  } else if (!estimate_header(instruction).empty()) {
    out << "unless_in_doubt<" << op << ">(" << name << "_in_float32(" << operands << "), "
        << operands << ")";
  } else if (result == DType::kBool) {
    // A comparison gives a mask as wide as its operands, but every op takes a bool as one byte.
    out << "resize<1>(" << op << "::apply(" << operands << "))";
  } else {
    out << op << "::apply(" << operands << ")";
  }
  out << ";  // " << name << "\n";
}

void write_lane(std::ostream& out, const Program& program) {
  int value = 0;
  for (; value < program.input_count; ++value) {
    out << "    const auto v" << value << " = in" << value << "[lane];\n";
  }
  for (const Instruction& instruction : program.instructions) {
    out << "    const LanesOf<DType(" << int(program.dtypes[value]) << ")> v" << value << " = ";
    write_instruction(out, instruction, program.dtypes[value],
                      [](int operand) { return "v" + std::to_string(operand); });
    ++value;
  }
}

void write_pack(std::ostream& out, DType dtype, const Variant& variant) {
  out << "  Pack<DType(" << int(dtype) << "), " << variant.width << ">";
}

void write_thread_type(std::ostream& out, const Program& program, const Variant& variant) {
  out << "Thread<int" << variant.index_bits << "_t, " << variant.width << ", "
      << program.input_count << ", " << program.outputs.size() << ", " << variant.max_rank << ">";
}

void write_loads(std::ostream& out, const Program& program, const Variant& variant) {
  for (int i = 0; i < program.input_count; ++i) {
    if (variant.is_uniform(i)) {
      out << "  Uniform<DType(" << int(program.dtypes[i]) << ")>";
    } else {
      write_pack(out, program.dtypes[i], variant);
    }
    out << " in" << i << ";\n";
  }
  out << "  thread.load(";
  write_list(out, "in", program.input_count);
  out << ");\n";
}

// All that follows the kernel's name.
std::string write_definition(const Program& program, const Variant& variant) {
  const int outputs = static_cast<int>(program.outputs.size());
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out << "(const __grid_constant__ cuda::Arguments<" << program.input_count << ", " << outputs
      << ", " << variant.max_rank << "> arguments) {\n  const ";
  write_thread_type(out, program, variant);
  out << " thread(arguments);\n  if (thread.is_idle()) return;\n";
  write_loads(out, program, variant);
  for (int i = 0; i < outputs; ++i) {
    write_pack(out, program.output_dtype(i), variant);
    out << " out" << i << ";\n";
  }
  out << "  JAX_OPS_UNROLL\n  for (int lane = 0; lane < " << variant.width << "; ++lane) {\n";
  write_lane(out, program);
  for (int i = 0; i < outputs; ++i) {
    out << "    out" << i << ".set(lane, to_stored(v" << program.outputs[i] << "));\n";
  }
  out << "  }\n  thread.store(";
  write_list(out, "out", outputs);
  out << ");\n}\n";
  return out.str();
}

// All that follows the name of a function that computes one element of the program's output.
std::string write_element(const Program& program, const Variant& variant) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out << "(const cuda::Arguments<" << program.input_count << ", 1, " << variant.max_rank
      << ">& arguments, int64_t index) {\n  const ";
  write_thread_type(out, program, variant);
  out << " thread(arguments, index);\n";
  write_loads(out, program, variant);
  out << "  {\n    constexpr int lane = 0;\n";
  write_lane(out, program);
  out << "    return v" << program.outputs[0] << ";\n  }\n}\n";
  return out.str();
}

// For profilers: the first op that is not a cast, and its dtype.
std::string describe(const Program& program) {
  for (const Instruction& instruction : program.instructions) {
    const OpInfo& op = *find_op(instruction.code);
    if (op.kind != OpKind::kCast) return std::string(op.name) + "_" + name_of(instruction.dtype);
  }
  return std::string("as_") + name_of(program.dtypes[program.outputs.front()]);
}

}  // namespace

Source write_source(const Program& program, const Variant& variant) {
  const std::string definition = write_definition(program, variant);
  const std::string name = "jax_ops_" + describe(program) + "_" + hash_of(definition);
  std::ostringstream out;
  write_includes(out, "cuda/device/loops.h", program);
  out << "namespace jax_ops::JAX_OPS_ISA {\n"
      << "extern \"C\" __global__ void __launch_bounds__(cuda::kBlockThreads)\n"
      << name << definition << "}\n";
  return {name, out.str()};
}

Source write_source(const std::string& op, const std::string& parameters, const Program& program,
                    const Variant& variant) {
  const std::string element = write_element(program, variant);
  const std::string name =
      "jax_ops_" + op + "_of_" + describe(program) + "_" + hash_of(parameters + element);
  std::ostringstream out;
  out.imbue(std::locale::classic());
  write_includes(out, "cuda/device/reduce_kernel.h", program);
  out << "namespace jax_ops::JAX_OPS_ISA {\n"
      << (code_size(program) > kLargestInlined ? "JAX_OPS_RARE" : "__forceinline__") << " auto "
      << name << "_element" << element
      << "extern \"C\" __global__ void __launch_bounds__(cuda::kBlockThreads)\n"
      << name << "(const __grid_constant__ cuda::MapReduceArguments<" << program.input_count << ", "
      << variant.max_rank << "> arguments) {\n  map_reduce<" << parameters
      << ">(arguments.reduce, [&](int64_t index) {\n    return " << name
      << "_element(arguments.map, index);\n  });\n}\n}\n";
  return {name, out.str()};
}

}  // namespace jax_ops::cuda
