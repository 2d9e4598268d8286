#include "cuda/rows.h"

#include <algorithm>
#include <bit>

#include "calls/rows.h"
#include "cuda/device/rows_arguments.h"
#include "cuda/reduce_common.h"
#include "cuda/variant.h"

namespace jax_ops::cuda {
namespace {

static_assert(sizeof(RowArguments<kMaxRank>) <= kParameterLimit);

constexpr const char* kFunctionNames[] = {"softmax", "log_softmax", "standardize", "logsumexp",
                                          "var",     "std",         "vector_norm"};
constexpr const char* kModeSuffixes[] = {"", "_tangent", "_cotangent"};

// Enough to fill a large GPU. Every block merges the totals of all the parts of its rows.
constexpr int64_t kBlocksWanted = 1024, kMostParts = 512;

// Each member of a team works out every step for itself, so it should have this many elements.
constexpr int64_t kElementsPerThread = 8;

constexpr int kWarp = 32;

// Neighbouring threads should read neighbouring elements: of one row, or else of a warp of rows.
int64_t choose_team_size(const Rows& call) {
  const uint64_t wanted = std::max<int64_t>(call.length() / kElementsPerThread, 1);
  const uint64_t rows =
      call.has_nearer_elements() ? 1 : std::min<int64_t>(call.input().kept.extents[0], kWarp);
  return std::min(std::bit_floor(wanted), kBlockThreads / std::bit_ceil(rows));
}

template <int kRank>
RowLoop<kRank> to_row_loop(const Loop& loop) {
  RowLoop<kRank> converted{loop.rank, {}, {}};
  for (int axis = 0; axis < loop.rank; ++axis) {
    converted.axes[axis] = make_axis(loop.extents[axis], 64);
    converted.strides[axis] = loop.layouts[0].strides[axis];
  }
  return converted;
}

Kernel row_kernel(const Rows& call, int rank) {
  const DType dtype = call.input().dtype;
  const ReduceTypes types{dtype, dtype, working_dtype(dtype), dtype};
  std::string key = "rows";
  add_to_key(key, call.function, call.mode, rank);
  return {kernel_key(key, types),
          [function = int(call.function), mode = int(call.mode), rank, types] {
            const std::string ranked = std::to_string(rank);
            const std::string name =
                std::string(kFunctionNames[function]) + kModeSuffixes[mode] + "_rank" + ranked;
            const std::string parameters = "RowFunction(" + std::to_string(function) +
                                           "), RowMode(" + std::to_string(mode) + "), DType(" +
                                           std::to_string(int(types.input)) + ")";
            return write_kernel(name, "rows", "RowArguments<" + ranked + ">", parameters, types);
          }};
}

template <int kRank>
Plan plan_launches(const Rows& call, const Array& scratch) {
  RowArguments<kRank> arguments{};
  for (int role = 0; role < kRowRoleCount; ++role) {
    if (const auto& x = call.operands[role]) {
      arguments.arrays[role] = {x->array.data + x->kept.layouts[0].offset * size_of(x->dtype),
                                to_row_loop<kRank>(x->kept), to_row_loop<kRank>(x->reduced)};
    }
  }
  arguments.given_passes = arguments.first_pass = call.first_pass();
  arguments.given_parts = call.given_parts();
  arguments.row_count = call.row_count();
  arguments.length = call.length();
  arguments.team_is_adjacent = call.has_nearer_elements();
  arguments.team_bits = std::countr_zero(uint64_t(choose_team_size(call)));

  const int64_t row_blocks = ceil_div(call.row_count(), kBlockThreads >> arguments.team_bits);
  const int64_t part_bytes = kMostRowPasses * kTotalWords * sizeof(uint32_t);
  const int64_t parts = std::min({kBlocksWanted / row_blocks, kMostParts,
                                  (call.length() >> arguments.team_bits) / (4 * kElementsPerThread),
                                  scratch.shape[0] / call.row_count() / part_bytes});
  Plan plan{row_kernel(call, kRank), {}};
  arguments.parts = std::max<int64_t>(parts, 1);
  if (parts > 1) {
    arguments.scratch = reinterpret_cast<uint32_t*>(scratch.data);
    arguments.scratch_parts = parts;
    for (int64_t& pass = arguments.first_pass; pass <= call.last_pass() && pass < call.passes();
         ++pass) {
      arguments.last_pass = pass;
      plan.launches.emplace_back(row_blocks * parts, to_words(arguments));
    }
    if (!call.maps()) arguments.parts = 1;
  }
  arguments.last_pass = call.last_pass();
  arguments.is_last = true;
  plan.launches.emplace_back(row_blocks * arguments.parts, to_words(arguments));
  return plan;
}

}  // namespace

Plan plan_rows(const EncodedCall& encoded) {
  const auto [without_scratch, scratch] = split_off_scratch(encoded);
  const Rows call = decode_rows(without_scratch);
  if (call.output().array.size == 0) return plan_empty_call();
  const bool has_few_axes = std::ranges::all_of(call.operands, [](const auto& x) {
    return !x || std::max(x->kept.rank, x->reduced.rank) <= kUnrolledRank;
  });
  return has_few_axes ? plan_launches<kUnrolledRank>(call, scratch)
                      : plan_launches<kMaxRank>(call, scratch);
}

}  // namespace jax_ops::cuda
