// The SIMD loops of row functions. They work on a group of rows, a tile of it at a time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/row_function.h"

namespace jax_ops::cpu {

// No instruction set has more lanes. A kernel reads whole vectors, but writes only what it should.
inline constexpr int kMostLanes = 16;

// The most rows in a group, if each has a lane; and the most vectors' lanes, if each has a vector.
inline constexpr int kGroupWidth = 512;

// A struct of float64 for each row, with a plane for each field. The padding keeps planes out of
// each other's cache sets, and lets casts run past the end.
template <int kPlanes>
struct alignas(64) Planes {
  double at[kPlanes][kGroupWidth + 72];
};

using TotalPlanes = Planes<kTotalPlanes>;

// What is known of a group of rows.
struct RowState {
  Planes<16> step;     // The current step. A result for each row is its first plane.
  Planes<2> operands;  // RowOperands.
  TotalPlanes totals;
};

// Where one operand's vectors lie, in bytes.
struct Stream {
  uintptr_t address;
  int64_t strip_stride, step_stride;
};

// A strip is a list of vectors that add to the same totals. Either it is a piece of one row, or it
// goes through as many rows as there are lanes, with an element of each in every vector.
struct RowTile {
  Stream input, direction, output;
  Stream mask, memo;   // These may be at 0.
  Stream upcoming[2];  // Memory to fetch for a later tile.
  bool strips_are_rows;
  int strip_count, step_count;
  // The first steps of the first strips are full vectors, and all others have `last_lanes`.
  int full_strips, full_steps, last_lanes;
  bool is_first;  // There are no totals yet.
  bool must_carry;
};

struct RowStep {
  // Replaces the step before by this one, for `count` rows.
  void (*begin)(RowState& state, int count);

  // Adds a tile to the totals, or writes its results.
  void (*sweep)(const RowTile& tile, RowState& state);

  // The rest are for passes. This one sets `count` totals to those of no elements.
  void (*clear)(TotalPlanes& totals, int count);
  void (*merge)(TotalPlanes& into, const TotalPlanes& from, int count);

  // Merges the lanes of each of `count` vectors, and leaves those totals side by side.
  void (*fold)(TotalPlanes& totals, int count);

  int total_planes;
};

struct RowSteps {
  int passes;
  RowStep at[kMostRowPasses + 1];
};

struct RowTable {
  int lanes;
  RowSteps steps[2][kRowFunctionCount][kRowModeCount];  // In float32, and in float64.
  RowSteps estimates[2][kRowFunctionCount];             // Of values, likewise. Some have no passes.
};

}  // namespace jax_ops::cpu
