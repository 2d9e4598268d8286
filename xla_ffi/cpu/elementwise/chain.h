// A chain is a run of cheap instructions on one float dtype. It takes a group of elements through
// all its steps with the latest result, the accumulator, in vector registers.
#pragma once

#include <cstddef>

#include "core/op_kind.h"

namespace jax_ops::cpu {

// The most elements in a group, on any instruction set.
inline constexpr int kWidestGroup = 128;

// Its true type depends on the instruction set and the dtype.
using StepCode = void (*)();

struct Step {
  StepCode code;
  int places[kMaxArity];  // Of its operands, or of what it stores.
};

// Where a step finds an operand. A comparison leaves a mask as wide as its operands, and that is
// what a selection takes as its condition.
enum class From { kAccumulator, kArray, kScalar };

// The steps that compute nothing. Each chain ends with a last store.
enum class Move { kLoadBools, kStore, kStoreBools, kStoreLast, kStoreBoolsLast };

// Works in whole groups, so its arrays must reach to the next multiple of one.
using ChainLoop = void (*)(const Step* steps, std::byte* const* places, size_t count);

struct ChainKernels {
  int group;
  ChainLoop loop;
  bool (*has_op)(int code);
  Step (*make_step)(int code, const From* sources, const int* places);  // Not of scalars alone.
  Step (*make_move)(Move move, int place);

  // Where one piece of code takes the first few steps at once, gives it to the first of them.
  // Returns how many steps the first now takes.
  int (*merge_steps)(Step* steps, size_t count);
};

// Null for a dtype that has no chains.
struct ChainTable {
  const ChainKernels* by_dtype[kDTypeCount];
};

}  // namespace jax_ops::cpu
