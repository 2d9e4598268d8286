// What the host and the kernels of reductions and scans agree on. Every field has 64 bits.
#pragma once

#include "cuda/device/kernel.h"

namespace jax_ops::cuda {

// A loop with one layout, from its innermost axis outwards.
struct Strided {
  static constexpr int kMaxRank = 32;

  Axis whole;  // Its extent is the number of elements.
  int64_t rank;
  Axis axes[kMaxRank];
  int64_t strides[kMaxRank];
};

// Each output has a team of threads in a block: one thread alone, or at least this many.
inline constexpr int kSmallestTeam = 8;

// One launch does it all, unless the terms of each output are split into parts, each with a block
// of its own. Blocks cannot wait for each other, so the other four stages are then launched in
// turn.
enum class ReduceStage : int64_t {
  kWhole,
  kAccumulate,         // Each block leaves the total of its part.
  kMergeAndFinish,     // One team merges those, and writes the result or notes that it is in doubt.
  kAccumulateExactly,  // For a result in doubt, each block adds its part to an exact accumulator.
  kFinishExactly,      // The leader of the team rounds that accumulator.

  // One of many segments may hold most of the terms. So the sorted terms are cut into chunks, and
  // a launch before kWhole leaves the total of each chunk that has one id throughout.
  kAccumulateChunks,
};

// Which terms are adjacent, so that one load can fetch several.
enum class ReduceAccess : int64_t { kSingly, kRows, kColumns };

// The outputs that share a load. Each takes a thread's registers for a total.
constexpr int column_width(int element_bytes) { return element_bytes > 4 ? 2 : 4; }

struct ReduceArguments {
  ReduceStage stage;
  ReduceAccess access;
  const void* input;  // The element that both loops start at.
  void* output;
  int64_t output_count;
  int64_t team_bits;          // A team has 2^team_bits threads,
  int64_t team_is_adjacent;   // which are neighbours, or else alternate with the other teams.
  int64_t parts;              // Blocks to an output.
  void* totals;               // `parts` for each output.
  void* doubts;               // One for each output.
  const void* sorted_ids;     // Null, unless it is a segment sum.
  int64_t ids_are_long;       // Of 64 bits, rather than 32.
  const int32_t* term_order;  // Where each of the sorted ids came from.
  int64_t chunk_bits;         // A chunk has 2^chunk_bits terms. 0 if there are no chunks.
  Strided kept, reduced;
};

// The terms are a program's one output, which has no array: `reduce.input` and `map.outputs` are
// null.
template <int kInputs, int kRank>
struct MapReduceArguments {
  ReduceArguments reduce;
  Arguments<kInputs, 1, kRank> map;
};

// As calls/partial_sum.h describes.
struct MergeArguments {
  const void* partials;
  void *values, *doubts;
  int64_t count, shards, parts, divisor, may_overflow;
};

// Sums of groups go up a level at each launch, and the last one, with `level` equal to `levels`,
// writes the results. `sums` holds levels 1 and up in turn, each in the output's order of axes.
struct ScanArguments {
  int64_t level, levels;
  const void* input;
  void* output;
  void* sums;
  int64_t thread_count;
  Axis groups;  // Along a line, at this level.
  int64_t length, stride;
  Strided outer, inner;
};

}  // namespace jax_ops::cuda
