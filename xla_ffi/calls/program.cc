#include "calls/program.h"

#include "calls/catalog.h"

namespace jax_ops {
namespace {

void read_instruction(Reader& reader, Program& program, InstructionReader* read_other) {
  const int64_t code = reader.next("op code");
  const OpInfo* op = find_op(code);
  if (!op && read_other && read_other(code, reader, program)) return;
  if (!op) refuse("op code ", code, " is unknown: it may come from a later version of jax_ops");

  Instruction& instruction = program.instructions.emplace_back();
  instruction.code = static_cast<int>(code), instruction.arity = op->arity;
  const int last_value = static_cast<int>(program.dtypes.size()) - 1;
  for (int i = 0; i < op->arity; ++i) {
    instruction.operands[i] = reader.next_within("operand", 0, last_value);
  }
  instruction.dtype = program.dtypes[instruction.operands[op->arity - 1]];
  for (int i = 0; i < op->arity; ++i) {
    const DType given = program.dtypes[instruction.operands[i]];
    const DType wanted = operand_dtype(op->kind, instruction.dtype, i);
    if (given != wanted) {
      refuse(op->name, ": operand ", i, " is ", name_of(given), ", not ", name_of(wanted));
    }
  }
  const DType result = op->results[static_cast<int>(instruction.dtype)];
  if (result == DType::kNone) refuse(op->name, " has no kernel for ", name_of(instruction.dtype));
  program.dtypes.push_back(result);
}

}  // namespace

Program read_program(Reader& reader, std::span<const Array> inputs, size_t output_count,
                     InstructionReader* read_other) {
  const int length = reader.next_within("instruction count", 0, kMaxInstructions);
  Program program{static_cast<int>(inputs.size()), {}, {}, {}};
  program.instructions.reserve(length);
  program.dtypes.reserve(inputs.size() + length);
  for (const Array& input : inputs) program.dtypes.push_back(input.dtype);
  for (int i = 0; i < length; ++i) read_instruction(reader, program, read_other);

  for (size_t i = 0; i < output_count; ++i) {
    program.outputs.push_back(
        reader.next_within("output value", 0, program.input_count + length - 1));
  }
  return program;
}

}  // namespace jax_ops
