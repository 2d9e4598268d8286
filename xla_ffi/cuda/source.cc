#include "cuda/source.h"

#include <set>
#include <sstream>

#include "core/catalog.h"
#include "cuda/hash.h"
#include "cuda/headers.h"

namespace jax_ops::cuda {
namespace {

// A cast's header serves every dtype. Other ops have their complex overloads in math/complex/.
void write_includes(std::ostream& out, const Program& program) {
  std::set<std::string_view> paths;
  bool needs_complex = false;
  for (const Instruction& instruction : program.instructions) {
    const OpInfo& op = *find_op(instruction.code);
    paths.insert(op.header);
    needs_complex |= is_complex(instruction.dtype) && op.kind != OpKind::kCast;
  }
  for (const Header& header : device_headers()) {
    const std::string_view path = header.path;
    if (needs_complex && path.starts_with("math/complex/")) paths.insert(path);
  }
  out << "#include \"cuda/loops.h\"\n";
  for (const std::string_view path : paths) out << "#include \"" << path << "\"\n";
}

void write_list(std::ostream& out, const char* prefix, int count) {
  for (int i = 0; i < count; ++i) out << (i ? ", " : "") << prefix << i;
}

void write_lane(std::ostream& out, const Program& program) {
  int value = 0;
  for (; value < program.input_count; ++value) {
    out << "    const auto v" << value << " = in" << value << "[lane];\n";
  }
  for (const Instruction& instruction : program.instructions) {
    // A comparison gives a mask as wide as its operands, but every op takes a bool as one byte.
    const bool is_mask = program.dtypes[value] == DType::kBool;
    out << "    const LanesOf<DType(" << int(program.dtypes[value]) << ")> v" << value << " = "
        << (is_mask ? "resize<1>(" : "") << "Op<" << instruction.code << ">::apply(";
    for (int i = 0; i < instruction.arity; ++i) out << (i ? ", v" : "v") << instruction.operands[i];
    out << (is_mask ? "));" : ");") << "  // " << find_op(instruction.code)->name << "\n";
    ++value;
  }
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    out << "    out" << i << ".set(lane, to_stored(v" << program.outputs[i] << "));\n";
  }
}

// All that follows the kernel's name.
std::string write_definition(const Program& program, const Variant& variant) {
  const int inputs = program.input_count, outputs = static_cast<int>(program.outputs.size());
  std::ostringstream out;
  out.imbue(std::locale::classic());
  const auto write_pack = [&](int value) {
    out << "  Pack<DType(" << int(program.dtypes[value]) << "), " << variant.width << ">";
  };
  out << "(const __grid_constant__ cuda::Arguments<" << inputs << ", " << outputs << ", "
      << variant.max_rank << "> arguments) {\n"
      << "  const Thread<int" << variant.index_bits << "_t, " << variant.width << ", " << inputs
      << ", " << outputs << ", " << variant.max_rank << "> thread(arguments);\n"
      << "  if (thread.is_idle()) return;\n";
  for (int i = 0; i < inputs; ++i) {
    if (variant.is_uniform(i)) {
      out << "  Uniform<DType(" << int(program.dtypes[i]) << ")>";
    } else {
      write_pack(i);
    }
    out << " in" << i << ";\n";
  }
  for (int i = 0; i < outputs; ++i) {
    write_pack(program.outputs[i]);
    out << " out" << i << ";\n";
  }
  out << "  thread.load(";
  write_list(out, "in", inputs);
  out << ");\n  JAX_OPS_UNROLL\n  for (int lane = 0; lane < " << variant.width << "; ++lane) {\n";
  write_lane(out, program);
  out << "  }\n  thread.store(";
  write_list(out, "out", outputs);
  out << ");\n}\n";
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
  write_includes(out, program);
  out << "namespace jax_ops::JAX_OPS_ISA {\n"
      << "extern \"C\" __global__ void __launch_bounds__(cuda::kBlockThreads)\n"
      << name << definition << "}\n";
  return {name, out.str()};
}

}  // namespace jax_ops::cuda
