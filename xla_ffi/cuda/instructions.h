// Spells a program's instructions in a kernel's source.
#pragma once

#include <functional>
#include <ostream>
#include <span>
#include <string>

#include "calls/program.h"

namespace jax_ops::cuda {

// Includes the header of the kernel's `loops`, and those that the instructions need.
void write_includes(std::ostream& out, const char* loops,
                    std::span<const Instruction> instructions);

// Writes the expression of the instruction's result, to the end of the line. `operand` spells a
// value, given its number.
void write_instruction(std::ostream& out, const Instruction& instruction, DType result,
                       const std::function<std::string(int)>& operand);

}  // namespace jax_ops::cuda
