#include "cuda/reduce.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "calls/partial_sum.h"
#include "cuda/device/reduce_arguments.h"
#include "cuda/reduce_common.h"
#include "cuda/source.h"
#include "cuda/variant.h"
#include "math/common/long_accumulator.h"

namespace jax_ops::cuda {
namespace {

static_assert(Strided::kMaxRank == kMaxRank);
static_assert(sizeof(MapReduceArguments<kMaxArrays, kMaxRank>) <= kParameterLimit);

constexpr const char* kOpNames[] = {"sum", "mean", "max", "min"};

// Enough to fill a large GPU.
constexpr int64_t kBlocksWanted = 1024;

// Fewer terms than this are one thread's work, and more than this are worth another thread.
constexpr int64_t kTermsPerThread = 16;

// Up to this many segments are split into parts, as any outputs are. More get chunks.
constexpr int64_t kFewSegments = 8;
constexpr int64_t kShortestChunk = 1024, kMostChunks = 8192;

constexpr int64_t kTotalBytes = 3 * sizeof(double);
constexpr int64_t kDoubtBytes = sizeof(int64_t) + sizeof(LongAccumulator);

std::string write_parameters(ReduceOp op, ReduceTypes types) {
  return "ReduceOp(" + std::to_string(int(op)) + "), " + write_types(types);
}

int64_t choose_team_size(const Reduction& call, bool adjacent) {
  const int64_t outputs = call.output_count();
  const bool enough_outputs = outputs >= kBlocksWanted * kBlockThreads;
  // One segment may hold all the terms, so the number of segments does not count here.
  if (call.reduced.size < kTermsPerThread || (enough_outputs && !adjacent && !call.ids)) return 1;
  const int64_t terms_each = call.ids || call.map ? 4 : kTermsPerThread;
  const uint64_t wanted = adjacent ? call.reduced.size / call.segment_count / terms_each
                                   : kBlockThreads / std::bit_ceil(uint64_t(outputs));
  return std::clamp<int64_t>(std::bit_floor(wanted), kSmallestTeam, kBlockThreads);
}

ReduceAccess choose_access(const Reduction& call, bool adjacent, int64_t team_size) {
  if (call.ids || call.map || call.reduced.rank != 1) return ReduceAccess::kSingly;
  const int64_t stride = call.reduced.layouts[0].strides[0], size = size_of(call.types.input);
  if (adjacent) {
    const bool is_long = call.reduced.size * size >= team_size * kWidestAccess;
    return stride == 1 && is_long ? ReduceAccess::kRows : ReduceAccess::kSingly;
  }
  const int width = column_width(size);
  const auto is_whole = [&](int64_t count) { return count % width == 0; };
  const std::span kept(call.kept.layouts[0].strides.data(), call.kept.rank);
  const bool shares = kept[0] == 1 && is_whole(call.kept.extents[0]) && is_whole(stride) &&
                      std::ranges::all_of(kept.subspan(1), is_whole) &&
                      is_whole(kBlockThreads / team_size) &&
                      call.reduced.size >= team_size * kTermsPerThread;
  return shares ? ReduceAccess::kColumns : ReduceAccess::kSingly;
}

// A segment sum runs the kernel of a plain sum.
Kernel reduction_kernel(ReduceOp op, ReduceTypes types) {
  const char* name = kOpNames[int(op)];
  return {kernel_key(name, types), [=] {
            return write_kernel(name, "reduce", "ReduceArguments", write_parameters(op, types),
                                types);
          }};
}

// The kernel `function<form, types>`, which makes or merges partial sums.
Kernel partial_sums_kernel(const char* function, const char* arguments, SumForm form,
                           ReduceTypes types) {
  const std::string name = function + std::string(form == SumForm::kTotal ? "_totals" : "_exact");
  return {kernel_key(name, types), [=] {
            const std::string spelled = "SumForm(" + std::to_string(int(form)) + "), ";
            return write_kernel(name, function, arguments, spelled + write_types(types), types);
          }};
}

Kernel kernel_of(const Reduction& call) {
  if (call.form == SumForm::kRounded) return reduction_kernel(call.op, call.types);
  return partial_sums_kernel("reduce", "ReduceArguments", call.form, call.types);
}

// The launch that sums a segment sum's chunks, if it has many terms and the scratch has room.
std::optional<Launch> plan_chunks(const Reduction& call, const Array& scratch,
                                  ReduceArguments& arguments) {
  const int64_t width = call.kept.size;
  const int64_t most = std::min(kMostChunks, scratch.shape[0] / kTotalBytes / width);
  if (most < 2 || call.reduced.size < 2 * kShortestChunk) return {};
  const uint64_t length = std::max(ceil_div(call.reduced.size, most), kShortestChunk);
  arguments.chunk_bits = std::bit_width(length - 1);
  arguments.totals = scratch.data;

  ReduceArguments first = arguments;
  first.stage = ReduceStage::kAccumulateChunks;
  first.parts = 1;
  first.output_count = (call.reduced.size >> arguments.chunk_bits) * width;
  const int64_t teams = std::min<int64_t>(std::bit_ceil(uint64_t(width)), kWarpThreads);
  first.team_bits = std::countr_zero(uint64_t(kBlockThreads / teams));
  return Launch(ceil_div(first.output_count, teams), to_words(first));
}

// Plans the launches of a call that has outputs. Summing a (4, 10^6) matrix over axis 1 takes teams
// of 256 threads. That would fill only 4 blocks, so each output's terms are split into parts.
std::vector<Launch> plan_teams(const Reduction& call, const int32_t* term_order,
                               const Array& scratch) {
  const int64_t outputs = call.output_count();
  ReduceArguments arguments{};
  arguments.input = first_element(call.input, call.types, call.kept);
  arguments.output = call.output;
  arguments.output_count = outputs;
  arguments.kept = to_strided(call.kept);
  arguments.reduced = to_strided(call.reduced);
  if (call.ids) {
    arguments.sorted_ids = call.ids->data;
    arguments.ids_are_long = call.ids->dtype == DType::kInt64;
    arguments.term_order = term_order;
  }
  // Neighbouring threads should read neighbouring elements.
  const bool adjacent = call.ids ? call.kept.size == 1 : call.has_nearer_terms();
  arguments.team_is_adjacent = adjacent;
  const int64_t team_size = choose_team_size(call, adjacent);
  arguments.team_bits = std::countr_zero(uint64_t(team_size));
  arguments.access = choose_access(call, adjacent, team_size);

  const bool rounds = is_rounded_sum(call.op, call.types.result) && call.form != SumForm::kTotal;
  const int64_t doubt_bytes = rounds ? kDoubtBytes : 0;
  const int64_t output_blocks = ceil_div(outputs, kBlockThreads >> arguments.team_bits);
  const int64_t parts = std::min({kBlocksWanted / output_blocks,
                                  (call.reduced.size >> arguments.team_bits) / kTermsPerThread,
                                  (scratch.shape[0] / outputs - doubt_bytes) / kTotalBytes});
  std::vector<Launch> launches;
  const auto launch = [&](ReduceStage stage, int64_t blocks) {
    arguments.stage = stage;
    launches.emplace_back(blocks, to_words(arguments));
  };
  if (call.segment_count > kFewSegments) {
    if (auto chunks = plan_chunks(call, scratch, arguments)) launches.push_back(*chunks);
  }
  if (parts < 2 || !launches.empty()) {
    launch(ReduceStage::kWhole, output_blocks);
    return launches;
  }
  arguments.parts = parts;
  arguments.doubts = scratch.data;
  arguments.totals = scratch.data + outputs * doubt_bytes;
  launch(ReduceStage::kAccumulate, output_blocks * parts);
  launch(ReduceStage::kMergeAndFinish, output_blocks);
  if (rounds) {
    launch(ReduceStage::kAccumulateExactly, output_blocks * parts);
    launch(ReduceStage::kFinishExactly, output_blocks);
  }
  return launches;
}

using Decoder = Reduction(const EncodedCall&);

Plan plan_array(const EncodedCall& encoded, Decoder decode) {
  const auto [without_scratch, scratch] = split_off_scratch(encoded);
  const Reduction call = decode(without_scratch);
  if (call.output_count() == 0) return plan_empty_call();
  return {kernel_of(call), plan_teams(call, nullptr, scratch)};
}

Plan plan_segments(const EncodedCall& encoded, Decoder decode) {
  check_counts(encoded, 3, 2);
  const auto [without_scratch, scratch] = split_off_scratch(encoded);
  const Reduction call = decode({encoded.words, encoded.inputs.first(2), without_scratch.outputs});
  const Array& order = encoded.inputs[2];
  if (order.dtype != DType::kInt32 || order.shape.size() != 1 ||
      order.shape[0] != call.reduced.size) {
    refuse("the order must be a vector of int32, with an element for each id");
  }
  if (call.output_count() == 0) return plan_empty_call();
  return {kernel_of(call), plan_teams(call, reinterpret_cast<const int32_t*>(order.data), scratch)};
}

}  // namespace

Plan plan_reduction(const EncodedCall& encoded) { return plan_array(encoded, decode_reduction); }

Plan plan_map_reduce(const EncodedCall& encoded) {
  const auto [without_scratch, scratch] = split_off_scratch(encoded);
  Reduction call = decode_map_reduce(without_scratch);
  if (call.output_count() == 0) return plan_empty_call();
  const Variant variant = choose_variant(*call.map, 1);
  std::vector<uint64_t> map_arguments = pack_arguments(*call.map, variant);
  map_arguments.push_back(0);  // For the output, which has no array.

  Plan plan{{}, plan_teams(call, nullptr, scratch)};
  for (Launch& launch : plan.launches) {
    launch.arguments.insert(launch.arguments.end(), map_arguments.begin(), map_arguments.end());
  }
  const char* name = kOpNames[int(call.op)];
  plan.kernel.key =
      kernel_key(std::string("map ") + name, call.types) + program_key(call.map->program, variant);
  plan.kernel.write_source = [name, variant, op = call.op, types = call.types,
                              program = std::move(call.map->program)] {
    return write_source(name, write_parameters(op, types), program, variant);
  };
  return plan;
}

Plan plan_segment_sum(const EncodedCall& encoded) {
  return plan_segments(encoded, decode_segment_sum);
}

Plan plan_partial_sum(const EncodedCall& encoded) {
  return plan_array(encoded, decode_partial_sum);
}

Plan plan_partial_segment_sum(const EncodedCall& encoded) {
  return plan_segments(encoded, decode_partial_segment_sum);
}

Plan plan_merge_sums(const EncodedCall& encoded) {
  const MergeSums call = decode_merge_sums(encoded);
  if (call.count == 0) return plan_empty_call();
  const MergeArguments arguments = {call.partials, call.values, call.doubts,  call.count,
                                    call.shards,   call.parts,  call.divisor, call.may_overflow};
  const ReduceTypes types = {DType::kFloat64, DType::kFloat64, DType::kFloat64, call.result};
  return {partial_sums_kernel("merge_sums", "MergeArguments", call.form, types),
          {Launch(ceil_div(call.count, kBlockThreads), to_words(arguments))}};
}

}  // namespace jax_ops::cuda
