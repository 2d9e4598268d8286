#include "cuda/variant.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "calls/catalog.h"
#include "cuda/runtime/plan.h"

namespace jax_ops::cuda {
namespace {

// A thread's lanes are unrolled, so a long program takes fewer, to bound its code and compile time.
constexpr int kUnrolledCodeLimit = 400;
constexpr int kCostlyCodeSize = 32;  // Against 1 for a cheap op or an array.

static_assert(sizeof(Arguments<kMaxArrays, kMaxArrays, kMaxRank>) <= kParameterLimit);
static_assert(kMaxArrays <= 64, "Variant has a bit for each input");

bool fits_32_bits(const Loop& loop) {
  return loop.size <= INT32_MAX && std::ranges::all_of(loop.layouts, [&](const Layout& layout) {
           int64_t reach = 0;
           for (int axis = 0; axis < loop.rank; ++axis) {
             reach += std::abs(layout.strides[axis]) * (loop.extents[axis] - 1);
           }
           return reach <= INT32_MAX;
         });
}

uint64_t start_address(const ElementwiseCall& call, size_t input) {
  const Array& array = call.inputs[input];
  return reinterpret_cast<uint64_t>(array.data) +
         call.loop.layouts[input].offset * size_of(array.dtype);
}

}  // namespace

int code_size(const Program& program) {
  int size = program.input_count + static_cast<int>(program.outputs.size());
  for (const Instruction& instruction : program.instructions) {
    size += find_op(instruction.code)->kind == OpKind::kCostly ? kCostlyCodeSize : 1;
  }
  return size;
}

int choose_width(const ElementwiseCall& call) {
  int widest = 1;
  for (const Array& input : call.inputs) {
    if (!input.shape.empty()) widest = std::max(widest, size_of(input.dtype));
  }
  for (const Array& output : call.outputs) widest = std::max(widest, size_of(output.dtype));

  const unsigned affordable = std::max(kUnrolledCodeLimit / code_size(call.program), 1);
  return std::min<int>(kWidestAccess / widest, std::bit_floor(affordable));
}

Variant choose_variant(const ElementwiseCall& call, int width) {
  const Loop& loop = call.loop;
  uint64_t uniform_inputs = 0;
  bool contiguous = loop.rank == 1;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (call.inputs[i].shape.empty()) {
      uniform_inputs |= uint64_t{1} << i;
    } else {
      contiguous &= loop.is_contiguous(loop.layouts[i]) && loop.layouts[i].offset % width == 0;
    }
  }
  // Without division, long indices cost little, so one contiguous kernel serves every size.
  if (contiguous) return {kContiguous, 64, width, uniform_inputs};
  return {loop.rank <= kUnrolledRank ? kUnrolledRank : kMaxRank, fits_32_bits(loop) ? 32 : 64,
          width, uniform_inputs};
}

std::vector<uint64_t> pack_arguments(const ElementwiseCall& call, const Variant& variant) {
  const Loop& loop = call.loop;
  std::vector<uint64_t> words = {uint64_t(loop.size), uint64_t(loop.rank)};
  for (int i = 0; i < variant.max_rank; ++i) {
    const Axis axis = i < loop.rank ? make_axis(loop.extents[i], variant.index_bits) : Axis{};
    words.insert(words.end(), {uint64_t(axis.extent), axis.multiplier, uint64_t(axis.shift)});
  }
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const PerAxis& strides = loop.layouts[i].strides;
    words.push_back(start_address(call, i));
    words.insert(words.end(), strides.begin(), strides.begin() + variant.max_rank);
  }
  for (const Array& output : call.outputs) words.push_back(reinterpret_cast<uint64_t>(output.data));
  return words;
}

// Granlund and Montgomery's division by an invariant integer.
Axis make_axis(int64_t extent, int index_bits) {
  const int shift = std::bit_width(uint64_t(extent - 1));
  const unsigned __int128 excess = (uint64_t{1} << shift) - extent;
  return {extent, uint64_t((excess << index_bits) / extent + 1), shift};
}

std::string program_key(const Program& program, const Variant& variant) {
  std::string key;
  add_to_key(key, variant.max_rank, variant.index_bits, variant.width, variant.uniform_inputs,
             variant.transposed_inputs);
  add_to_key(key, program.input_count, program.instructions.size());
  for (const DType dtype : program.dtypes) add_to_key(key, dtype);
  for (const Instruction& instruction : program.instructions) {
    add_to_key(key, instruction.code, instruction.operands);
  }
  for (const int value : program.outputs) add_to_key(key, value);
  return key;
}

}  // namespace jax_ops::cuda
