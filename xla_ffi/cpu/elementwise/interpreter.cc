#include "cpu/elementwise/interpreter.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "core/float_mode.h"
#include "cpu/elementwise/sincos.h"
#include "cpu/memory/packet.h"
#include "cpu/runtime/per_isa.h"
#include "cpu/runtime/scratch.h"

namespace jax_ops {
JAX_OPS_PER_ISA(SinCosKernel, sincos_kernel)
}

namespace jax_ops::cpu {
namespace {

// A block is as long as lets all its arrays share L1, but no array is over kMostSlotBytes.
constexpr int kCacheBytes = 24 << 10;
constexpr int kMostSlotBytes = 4096;
// One kernel on contiguous arrays keeps nothing in L1, and gains from starting less often.
constexpr int kStreamBytes = 32 << 10;
static_assert(Interpreter::kShortestBlock % kWidestGroup == 0 && kWidestGroup % kPadding == 0);

// From these lengths, ending a block with each row costs less than gathering a column that is
// broadcast along it, or rows that have gaps between them.
constexpr int kShortestRowForScalar = 128;
constexpr int kShortestRowForArray = 512;

// The most floats in a vector, on any instruction set.
constexpr int64_t kMostLanes = 16;

struct alignas(64) Line {
  std::byte bytes[64];
};

std::atomic<uint64_t> interpreter_count = 0;

// Repeats the first `filled` bytes up to `wanted`.
void repeat(std::byte* bytes, int64_t filled, int64_t wanted) {
  for (; filled < wanted; filled *= 2) {
    std::memcpy(bytes + filled, bytes, std::min(filled, wanted - filled));
  }
}

// Fills whole lines with one element, up to `end` or past it. A tiny call cannot afford the
// generality of `fill`.
inline void fill_lines(const std::byte* element, int size, std::byte* to, const std::byte* end) {
  Packet<16> packet;
  with_size(size, [&]<int kSize> {
    packet = std::bit_cast<Packet<16>>(Packet<kSize>::repeated(element));
  });
  for (; to < end; to += sizeof(Line)) {
#pragma GCC unroll 4
    for (size_t at = 0; at < sizeof(Line); at += sizeof packet) packet.store(to + at);
  }
}

}  // namespace

// A thread keeps its scratch from call to call, at the size of the largest program that it ran.
class Interpreter::Scratch {
 public:
  // The serial number of an interpreter, and the binding of its call.
  std::pair<uint64_t, uint64_t> prepared_for;
  std::vector<Line> lines;
  std::vector<std::byte*> slots, places;
  int64_t tile_row, row_begin;  // The current row of a tile, and its first element in the loop.
};

Interpreter::Interpreter(const ElementwiseCall& call, Use use)
    : call_(call),
      serial_number_(++interpreter_count),
      tiling_(use == Use::kPieces ? Tiling::choose(call) : std::nullopt) {
  plan_inputs(use);
  plan_blocks(use);
  plan_slots();
}

void Interpreter::plan_inputs(Use use) {
  using enum Access;
  const Loop& loop = call_.loop;
  const int64_t row = use == Use::kRuns ? 0 : loop.extents[0];
  Rate rates[kMaxArrays];
  inputs_.resize(call_.inputs.size());
  for (size_t i = 0; i < call_.inputs.size(); ++i) {
    const Array& array = call_.inputs[i];
    const Layout& layout = loop.layouts[i];
    const int64_t period = loop.period(layout);
    const bool repeats = use != Use::kRuns && period * size_of(array.dtype) <= kMostSlotBytes;
    const bool is_column = layout.strides[0] == 0 && row >= kShortestRowForScalar;
    const Access access = call_.is_overwritten(array)              ? kOverwritten
                          : loop.is_contiguous(layout)             ? kContiguous
                          : period == 1                            ? kScalar
                          : is_column                              ? kScalarInRow
                          : repeats                                ? kRepeating
                          : tiling_ && tiling_->transposes(layout) ? kTransposed
                                                                   : kStrided;
    inputs_[i] = {access, period, element_count(array.shape)};
    rates[i] = access == kScalar        ? Rate::kOnce
               : access == kScalarInRow ? Rate::kPerBlock
                                        : Rate::kPerElement;
    overwrites_ |= access == kOverwritten;
    keeps_to_rows_ |= access == kScalarInRow ||
                      (access == kStrided && layout.strides[0] == 1 && row >= kShortestRowForArray);
    if (rates[i] == Rate::kPerElement && access != kRepeating)
      element_cost_ += size_of(array.dtype);
  }
  schedule_ = find_schedule(call_.program, {rates, call_.inputs.size()});
}

bool Interpreter::is_one_stream() const {
  const auto& stages = schedule_->stages[int(Rate::kPerElement)];
  return stages.size() == 1 && stages[0].kind == Schedule::Stage::Kind::kKernel &&
         std::ranges::all_of(
             inputs_, [](const Input& input) { return input.access == Access::kContiguous; });
}

void Interpreter::plan_blocks(Use use) {
  int bytes = 0, widest = 1;
  for (const auto [element_size, is_short] : schedule_->slots) {
    if (!is_short) bytes += element_size, widest = std::max(widest, element_size);
  }
  const int fitting = std::min(kCacheBytes / bytes, kMostSlotBytes / widest);
  // Long chains make few calls, so their blocks may be shorter still.
  const size_t calls = schedule_->stages[int(Rate::kPerElement)].size() + call_.inputs.size() / 4;
  const int shortest = schedule_->steps.size() >= 8 * calls ? kWidestGroup : kShortestBlock;
  block_size_ = std::max(fitting / kWidestGroup * kWidestGroup, shortest);
  if (use == Use::kPieces && is_one_stream()) block_size_ = kStreamBytes / widest;
  block_size_ = std::min(block_size_, padded(call_.loop.size));
  if (use == Use::kRuns) block_size_ = std::max<int64_t>(block_size_, kShortestBlock);
  element_cost_ += schedule_->element_cost;
  for (const Array& output : call_.outputs) element_cost_ += size_of(output.dtype);
}

void Interpreter::plan_slots() {
  slot_lines_.resize(schedule_->slots.size() + 1);
  for (size_t slot = 0; slot < schedule_->slots.size(); ++slot) {
    // An odd number of lines keeps slots from lying 4 KiB apart, where loads falsely wait for
    // stores.
    slot_lines_[slot + 1] = slot_lines_[slot] + (ceil_div(slot_bytes(slot), sizeof(Line)) | 1);
  }
}

int64_t Interpreter::piece_count() const {
  return tiling_ ? tiling_->count() : ceil_div(call_.loop.size, block_size_);
}

int64_t Interpreter::padded(int64_t count) const {
  return (count + schedule_->padding - 1) & -int64_t{schedule_->padding};
}

// Returns how far the stages compute on floats, for a block of `count`. A chain takes whole groups,
// but a kernel stops with the last vector.
int64_t Interpreter::computed(int64_t count) const {
  return schedule_->steps.empty() ? (count + kMostLanes - 1) & -kMostLanes : padded(count);
}

int64_t Interpreter::slot_bytes(size_t slot) const {
  const auto [size, is_short] = schedule_->slots[slot];
  if (slot < call_.inputs.size()) {
    const auto [access, period, array_size] = inputs_[slot];
    if (is_short) return 0;
    if (access == Access::kTransposed) return tiling_->bytes(call_.inputs[slot].dtype);
    // A block may start anywhere in the first period.
    if (access == Access::kRepeating) return (period + block_size_) * size;
  }
  return (is_short ? kPadding : block_size_) * size;
}

// Lays out this thread's slots, and fills those that never change, unless that is done already.
Interpreter::Scratch& Interpreter::prepare() const {
  Scratch& scratch = thread_scratch<Scratch>();
  const std::pair wanted(serial_number_, call_.binding);
  if (scratch.prepared_for == wanted) return scratch;
  scratch.prepared_for = {};

  const size_t slot_count = slot_lines_.size() - 1;
  if (scratch.lines.size() < slot_lines_.back()) scratch.lines.resize(slot_lines_.back());
  if (scratch.slots.size() < slot_count) scratch.slots.resize(slot_count);
  if (scratch.places.size() < slot_count) scratch.places.resize(slot_count);
  for (size_t slot = 0; slot < slot_count; ++slot) {
    scratch.places[slot] = scratch.slots[slot] =
        reinterpret_cast<std::byte*>(scratch.lines.data() + slot_lines_[slot]);
  }

  for (size_t i = 0; i < call_.inputs.size(); ++i) {
    const Array& array = call_.inputs[i];
    const Layout& layout = call_.loop.layouts[i];
    const int64_t period = inputs_[i].period, size = size_of(array.dtype);
    if (inputs_[i].access == Access::kScalar) {
      scratch.places[i] = array.data + layout.offset * size;
    } else if (inputs_[i].access == Access::kRepeating) {
      gather(array, call_.loop, layout, {0, period}, scratch.slots[i]);
      repeat(scratch.slots[i], period * size, (period + block_size_) * size);
    }
  }
  run_stages(Rate::kOnce, block_size_, scratch);
  scratch.prepared_for = wanted;
  return scratch;
}

inline void Interpreter::run_stages(Rate rate, int64_t count, Scratch& scratch) const {
  using enum Schedule::Stage::Kind;
  std::byte* const* places = scratch.places.data();
  for (const Schedule::Stage& stage : schedule_->stages[int(rate)]) {
    if (stage.kind == kChain) {
      stage.chain(&schedule_->steps[stage.first_step], places, count);
    } else if (stage.kind == kKernel) {
      const auto [a, b, c] = stage.operands;
      const void* const operands[kMaxArity] = {places[a], places[b], places[c]};
      stage.kernel(operands, places[stage.result], rate == Rate::kPerElement ? count : 1);
    } else if (stage.kind == kSinCos) {
      const auto [x, sines, cosines] = stage.operands;
      sincos_kernel()(places[x], places[sines], places[cosines], count);
    } else {
      const auto [size, is_short] = schedule_->slots[stage.result];
      std::byte* const to = places[stage.result];
      fill_lines(places[stage.operands[0]], size, to,
                 to + (is_short ? kPadding : computed(count)) * size);
    }
  }
}

// The padding gets real values, since stale ones might send a kernel down its slow path.
inline std::byte* Interpreter::copy_padded(const std::byte* from, int size, int64_t count,
                                           std::byte* slot) const {
  fill_lines(from, size, slot + (count * size & -sizeof(Line)), slot + computed(count) * size);
  std::memcpy(slot, from, count * size);
  return slot;
}

[[gnu::always_inline]] inline std::byte* Interpreter::fetch(int input, Run block,
                                                            Scratch& scratch) const {
  const Array& array = call_.inputs[input];
  const Loop& loop = call_.loop;
  const Layout& layout = loop.layouts[input];
  const auto [access, period, array_size] = inputs_[input];
  const auto [begin, count] = block;
  const int64_t size = size_of(array.dtype), last_safe = array_size - padded(count);
  std::byte* slot = scratch.slots[input];
  switch (access) {
    case Access::kScalar:
      return scratch.places[input];
    case Access::kScalarInRow:
      return array.data + offset_of(loop, layout, begin) * size;
    case Access::kRepeating:
      return slot + begin % period * size;
    case Access::kTransposed:
      return slot + scratch.tile_row * Tiling::pitch(size) + (begin - scratch.row_begin) * size;
    case Access::kContiguous:
      if (layout.offset + begin <= last_safe) return array.data + (layout.offset + begin) * size;
      [[fallthrough]];
    case Access::kOverwritten:
      return copy_padded(array.data + (layout.offset + begin) * size, size, count, slot);
    case Access::kStrided:
      if (layout.strides[0] == 1 && begin % loop.extents[0] + count <= loop.extents[0]) {
        const int64_t offset = offset_of(loop, layout, begin);
        if (offset <= last_safe) return array.data + offset * size;
      }
      break;
  }
  gather(array, loop, layout, block, slot);
  fill(slot, size, padded(count) - count, slot + count * size);  // As in copy_padded.
  return slot;
}

// Results go straight to the outputs if those have room for the padding.
inline void Interpreter::compute(int64_t count, std::byte* const* outputs, bool has_room,
                                 Scratch& scratch) const {
  for (size_t i = 0; const auto [place, owns_place] : schedule_->outputs) {
    if (owns_place) scratch.places[place] = has_room ? outputs[i] : scratch.slots[place];
    ++i;
  }
  if (keeps_to_rows_) run_stages(Rate::kPerBlock, count, scratch);
  run_stages(Rate::kPerElement, count, scratch);
  for (size_t i = 0; const auto [place, owns_place] : schedule_->outputs) {
    if (!owns_place || !has_room) {
      std::memcpy(outputs[i], scratch.places[place], count * schedule_->slots[place].element_size);
    }
    ++i;
  }
}

int64_t Interpreter::block_length(int64_t begin, int64_t end) const {
  const int64_t count = std::min(block_size_, end - begin), row = call_.loop.extents[0];
  return keeps_to_rows_ ? std::min(count, row - begin % row) : count;
}

void Interpreter::run_range(int64_t begin, int64_t end, Scratch& scratch) const {
  std::byte* outputs[kMaxArrays];
  for (int64_t count; begin < end; begin += count) {
    count = block_length(begin, end);
    // The padding may spill onto elements that this range has yet to compute, if no input is there.
    const int64_t room = overwrites_ ? count : end - begin;
    // Otherwise only the ragged end has to go through scratch.
    if (padded(count) > room && count > schedule_->padding) count &= -int64_t{schedule_->padding};
    for (size_t i = 0; i < call_.inputs.size(); ++i) {
      scratch.places[i] = fetch(i, {begin, count}, scratch);
    }
    for (size_t i = 0; const Array& output : call_.outputs) {
      outputs[i++] = output.data + begin * size_of(output.dtype);
    }
    compute(count, outputs, padded(count) <= room, scratch);
  }
}

void Interpreter::run_tile(const TransposedTile& tile, Scratch& scratch) const {
  for (size_t i = 0; i < call_.inputs.size(); ++i) {
    if (inputs_[i].access == Access::kTransposed) {
      tiling_->gather(call_.inputs[i], call_.loop.layouts[i], tile, scratch.slots[i]);
    }
  }
  for (scratch.tile_row = 0; scratch.tile_row < tile.rows; ++scratch.tile_row) {
    scratch.row_begin = tile.begin + scratch.tile_row * tiling_->row_distance();
    run_range(scratch.row_begin, scratch.row_begin + tile.columns, scratch);
  }
}

void Interpreter::run(int64_t first, int64_t last) const {
  const DefaultFloatMode keep_subnormals;
  Scratch& scratch = prepare();
  if (tiling_) {
    for (int64_t index = first; index < last; ++index) run_tile(tiling_->tile(index), scratch);
  } else {
    run_range(first * block_size_, std::min(last * block_size_, call_.loop.size), scratch);
  }
}

void Interpreter::evaluate(Run range, std::byte* to) const {
  Scratch& scratch = prepare();
  const int size = schedule_->slots[schedule_->outputs[0].place].element_size;
  const int64_t end = range.begin + range.count;
  for (int64_t begin = range.begin, count; begin < end; begin += count, to += count * size) {
    count = block_length(begin, end);
    for (size_t i = 0; i < call_.inputs.size(); ++i) {
      scratch.places[i] = fetch(i, {begin, count}, scratch);
    }
    compute(count, &to, true, scratch);
  }
}

void Interpreter::evaluate(std::span<const Run> runs, std::byte* to) const {
  Scratch& scratch = prepare();
  int64_t count = 0;
  for (const Run run : runs) count += run.count;
  for (size_t i = 0; i < call_.inputs.size(); ++i) {
    if (inputs_[i].access == Access::kScalar) continue;
    const int size = size_of(call_.inputs[i].dtype);
    gather(call_.inputs[i], call_.loop, call_.loop.layouts[i], runs, scratch.slots[i]);
    repeat(scratch.slots[i], count * size, padded(count) * size);
  }
  compute(count, &to, true, scratch);
}

}  // namespace jax_ops::cpu
