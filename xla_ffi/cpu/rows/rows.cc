// A thread takes a group of rows through every pass while the group is in its cache. If there are
// too few groups, their rows are cut into parts, and the threads make one pass at a time.
#include "cpu/rows/rows.h"

#include <atomic>
#include <bit>
#include <vector>

#include "cpu/rows/packed.h"
#include "cpu/rows/staging.h"
#include "cpu/runtime/per_isa.h"
#include "cpu/runtime/scratch.h"

namespace jax_ops {
JAX_OPS_PER_ISA(RowTable, row_table)
}

namespace jax_ops::cpu {
namespace {

using enum RowRole;

constexpr int64_t kElementsPerTask = 1 << 15;

// However short a row is, it costs as much as this many elements.
constexpr int64_t kRowCost = 4;

// Rows up to this length get a lane each, since merging the lanes of one would cost more.
constexpr int kShortRow = kWidestPacked;

// So do rows that lie side by side, if there are this many.
constexpr int kFewestColumns = 12;

// A group of up to this many elements keeps its exponentials from one pass to the next.
constexpr int kMemoSize = 1 << 16;

struct Scratch {
  RowState state;
  TotalPlanes other_totals;
  RectangleBuffer input, mask, direction, output, spare;
  alignas(64) double memo[kMemoSize];
};

// How rows are put in groups, and a group is cut into tiles.
struct Tiling {
  bool strips_are_rows;
  int rows, positions;  // The most in a tile.
};

// Rounds down to those that a packed matrix is transposed in.
int in_whole_blocks(int count) { return count / (2 * kMostLanes) * (2 * kMostLanes); }

Tiling choose_tiling(const Rows& call) {
  const int64_t length = std::max<int64_t>(call.length(), 1);
  const int64_t side_by_side = call.has_nearer_elements() ? 1 : call.input().kept.extents[0];
  if (side_by_side >= kFewestColumns) {
    const int rows = std::min<int64_t>(round_up(call.row_count(), kMostLanes), kGroupWidth);
    return {false, rows, kRectangleSize / rows};
  }
  if (length <= kShortRow) {  // They are transposed, which is quickest within L1.
    return {false, std::min(in_whole_blocks(kRectangleSize / 2 / length), kGroupWidth), kShortRow};
  }
  const int64_t fitting = kRectangleSize / round_up(length, 2 * kMostLanes);
  const int rows =
      side_by_side > 1 ? side_by_side : std::clamp<int64_t>(fitting, 1, kGroupWidth / kMostLanes);
  return {true, rows, in_whole_blocks(kRectangleSize / rows)};
}

// The totals of one pass, for each part of each row, as words. Distances are in words too.
struct PartTotals {
  uint32_t* words = nullptr;
  int64_t count = 0, part_stride = 0, word_stride = 1;
  const Loop* rows = nullptr;  // If null, the rows follow each other.

  static PartTotals in(const RowOperand& operand, int64_t count, int passes, int pass) {
    const int64_t stride = operand.reduced.layouts[0].strides[0];
    return {reinterpret_cast<uint32_t*>(operand.array.data) + pass * kTotalWords * stride, count,
            passes * kTotalWords * stride, stride, &operand.kept};
  }

  uint32_t* of(int64_t row, int64_t part) const {
    return words + (rows ? offset_of(*rows, row) : row * count * part_stride) + part * part_stride;
  }

  void read(Range group, int64_t part, int planes, TotalPlanes& totals) const {
    for (int row = 0; row < group.width; ++row) {
      const uint32_t* from = of(group.first + row, part);
      for (int k = 0; k < planes; ++k) {
        const uint64_t low = from[2 * k * word_stride], high = from[(2 * k + 1) * word_stride];
        totals.at[k][row] = std::bit_cast<double>(high << 32 | low);
      }
    }
  }

  void write(Range group, int64_t part, int planes, const TotalPlanes& totals) const {
    for (int row = 0; row < group.width; ++row) {
      uint32_t* to = of(group.first + row, part);
      for (int k = 0; k < kTotalPlanes; ++k) {
        const uint64_t bits = k < planes ? std::bit_cast<uint64_t>(totals.at[k][row]) : 0;
        to[2 * k * word_stride] = bits, to[(2 * k + 1) * word_stride] = bits >> 32;
      }
    }
  }
};

// What the threads do between two waits for each other.
struct Round {
  const RowSteps* steps;
  int first_pass, last_pass;  // As those of a call.
  int64_t parts;
  bool is_last = true;                                 // It writes the call's output.
  std::array<PartTotals, kMostRowPasses> totals = {};  // Before the first pass, and of the last.
};

class RowPlan final : public Plan {
 public:
  RowPlan(const Rows& call, int64_t thread_count)
      : call_(call),
        steps_(row_table().steps[is_float64()][int(call.function)][int(call.mode)]),
        tiling_(choose_tiling(call)),
        groups_(call.input().kept, tiling_.rows),
        to_float32_(find_cast(DType::kFloat64, working_dtype(call.input().dtype))) {
    for (int role = 0; role < kRowRoleCount; ++role) {
      if (call.operands[role]) stagers_[role].emplace(*call.operands[role]);
    }
    if (call.length() > 0) tiles_.emplace(call.input().reduced, tiling_.positions);
    if (thread_count > 1) {
      const int64_t size = call.row_count() * std::max<int64_t>(call.length(), kRowCost);
      tasks_ = std::clamp<int64_t>(size / kElementsPerTask, 1, 16 * thread_count);
    }
    const int64_t wanted = std::min(tasks_, 4 * thread_count);
    if (groups_.count() < wanted && groups_.count() % thread_count != 0 && tiles_) {
      parts_ = std::min(ceil_div(wanted, groups_.count()), tiles_->count());
    }
    const RowSteps& estimate = row_table().estimates[is_float64()][int(call.function)];
    if (estimate.passes > 0 && call.mode == RowMode::kValue && !call.stage) {
      estimate_ = &estimate;
    }
  }

  void run(const ThreadPool& pool) override {
    Round round{&steps_, call_.first_pass(), call_.last_pass(), parts_};
    for (int pass = 0; pass < round.first_pass; ++pass) {
      round.totals[pass] =
          PartTotals::in(*call_[kTotals], call_.given_parts(), round.first_pass, pass);
    }
    const Round estimate{estimate_, 0, 1, parts_};
    if (parts_ == 1) {
      estimate_ ? run_round(estimate, pool, &round) : run_round(round, pool);
    } else if (!estimate_ || !run_in_parts(estimate, pool)) {
      run_in_parts(round, pool);
    }
  }

 private:
  class Worker;

  bool is_float64() const { return call_.input().dtype == DType::kFloat64; }

  // Both return whether every result is settled. A group that is not goes through `fallback`.
  bool run_round(const Round& round, const ThreadPool& pool, const Round* fallback = {}) const;

  bool run_in_parts(Round round, const ThreadPool& pool) const {
    const int64_t per_pass = call_.row_count() * parts_ * kTotalWords;
    std::vector<uint32_t> words(kMostRowPasses * per_pass);
    const int last_pass = round.last_pass;
    round.is_last = false;
    for (int& pass = round.first_pass; pass <= last_pass && pass < round.steps->passes; ++pass) {
      round.last_pass = pass;
      round.totals[pass] = {&words[pass * per_pass], parts_, kTotalWords};
      run_round(round, pool);
    }
    round.last_pass = last_pass;
    round.is_last = true;
    if (!call_.maps()) round.parts = 1;
    return run_round(round, pool);
  }

  const Rows& call_;
  const RowSteps& steps_;
  const RowSteps* estimate_ = nullptr;  // See math/rows/estimates.h.
  const Tiling tiling_;
  const Blocks groups_;
  std::optional<Blocks> tiles_;  // None if the rows are empty.
  std::array<std::optional<Stager>, kRowRoleCount> stagers_;
  const Kernel to_float32_;  // Null for float64 rows.
  int64_t tasks_ = 1, parts_ = 1;
};

// Takes one part of one group through a round.
class RowPlan::Worker {
 public:
  Worker(const RowPlan& plan, const Round& round, int64_t index, Scratch& scratch)
      : plan_(plan),
        call_(plan.call_),
        round_(round),
        scratch_(scratch),
        state_(scratch.state),
        group_(plan.groups_[index / round.parts]),
        part_(index % round.parts) {
    const int64_t tiles = plan.tiles_ ? plan.tiles_->count() : 0;
    first_tile_ = tiles * part_ / round.parts;
    end_tile_ = tiles * (part_ + 1) / round.parts;
  }

  // Returns false, and writes nothing, if an estimate leaves a row in doubt.
  bool run() {
    read_per_row(kConstant, state_.operands.at[0]);
    if (call_.mode != RowMode::kValue && !reads_directions(call_.function, call_.mode)) {
      read_per_row(kDirection, state_.operands.at[1]);
    }
    const RowSteps& steps = *round_.steps;
    for (int pass = 0; pass < steps.passes; ++pass) {
      const RowStep& step = steps.at[pass];
      if (step.begin) step.begin(state_, group_.width);
      pass < round_.first_pass ? merge_parts(step, round_.totals[pass]) : accumulate(step, pass);
      if (pass < round_.last_pass) continue;
      const PartTotals to =
          round_.is_last ? PartTotals::in(call_.output(), 1, 1, 0) : round_.totals[pass];
      to.write(group_, part_, step.total_planes, state_.totals);
      return true;
    }
    const RowStep& last = steps.at[steps.passes];
    last.begin(state_, group_.width);
    const double* results = state_.step.at[0];
    const auto is_nan = [](double x) { return x != x; };
    if (&steps == plan_.estimate_ && std::any_of(results, results + group_.width, is_nan)) {
      return false;
    }
    last.sweep ? sweep(last, steps.passes) : write_per_row();
    return true;
  }

 private:
  const std::optional<Stager>& stager(RowRole role) const { return plan_.stagers_[int(role)]; }
  Rectangle one_of_each_row() const { return {group_, {0, 1}, false}; }

  void read_per_row(RowRole role, double* plane) {
    if (!stager(role)) return void(std::fill_n(plane, group_.width, 0.0));
    const Lines line = stager(role)->read(one_of_each_row(), scratch_.output, scratch_.spare);
    if (plan_.to_float32_) {
      std::copy_n(reinterpret_cast<const float*>(line.data), group_.width, plane);
    } else {
      std::copy_n(reinterpret_cast<const double*>(line.data), group_.width, plane);
    }
  }

  void write_per_row() {
    Lines results{reinterpret_cast<std::byte*>(state_.step.at[0]), 0, false};
    if (const void* from = results.data; plan_.to_float32_) {
      plan_.to_float32_(&from, results.data = scratch_.output.bytes, group_.width);
    }
    stager(kOutput)->write(one_of_each_row(), results, scratch_.spare);
  }

  void merge_parts(const RowStep& pass, const PartTotals& parts) {
    pass.clear(state_.totals, group_.width);
    for (int64_t part = 0; part < parts.count; ++part) {
      parts.read(group_, part, pass.total_planes, scratch_.other_totals);
      pass.merge(state_.totals, scratch_.other_totals, group_.width);
    }
  }

  void accumulate(const RowStep& step, int pass) {
    if (first_tile_ == end_tile_) return step.clear(state_.totals, group_.width);
    sweep(step, pass);
    if (plan_.tiling_.strips_are_rows) step.fold(state_.totals, group_.width);
  }

  void sweep(const RowStep& step, int pass) {
    const bool is_one_tile = end_tile_ - first_tile_ == 1;
    double* memo = keeps_exponentials() ? scratch_.memo : nullptr;
    for (int64_t index = first_tile_; index < end_tile_; ++index) {
      const Rectangle rectangle{group_, (*plan_.tiles_)[index], plan_.tiling_.strips_are_rows};
      if (!is_one_tile || !is_staged_) stage(rectangle, is_one_tile || pass > 0);
      tile_.is_first = index == first_tile_;
      choose_upcoming(rectangle, pass, is_one_tile);
      if (memo) {
        const int64_t pitch = round_up(rectangle.along().width, kMostLanes);
        tile_.memo =
            rectangle.stream(uintptr_t(memo), pitch * sizeof(double), lanes_ * sizeof(double));
        memo += rectangle.lines().width * pitch;
      }
      step.sweep(tile_, state_);
      if (pass == call_.passes()) stager(kOutput)->write(rectangle, output_, scratch_.spare);
    }
  }

  // Whether the round computes them and needs them again, and they fit.
  bool keeps_exponentials() const {
    const bool is_exponential =
        call_.function == RowFunction::kSoftmax ||
        (call_.mode != RowMode::kValue &&
         (call_.function == RowFunction::kLogSoftmax || call_.function == RowFunction::kLogSumExp));
    return is_exponential && round_.first_pass == 0 && round_.last_pass == call_.passes() &&
           end_tile_ - first_tile_ <= kMemoSize / kRectangleSize;
  }

  // Points the tile at a rectangle. An operand that is not needed stands at the input.
  void stage(const Rectangle& rectangle, bool with_directions) {
    const auto stream = [&](RowRole role, Lines lines) {
      return rectangle.stream(uintptr_t(lines.data), lines.pitch,
                              lanes_ * stager(role)->working_size());
    };
    const auto read = [&](RowRole role, RectangleBuffer& copy) {
      return stream(role, stager(role)->read(rectangle, copy, scratch_.spare));
    };
    is_staged_ = true;
    tile_.input = tile_.direction = read(kInput, scratch_.input);
    if (stager(kMask)) tile_.mask = read(kMask, scratch_.mask);
    if (with_directions && reads_directions(call_.function, call_.mode)) {
      tile_.direction = read(kDirection, scratch_.direction);
    }
    if (call_.maps()) {
      output_ = stager(kOutput)->room(rectangle, scratch_.output);
      tile_.output = stream(kOutput, output_);
    }
    const int lines = rectangle.lines().width, length = rectangle.along().width;
    const int full = length / lanes_, vectors = ceil_div(length, lanes_);
    const bool are_rows = tile_.strips_are_rows = rectangle.lines_are_rows;
    tile_.strip_count = are_rows ? lines : vectors, tile_.full_strips = are_rows ? lines : full;
    tile_.step_count = are_rows ? vectors : lines, tile_.full_steps = are_rows ? full : lines;
    tile_.last_lanes = length % lanes_;
    tile_.must_carry = call_.length() >= kMostUncarried;
  }

  // Memory is fetched a tile early. If the group is one tile, that is the next group's, and the
  // passes with the most arithmetic to hide it behind do so.
  void choose_upcoming(const Rectangle& rectangle, int pass, bool is_one_tile) {
    tile_.upcoming[0] = tile_.upcoming[1] = tile_.input;
    const auto fetch = [&](int slot, RowRole role) {
      const auto stream = stager(role)->upcoming(rectangle, !is_one_tile, lanes_);
      if (stream) tile_.upcoming[slot] = *stream;
    };
    const int passes = round_.steps->passes;
    const bool has_directions = reads_directions(call_.function, call_.mode);
    if (!is_one_tile) {
      fetch(0, kInput);
      if (pass == passes) {
        fetch(1, kOutput);
      } else if (has_directions && pass > 0) {
        fetch(1, kDirection);
      }
    } else if (pass == std::min(passes - 1, 1)) {
      fetch(0, kInput);
      if (call_.maps()) fetch(1, kOutput);
    } else if (has_directions && pass == 2) {
      fetch(0, kDirection);
    }
  }

  const RowPlan& plan_;
  const Rows& call_;
  const Round& round_;
  Scratch& scratch_;
  RowState& state_;
  const Range group_;
  const int64_t part_;
  int64_t first_tile_, end_tile_;
  const int lanes_ = row_table().lanes;
  bool is_staged_ = false;
  RowTile tile_{};
  Lines output_{};
};

bool RowPlan::run_round(const Round& round, const ThreadPool& pool, const Round* fallback) const {
  std::atomic<bool> is_settled = true;
  pool.for_each_range(groups_.count() * round.parts, tasks_, [&](int64_t begin, int64_t end) {
    Scratch& scratch = thread_scratch<Scratch>();
    for (int64_t index = begin; index < end; ++index) {
      if (Worker(*this, round, index, scratch).run()) continue;
      if (!fallback || !Worker(*this, *fallback, index, scratch).run()) is_settled = false;
    }
  });
  return is_settled;
}

}  // namespace

std::unique_ptr<Plan> plan_rows(const Rows& rows, int64_t thread_count) {
  if (rows.output().array.size == 0) return std::make_unique<EmptyPlan>();
  return std::make_unique<RowPlan>(rows, thread_count);
}

}  // namespace jax_ops::cpu
