#include "cpu/interpreter.h"

#include <algorithm>
#include <cstring>

#include "core/catalog.h"
#include "cpu/dispatch.h"
#include "cpu/float_mode.h"
#include "cpu/gather.h"

namespace jax_ops::cpu {
namespace {

constexpr int kBlockBytes = 4096;

// What a function costs for each byte of its operand, against moving that byte.
constexpr int kCostlyFactor = 12;

// The extra line keeps slots from lying 4 KiB apart, where loads would falsely wait for stores.
struct alignas(64) Slot {
  std::byte bytes[kBlockBytes + 64];
};

// Repeats the first `filled` bytes up to `wanted`.
void repeat(std::byte* bytes, int64_t filled, int64_t wanted) {
  for (; filled < wanted; filled *= 2) {
    std::memcpy(bytes + filled, bytes, std::min(filled, wanted - filled));
  }
}

int64_t padded(int64_t count) { return (count + kPadding - 1) / kPadding * kPadding; }

}  // namespace

// A thread keeps its scratch from call to call, at the size of the largest program that it ran.
class Interpreter::Scratch {
 public:
  void reserve(size_t slot_count, size_t value_count) {
    if (slots_.size() < slot_count) slots_.resize(slot_count);
    if (values.size() < value_count) values.resize(value_count);
  }
  std::byte* slot(int index) {
    return reinterpret_cast<std::byte*>(slots_.data()) + index * sizeof(Slot);
  }

  std::vector<const std::byte*> values;  // Where each value of the current block lies.
  int64_t tile_row, row_begin;  // The current row of a tile, and its first element in the loop.

 private:
  std::vector<Slot> slots_;
};

Interpreter::Interpreter(const Call& call)
    : call_(call),
      block_size_(kBlockBytes / size_of(std::ranges::max(call.program.dtypes, {}, size_of))),
      tiling_(Tiling::choose(call)) {
  plan_inputs();
  plan_steps();
  for (const Array& output : call.outputs) element_cost_ += size_of(output.dtype);
}

int64_t Interpreter::piece_count() const {
  return tiling_ ? tiling_->count() : (call_.loop.size + block_size_ - 1) / block_size_;
}

void Interpreter::plan_inputs() {
  inputs_.reserve(call_.inputs.size());
  for (size_t i = 0; i < call_.inputs.size(); ++i) {
    const Array& array = call_.inputs[i];
    const Layout& layout = call_.loop.layouts[i];
    const int64_t period = call_.loop.period(layout);
    const Access access = call_.is_overwritten(array)              ? Access::kOverwritten
                          : call_.loop.is_contiguous(layout)       ? Access::kContiguous
                          : period <= block_size_                  ? Access::kRepeating
                          : tiling_ && tiling_->transposes(layout) ? Access::kTransposed
                                                                   : Access::kStrided;
    inputs_.push_back({access, period, slot_count_});
    if (access == Access::kRepeating) {
      slot_count_ += 2;  // A block may start anywhere in the first period.
    } else {
      slot_count_ += 1;
      if (access == Access::kTransposed) slot_count_ += tiling_->bytes(array.dtype) / sizeof(Slot);
      element_cost_ += size_of(array.dtype);
    }
  }
}

// A slot is reused once its value has been read for the last time.
void Interpreter::plan_steps() {
  const Program& program = call_.program;
  const int length = static_cast<int>(program.instructions.size());
  std::vector<int> last_read(program.dtypes.size(), -1);
  for (int i = 0; i < length; ++i) {
    const Instruction& instruction = program.instructions[i];
    for (int k = 0; k < instruction.arity; ++k) last_read[instruction.operands[k]] = i;
  }
  for (const int value : program.outputs) last_read[value] = length;

  std::vector<int> free_slots;
  steps_.reserve(length);
  for (int i = 0; i < length; ++i) {
    const Instruction& instruction = program.instructions[i];
    if (free_slots.empty()) free_slots.push_back(slot_count_++);
    const auto output = std::ranges::find(program.outputs, program.input_count + i);
    steps_.push_back(
        {find_kernel(instruction.code, instruction.dtype), free_slots.back(),
         output == program.outputs.end() ? -1 : int(output - program.outputs.begin())});
    free_slots.pop_back();
    for (int k = 0; k < instruction.arity; ++k) {
      const int value = instruction.operands[k];
      if (value >= program.input_count && last_read[value] == i) {
        free_slots.push_back(steps_[value - program.input_count].slot);
        last_read[value] = -1;
      }
    }
    const bool costly = find_op(instruction.code)->kind == OpKind::kCostly;
    element_cost_ += size_of(instruction.dtype) * (costly ? kCostlyFactor : 1);
  }
}

void Interpreter::spread(int input, int64_t longest_block, Scratch& scratch) const {
  const Array& array = call_.inputs[input];
  const int64_t period = inputs_[input].period, size = size_of(array.dtype);
  std::byte* slot = scratch.slot(inputs_[input].slot);
  gather(array, call_.loop, call_.loop.layouts[input], 0, period, slot, false);
  repeat(slot, period * size, (period + longest_block) * size);
}

const std::byte* Interpreter::fetch(int input, int64_t begin, int64_t count,
                                    Scratch& scratch) const {
  const Array& array = call_.inputs[input];
  const Layout& layout = call_.loop.layouts[input];
  const Access access = inputs_[input].access;
  const int64_t period = inputs_[input].period;
  const int64_t size = size_of(array.dtype);
  const bool whole = count % kPadding == 0;
  std::byte* slot = scratch.slot(inputs_[input].slot);
  if (access == Access::kContiguous && whole) return array.data + (layout.offset + begin) * size;
  if (access == Access::kRepeating) return period == 1 ? slot : slot + begin % period * size;
  if (access == Access::kTransposed) {
    return slot + scratch.tile_row * Tiling::pitch(size) + (begin - scratch.row_begin) * size;
  }

  const bool may_borrow = whole && access == Access::kStrided;
  const std::byte* block = gather(array, call_.loop, layout, begin, count, slot, may_borrow);
  // Real values in the padding, where stale ones might send a kernel down its slow path.
  repeat(slot, count * size, padded(count) * size);
  return block;
}

void Interpreter::run_block(int64_t begin, int64_t count, Scratch& scratch) const {
  const Program& program = call_.program;
  const std::byte** values = scratch.values.data();
  const auto destination = [&](size_t output) {
    return call_.outputs[output].data + begin * size_of(call_.outputs[output].dtype);
  };
  for (int i = 0; i < program.input_count; ++i) values[i] = fetch(i, begin, count, scratch);

  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    const void* operands[kMaxArity];
    for (int k = 0; k < kMaxArity; ++k) operands[k] = values[program.instructions[i].operands[k]];
    const bool direct = step.output >= 0 && count % kPadding == 0;
    std::byte* result = direct ? destination(step.output) : scratch.slot(step.slot);
    step.kernel(operands, result, count);
    values[program.input_count + i] = result;
  }

  for (size_t i = 0; i < program.outputs.size(); ++i) {
    if (const std::byte* value = values[program.outputs[i]]; value != destination(i)) {
      std::memcpy(destination(i), value, count * size_of(call_.outputs[i].dtype));
    }
  }
}

void Interpreter::run_range(int64_t begin, int64_t end, Scratch& scratch) const {
  while (begin < end) {
    int64_t count = std::min(block_size_, end - begin);
    // Only the ragged end, shorter than the padding, has to go through scratch.
    if (count > kPadding) count -= count % kPadding;
    run_block(begin, count, scratch);
    begin += count;
  }
}

void Interpreter::run_tile(const Tile& tile, Scratch& scratch) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].access == Access::kTransposed) {
      tiling_->gather(call_.inputs[i], call_.loop.layouts[i], tile, scratch.slot(inputs_[i].slot));
    }
  }
  for (scratch.tile_row = 0; scratch.tile_row < tile.rows; ++scratch.tile_row) {
    scratch.row_begin = tile.begin + scratch.tile_row * tiling_->row_distance();
    run_range(scratch.row_begin, scratch.row_begin + tile.columns, scratch);
  }
}

void Interpreter::run(int64_t first, int64_t last) const {
  const DefaultFloatMode keep_subnormals;
  static thread_local Scratch threads_scratch;
  Scratch& scratch = threads_scratch;
  scratch.reserve(slot_count_, call_.program.dtypes.size());
  for (int i = 0; i < call_.program.input_count; ++i) {
    if (inputs_[i].access == Access::kRepeating) {
      spread(i, std::min(block_size_, padded(call_.loop.size)), scratch);
    }
  }
  if (tiling_) {
    for (int64_t index = first; index < last; ++index) run_tile(tiling_->tile(index), scratch);
  } else {
    run_range(first * block_size_, std::min(last * block_size_, call_.loop.size), scratch);
  }
}

}  // namespace jax_ops::cpu
