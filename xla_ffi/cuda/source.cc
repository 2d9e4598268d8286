#include "cuda/source.h"

#include <sstream>

#include "calls/catalog.h"
#include "cuda/instructions.h"
#include "cuda/runtime/hash.h"

namespace jax_ops::cuda {
namespace {

// A reduction reads terms in five places, so a program that is larger than this is called instead.
constexpr int kLargestInlined = 80;

void write_list(std::ostream& out, const char* prefix, int count) {
  for (int i = 0; i < count; ++i) out << (i ? ", " : "") << prefix << i;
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

void write_pack(std::ostream& out, DType dtype, const Variant& variant, const char* type = "Pack") {
  out << "  " << type << "<DType(" << int(dtype) << "), " << variant.width << ">";
}

void write_thread_type(std::ostream& out, const Program& program, const Variant& variant) {
  if (variant.transposed_inputs) {
    out << "TileThread<" << variant.width << ", " << program.input_count << ", "
        << program.outputs.size() << ">";
    return;
  }
  out << "Thread<int" << variant.index_bits << "_t, " << variant.width << ", "
      << program.input_count << ", " << program.outputs.size() << ", " << variant.max_rank << ">";
}

void write_loads(std::ostream& out, const Program& program, const Variant& variant) {
  for (int i = 0; i < program.input_count; ++i) {
    if (variant.is_uniform(i)) {
      out << "  Uniform<DType(" << int(program.dtypes[i]) << ")>";
    } else {
      write_pack(out, program.dtypes[i], variant,
                 variant.is_transposed(i) ? "TransposedPack" : "Pack");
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
  out << "(const __grid_constant__ ";
  write_thread_type(out, program, variant);
  out << "::Arguments arguments) {\n  const ";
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
  write_includes(out, variant.transposed_inputs ? "cuda/device/tiles.h" : "cuda/device/loops.h",
                 program.instructions);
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
  write_includes(out, "cuda/device/reduce_kernel.h", program.instructions);
  out << "namespace jax_ops::JAX_OPS_ISA {\n"
      << (code_size(program) > kLargestInlined ? "JAX_OPS_RARE" : "__forceinline__") << " auto "
      << name << "_element" << element
      << "extern \"C\" __global__ void __launch_bounds__(cuda::kBlockThreads)\n"
      << name << "(const __grid_constant__ cuda::MapReduceArguments<" << program.input_count << ", "
      << variant.max_rank << "> arguments) {\n  map_reduce<" << parameters
      << ">(arguments.reduce, [&arguments](int64_t index) {\n    return " << name
      << "_element(arguments.map, index);\n  });\n}\n}\n";
  return {name, out.str()};
}

}  // namespace jax_ops::cuda
