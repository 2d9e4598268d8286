// A program says what to compute for each element, whatever the device and the layout.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "calls/encoded_call.h"
#include "calls/reader.h"
#include "core/op_kind.h"

namespace jax_ops {

inline constexpr int kMaxInstructions = 1024;

struct Instruction {
  int code;
  DType dtype;  // What it computes in: the dtype of its last operand.
  int arity;
  std::array<int, kMaxArity> operands;

  // The code fixes the arity, and the operands the dtype.
  bool operator==(const Instruction& other) const {
    const auto& [a, b, c] = other.operands;
    return code == other.code && operands[0] == a && operands[1] == b && operands[2] == c;
  }
};

// Values are numbered: first the inputs, then the result of each instruction. In exp(x) * y, x is
// value 0, y is 1, exp(0) is 2, and multiply(2, 1) is 3, which is the one output.
struct Program {
  int input_count;
  std::vector<Instruction> instructions;
  std::vector<DType> dtypes;  // Of each value.
  std::vector<int> outputs;   // The value that each output array receives.

  DType output_dtype(size_t output) const { return dtypes[outputs[output]]; }
  bool operator==(const Program&) const = default;
};

// Reads the number of instructions; each one's op code and operand values; and the value of each
// output. Throws std::invalid_argument unless that is well typed for these inputs.
// `read_other` may take an instruction whose code names no op, and returns whether it did.
using InstructionReader = bool(int64_t code, Reader& reader, Program& program);
Program read_program(Reader& reader, std::span<const Array> inputs, size_t output_count,
                     InstructionReader* read_other = nullptr);

}  // namespace jax_ops
