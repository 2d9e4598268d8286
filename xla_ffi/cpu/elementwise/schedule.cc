#include "cpu/elementwise/schedule.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "calls/catalog.h"
#include "cpu/runtime/per_isa.h"

namespace jax_ops {
JAX_OPS_PER_ISA(ChainTable, chain_table)
}

namespace jax_ops::cpu {
namespace {

using Kind = Schedule::Stage::Kind;

// What a function costs for each byte of its operand, against moving that byte.
constexpr int kCostlyFactor = 12;

// An unoptimised build takes a stack frame for each step of a chain.
constexpr int kLongestChain = 128;

// A thread forgets its schedules once they have this many values in all, which take about 2 MiB.
constexpr size_t kMostRememberedValues = 1 << 14;

class Scheduler {
 public:
  Scheduler(const Program& program, std::span<const Rate> inputs);
  Schedule finish() &&;

 private:
  struct Value {
    Rate rate = Rate::kOnce;
    const ChainKernels* chain = nullptr;  // If its instruction is a step of one.
    std::vector<int> readers;             // Live instructions, by their values, once for each use.
    bool is_output = false, is_ordered = false;
    bool is_wide_mask = false;  // A bool that is kept as its comparison left it.
    size_t reads_left = 0;
    int place = -1;
    int short_broadcast = -1, block_broadcast = -1;  // The places of its copies, if it has any.

    bool is_live() const { return is_output || !readers.empty(); }
  };

  const Instruction& instruction(int value) const {
    return program_.instructions[value - program_.input_count];
  }
  std::span<const int> operands(int value) const {
    return {instruction(value).operands.data(), size_t(instruction(value).arity)};
  }
  bool selects(int value) const {
    return find_op(instruction(value).code)->kind == OpKind::kSelect;
  }
  int element_size(int value) const {
    return size_of(values_[value].is_wide_mask ? instruction(value).dtype : program_.dtypes[value]);
  }

  void find_readers();
  void find_chains();
  std::vector<int> choose_order();

  int add_slot(int element_size, bool is_short);
  int broadcast(int value, bool is_short);
  int as_array(int value);
  void release_operands(int value);
  int place_result(int value);

  bool loads_bools(int value, int previous) const;
  bool gains_by_chain(std::span<const int> run) const;
  void add_step(int value, int previous, int next);
  void add_chain(std::span<const int> run);
  bool add_sincos(int value);
  void add_kernel(int value);

  const Program& program_;
  std::vector<Value> values_;
  std::vector<int> free_places_;
  int varying_count_ = 0;  // Of instructions that run for each element.
  Schedule schedule_;
};

Scheduler::Scheduler(const Program& program, std::span<const Rate> inputs)
    : program_(program), values_(program.dtypes.size()) {
  for (int i = 0; i < program.input_count; ++i) {
    values_[i].rate = inputs[i];
    values_[i].is_ordered = true;
    values_[i].place = add_slot(element_size(i), inputs[i] != Rate::kPerElement);
  }
  find_readers();
  find_chains();
}

void Scheduler::find_readers() {
  for (const int value : program_.outputs) values_[value].is_output = true;
  for (int value = int(values_.size()) - 1; value >= program_.input_count; --value) {
    if (!values_[value].is_live()) continue;
    for (const int operand : operands(value)) values_[operand].readers.push_back(value);
  }
  for (Value& value : values_) {
    std::ranges::reverse(value.readers);
    value.reads_left = value.readers.size();
  }
}

void Scheduler::find_chains() {
  for (int index = program_.input_count; index < int(values_.size()); ++index) {
    Value& value = values_[index];
    for (const int operand : operands(index)) {
      value.rate = std::max(value.rate, values_[operand].rate);
    }
    if (value.rate == Rate::kPerElement) ++varying_count_;
    const ChainKernels* chain = chain_table().by_dtype[int(instruction(index).dtype)];
    if (value.rate == Rate::kPerElement && chain && chain->has_op(instruction(index).code)) {
      value.chain = chain;
    }
  }
  for (size_t index = 0; index < values_.size(); ++index) {
    Value& value = values_[index];
    // The only step that reads a bool is a selection.
    const auto in_like_chain = [&](int reader) { return values_[reader].chain == value.chain; };
    value.is_wide_mask = value.chain && program_.dtypes[index] == DType::kBool &&
                         !value.is_output && std::ranges::all_of(value.readers, in_like_chain);
  }
}

// Keeps the program's order, except that a step follows at once the step that it was waiting for.
std::vector<int> Scheduler::choose_order() {
  std::vector<int> order;
  const auto is_ordered = [&](int value) { return values_[value].is_ordered; };
  for (int first = program_.input_count; first < int(values_.size()); ++first) {
    if (is_ordered(first) || !values_[first].is_live()) continue;
    for (int next = first;;) {
      Value& value = values_[next];
      value.is_ordered = true;
      order.push_back(next);
      const auto follower = std::ranges::find_if(value.readers, [&](int reader) {
        return values_[reader].chain == value.chain &&
               std::ranges::all_of(operands(reader), is_ordered);
      });
      if (!value.chain || follower == value.readers.end()) break;
      next = *follower;
    }
  }
  return order;
}

int Scheduler::add_slot(int element_size, bool is_short) {
  schedule_.slots.push_back({element_size, is_short});
  return int(schedule_.slots.size()) - 1;
}

// Returns the place of copies of a value that does not vary, for a kernel that needs an array.
int Scheduler::broadcast(int value, bool is_short) {
  int& place = is_short ? values_[value].short_broadcast : values_[value].block_broadcast;
  if (place < 0) {
    place = add_slot(element_size(value), is_short);
    schedule_.stages[int(values_[value].rate)].push_back(
        {Kind::kBroadcast, nullptr, nullptr, 0, {values_[value].place}, place});
  }
  return place;
}

int Scheduler::as_array(int value) {
  return values_[value].rate == Rate::kPerElement ? values_[value].place : broadcast(value, false);
}

// Frees the places of operands that nothing else reads. This comes before the result is placed, so
// that the result can take one of them.
void Scheduler::release_operands(int value) {
  for (const int index : operands(value)) {
    Value& operand = values_[index];
    const bool is_pooled = index >= program_.input_count && operand.rate == Rate::kPerElement &&
                           !operand.is_output && operand.place >= 0;
    if (--operand.reads_left == 0 && is_pooled) free_places_.push_back(operand.place);
  }
}

// A slot is reused only for elements of the same size. So an element overwrites none but its own
// predecessor, whether a whole block or a group goes through each instruction.
int Scheduler::place_result(int index) {
  Value& value = values_[index];
  const int size = element_size(index);
  const bool is_short = value.rate != Rate::kPerElement;
  const auto found = std::find_if(free_places_.rbegin(), free_places_.rend(), [&](int place) {
    return schedule_.slots[place].element_size == size;
  });
  if (is_short || value.is_output || found == free_places_.rend()) {
    return value.place = add_slot(size, is_short);
  }
  value.place = *found;
  free_places_.erase(std::next(found).base());
  return value.place;
}

// Whether the step needs the accumulator for a condition that lies in memory as bytes.
bool Scheduler::loads_bools(int value, int previous) const {
  const int condition = operands(value)[0];
  return selects(value) && condition != previous && !values_[condition].is_wide_mask;
}

// A lone instruction has nothing to keep in registers. A step still spares it the slot of a scalar,
// which matters only if other instructions share the cache.
bool Scheduler::gains_by_chain(std::span<const int> run) const {
  const auto needs_step = [&](int index) {
    const Value& value = values_[index];
    return value.is_wide_mask || value.rate == Rate::kPerBlock ||
           (value.rate == Rate::kOnce && varying_count_ > 1);
  };
  return run.size() > 1 || needs_step(run[0]) || std::ranges::any_of(operands(run[0]), needs_step);
}

// `previous` and `next` are its neighbours in the chain, or -1.
void Scheduler::add_step(int index, int previous, int next) {
  const Value& value = values_[index];
  const ChainKernels& chain = *value.chain;
  int accumulated = previous;
  if (loads_bools(index, previous)) {
    accumulated = operands(index)[0];
    schedule_.steps.push_back(chain.make_move(Move::kLoadBools, as_array(accumulated)));
  }
  From sources[kMaxArity];
  int places[kMaxArity];
  for (int k = 0; const int operand : operands(index)) {
    sources[k] = operand == accumulated                       ? From::kAccumulator
                 : values_[operand].rate == Rate::kPerElement ? From::kArray
                                                              : From::kScalar;
    places[k++] = operand == accumulated ? 0 : values_[operand].place;
  }
  schedule_.steps.push_back(chain.make_step(instruction(index).code, sources, places));
  release_operands(index);

  const auto is_next = [&](int reader) { return reader == next; };
  if (value.is_output || !std::ranges::all_of(value.readers, is_next) || loads_bools(next, index)) {
    const bool narrows = element_size(index) == 1;
    const Move move = next < 0 ? (narrows ? Move::kStoreBoolsLast : Move::kStoreLast)
                               : (narrows ? Move::kStoreBools : Move::kStore);
    schedule_.steps.push_back(chain.make_move(move, place_result(index)));
  }
  schedule_.element_cost += size_of(instruction(index).dtype) / 2;
}

void Scheduler::add_chain(std::span<const int> run) {
  const ChainKernels& chain = *values_[run[0]].chain;
  std::vector<Step>& steps = schedule_.steps;
  const int first_step = int(steps.size());
  schedule_.padding = std::max(schedule_.padding, chain.group);
  schedule_.stages[int(Rate::kPerElement)].push_back(
      {Kind::kChain, nullptr, chain.loop, first_step, {}, 0});
  for (size_t i = 0; i < run.size(); ++i) {
    add_step(run[i], i > 0 ? run[i - 1] : -1, i + 1 < run.size() ? run[i + 1] : -1);
  }
  for (size_t i = first_step; i < steps.size();)
    i += chain.merge_steps(&steps[i], steps.size() - i);
}

// Computes a float64 sine and cosine together, if the value is one and the other is still to come.
// Returns whether it did.
bool Scheduler::add_sincos(int value) {
  const auto name_of_op = [&](int index) {
    return std::string_view(find_op(instruction(index).code)->name);
  };
  const int x = operands(value)[0];
  const bool is_sine = name_of_op(value) == "sin";
  if (!is_sine && name_of_op(value) != "cos") return false;
  if (instruction(value).dtype != DType::kFloat64 || values_[x].rate != Rate::kPerElement)
    return false;
  const auto other = std::ranges::find_if(values_[x].readers, [&](int reader) {
    return name_of_op(reader) == (is_sine ? "cos" : "sin") && values_[reader].place < 0;
  });
  if (other == values_[x].readers.end()) return false;
  release_operands(value);
  release_operands(*other);
  const int sines = place_result(is_sine ? value : *other);
  const int cosines = place_result(is_sine ? *other : value);
  schedule_.stages[int(Rate::kPerElement)].push_back(
      {Kind::kSinCos, nullptr, nullptr, 0, {values_[x].place, sines, cosines}, 0});
  schedule_.element_cost += size_of(DType::kFloat64) * kCostlyFactor;
  return true;
}

void Scheduler::add_kernel(int value) {
  if (values_[value].place >= 0 || add_sincos(value)) return;
  const auto [code, dtype, arity, inputs] = instruction(value);
  const Rate rate = values_[value].rate;
  Schedule::Stage stage{Kind::kKernel, find_kernel(code, dtype), nullptr, 0, {}, 0};
  for (int k = 0; k < arity; ++k) {
    stage.operands[k] =
        rate == Rate::kPerElement ? as_array(inputs[k]) : broadcast(inputs[k], true);
  }
  release_operands(value);
  stage.result = place_result(value);
  schedule_.stages[int(rate)].push_back(stage);
  if (rate == Rate::kPerElement) {
    const bool costly = find_op(code)->kind == OpKind::kCostly;
    schedule_.element_cost += size_of(dtype) * (costly ? kCostlyFactor : 1);
  }
}

Schedule Scheduler::finish() && {
  std::vector<int> order = choose_order();
  // What does not vary goes first, where it breaks no chain.
  std::ranges::stable_sort(order, {}, [&](int value) { return values_[value].rate; });
  for (size_t first = 0, end; first < order.size(); first = end) {
    const ChainKernels* chain = values_[order[first]].chain;
    const size_t limit = chain ? std::min(order.size(), first + kLongestChain) : 0;
    for (end = first + 1; end < limit && values_[order[end]].chain == chain;) ++end;
    const std::span<const int> run(&order[first], end - first);
    if (chain && gains_by_chain(run)) {
      add_chain(run);
    } else {
      add_kernel(run[0]);
    }
  }
  for (const int value : program_.outputs) {
    const int place = as_array(value);
    const bool is_computed = value >= program_.input_count && place == values_[value].place;
    const bool is_taken =
        std::ranges::count(schedule_.outputs, place, &Schedule::Output::place) > 0;
    schedule_.outputs.push_back({place, is_computed && !is_taken});
  }
  return std::move(schedule_);
}

struct Remembered {
  Program program;
  std::vector<Rate> inputs;
  std::shared_ptr<const Schedule> schedule;
};

uint64_t hash_of(const Program& program, std::span<const Rate> inputs) {
  uint64_t hash = 0;
  const auto mix = [&](uint64_t word) { hash = hash * 0x9e3779b97f4a7c15 + word + 1; };
  for (size_t i = 0; i < inputs.size(); ++i) mix(int(inputs[i]) << 8 | int(program.dtypes[i]));
  for (const auto& [code, dtype, arity, operands] : program.instructions) {
    mix(uint64_t(code << 16 | operands[0]) << 32 | operands[1] << 16 | operands[2]);
  }
  for (const int value : program.outputs) mix(value);
  return hash;
}

}  // namespace

std::shared_ptr<const Schedule> find_schedule(const Program& program,
                                              std::span<const Rate> inputs) {
  static thread_local struct {
    std::unordered_map<uint64_t, Remembered> by_hash;
    size_t value_count = 0;
  } memory;
  const uint64_t hash = hash_of(program, inputs);
  if (const auto found = memory.by_hash.find(hash); found != memory.by_hash.end()) {
    const Remembered& old = found->second;
    if (old.program == program && std::ranges::equal(old.inputs, inputs)) return old.schedule;
  }
  if (memory.value_count > kMostRememberedValues) memory = {};
  auto schedule = std::make_shared<const Schedule>(Scheduler(program, inputs).finish());
  memory.by_hash[hash] = {program, {inputs.begin(), inputs.end()}, schedule};
  memory.value_count += program.dtypes.size();
  return schedule;
}

}  // namespace jax_ops::cpu
