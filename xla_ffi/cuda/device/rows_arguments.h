// What the host and the kernel of a row function agree on. Every field has 64 bits.
#pragma once

#include "core/row_function.h"
#include "cuda/device/kernel.h"

namespace jax_ops::cuda {

// A thread keeps this much of its row in shared memory, from one pass to the next.
inline constexpr int kStashBytes = 64;

// A loop with one layout, from its innermost axis outwards.
template <int kRank>
struct RowLoop {
  int64_t rank;
  Axis axes[kRank];
  int64_t strides[kRank];
};

template <int kRank>
struct RowArray {
  void* data;  // The element that both loops start at. It is null if the call has no such operand.
  RowLoop<kRank> kept, reduced;
};

// A launch is a stage, as calls/rows.h describes. Blocks cannot wait for each other, so if they
// share a row, each pass is a launch, and leaves the totals of its parts in the scratch.
template <int kRank>
struct RowArguments {
  int64_t first_pass, last_pass;
  int64_t is_last;                    // It writes the call's output, and not the scratch.
  int64_t given_passes, given_parts;  // Those whose totals are an operand.
  uint32_t* scratch;                  // For each pass, each row and each of `scratch_parts`.
  int64_t scratch_parts;
  int64_t parts;  // Blocks to a row.
  int64_t row_count, length;
  int64_t team_bits;         // A team has 2^team_bits threads,
  int64_t team_is_adjacent;  // which are neighbours, or else alternate with the other teams.
  RowArray<kRank> arrays[kRowRoleCount];
};

}  // namespace jax_ops::cuda
