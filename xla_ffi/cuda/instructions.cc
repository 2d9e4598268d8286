#include "cuda/instructions.h"

#include <algorithm>
#include <set>

#include "calls/catalog.h"
#include "cuda/runtime/headers.h"

namespace jax_ops::cuda {
namespace {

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

}  // namespace

// A cast's header serves every dtype. Other ops have their complex overloads in math/complex/.
void write_includes(std::ostream& out, const char* loops,
                    std::span<const Instruction> instructions) {
  std::set<std::string> paths;
  bool needs_complex = false;
  for (const Instruction& instruction : instructions) {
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

void write_instruction(std::ostream& out, const Instruction& instruction, DType result,
                       const std::function<std::string(int)>& operand) {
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

}  // namespace jax_ops::cuda
