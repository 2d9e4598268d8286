#include "cuda/reduce.h"

#include <algorithm>
#include <bit>

#include "calls/overlap.h"
#include "calls/reduction.h"
#include "cuda/device/reduce_arguments.h"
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

constexpr int64_t kTotalBytes = 3 * sizeof(double);
constexpr int64_t kDoubtBytes = sizeof(int64_t) + sizeof(LongAccumulator);

void check_buffers(std::span<const Array> inputs, size_t count, std::span<const Array> outputs) {
  if (inputs.size() != count || outputs.size() != 2) {
    refuse("this call takes ", count, " inputs and 2 outputs");
  }
  const Array& scratch = outputs[1];
  if (scratch.dtype != DType::kUint8 || scratch.shape.size() != 1) {
    refuse("the scratch must be a vector of uint8");
  }
  check_overlap(inputs, outputs);
}

Strided to_strided(const Loop& loop) {
  Strided strided{loop.size > 0 ? make_axis(loop.size, 64) : Axis{}, loop.rank, {}, {}};
  for (int axis = 0; axis < loop.rank; ++axis) {
    strided.axes[axis] = make_axis(loop.extents[axis], 64);
    strided.strides[axis] = loop.layouts[0].strides[axis];
  }
  return strided;
}

const void* first_element(const Elements& input, Route route, const Loop& loop) {
  return input.data + loop.layouts[0].offset * size_of(route.input);
}

std::string write_route(Route route) {
  std::string text;
  for (const DType dtype : {route.input, route.term, route.working, route.result}) {
    text += (text.empty() ? "DType(" : ", DType(") + std::to_string(int(dtype)) + ")";
  }
  return text;
}

std::string write_parameters(ReduceOp op, Route route) {
  return "ReduceOp(" + std::to_string(int(op)) + "), " + write_route(route);
}

std::string route_key(std::string kind, Route route) {
  add_to_key(kind, route.input, route.term, route.working, route.result);
  return kind;
}

// The kernel calls `function<parameters>`. Its name tells it from any other.
Source write_kernel(const std::string& op, const std::string& function,
                    const std::string& arguments, const std::string& parameters, Route route) {
  const std::string name =
      "jax_ops_" + op + "_" + name_of(route.input) + "_to_" + name_of(route.result);
  return {name, "#include \"cuda/device/" + function + "_kernel.h\"\n" +
                    "namespace jax_ops::JAX_OPS_ISA {\n"
                    "extern \"C\" __global__ void __launch_bounds__(cuda::kBlockThreads)\n" +
                    name + "(const __grid_constant__ cuda::" + arguments + " arguments) {\n  " +
                    function + "<" + parameters + ">(arguments);\n}\n}\n"};
}

int64_t choose_team_size(const Reduction& call, bool adjacent) {
  const int64_t outputs = call.output_count();
  const bool enough_outputs = outputs >= kBlocksWanted * kBlockThreads;
  // One segment may hold all the terms, so the number of segments does not count here.
  if (call.reduced.size < kTermsPerThread || (enough_outputs && !adjacent && !call.ids)) return 1;
  const uint64_t wanted = adjacent ? call.reduced.size / call.segment_count / 4
                                   : kBlockThreads / std::bit_ceil(uint64_t(outputs));
  return std::clamp<int64_t>(std::bit_floor(wanted), kSmallestTeam, kBlockThreads);
}

// A segment sum runs the kernel of a plain sum.
Kernel reduction_kernel(ReduceOp op, Route route) {
  const char* name = kOpNames[int(op)];
  return {route_key(name, route), [=] {
            return write_kernel(name, "reduce", "ReduceArguments", write_parameters(op, route),
                                route);
          }};
}

// For a call that has outputs.
std::vector<Launch> plan_teams(const Reduction& call, const int32_t* term_order,
                               const Array& scratch) {
  const int64_t outputs = call.output_count();
  ReduceArguments arguments{};
  arguments.input = first_element(call.input, call.route, call.kept);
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
  arguments.team_bits = std::countr_zero(uint64_t(choose_team_size(call, adjacent)));

  const bool rounds = call.op <= ReduceOp::kMean && is_float(call.route.result);
  const int64_t doubt_bytes = rounds ? kDoubtBytes : 0;
  const int64_t tiles = ceil_div(outputs, kBlockThreads >> arguments.team_bits);
  const int64_t shares =
      std::min({kBlocksWanted / tiles, (call.reduced.size >> arguments.team_bits) / kTermsPerThread,
                (scratch.shape[0] / outputs - doubt_bytes) / kTotalBytes});
  std::vector<Launch> launches;
  const auto launch = [&](ReduceStage stage, int64_t blocks) {
    arguments.stage = stage;
    launches.emplace_back(blocks, to_words(arguments));
  };
  if (shares < 2) {
    launch(ReduceStage::kWhole, tiles);
    return launches;
  }
  arguments.shares = shares;
  arguments.doubts = scratch.data;
  arguments.totals = scratch.data + outputs * doubt_bytes;
  launch(ReduceStage::kShare, tiles * shares);
  launch(ReduceStage::kCombine, tiles);
  if (rounds) {
    launch(ReduceStage::kShareExactly, tiles * shares);
    launch(ReduceStage::kRoundExactly, tiles);
  }
  return launches;
}

}  // namespace

Plan plan_reduction(std::span<const int64_t> words, std::span<const Array> inputs,
                    std::span<const Array> outputs) {
  check_buffers(inputs, 2, outputs);
  const Reduction call = decode_reduction(words, inputs[0], inputs[1], outputs[0]);
  if (call.output_count() == 0) return plan_empty_call();
  return {reduction_kernel(call.op, call.route), plan_teams(call, nullptr, outputs[1])};
}

Plan plan_map_reduce(std::span<const int64_t> words, std::span<const Array> inputs,
                     std::span<const Array> outputs) {
  check_buffers(inputs, inputs.size(), outputs);
  Reduction call = decode_map_reduce(words, inputs, outputs[0]);
  if (call.output_count() == 0) return plan_empty_call();
  const Variant variant = choose_variant(*call.map, 1);
  std::vector<uint64_t> map_arguments = pack_arguments(*call.map, variant);
  map_arguments.push_back(0);  // For the output, which has no array.

  Plan plan{{}, plan_teams(call, nullptr, outputs[1])};
  for (Launch& launch : plan.launches) {
    launch.arguments.insert(launch.arguments.end(), map_arguments.begin(), map_arguments.end());
  }
  const char* name = kOpNames[int(call.op)];
  plan.kernel.key =
      route_key(std::string("map ") + name, call.route) + program_key(call.map->program, variant);
  plan.kernel.write_source = [name, variant, op = call.op, route = call.route,
                              program = std::move(call.map->program)] {
    return write_source(name, write_parameters(op, route), program, variant);
  };
  return plan;
}

Plan plan_segment_sum(std::span<const int64_t> words, std::span<const Array> inputs,
                      std::span<const Array> outputs) {
  check_buffers(inputs, 3, outputs);
  const Reduction call = decode_segment_sum(words, inputs[0], inputs[1], outputs[0]);
  const Array& order = inputs[2];
  if (order.dtype != DType::kInt32 || order.shape.size() != 1 ||
      order.shape[0] != call.reduced.size) {
    refuse("the order must be a vector of int32, with an element for each id");
  }
  if (call.output_count() == 0) return plan_empty_call();
  return {reduction_kernel(call.op, call.route),
          plan_teams(call, reinterpret_cast<const int32_t*>(order.data), outputs[1])};
}

Plan plan_scan(std::span<const int64_t> words, std::span<const Array> inputs,
               std::span<const Array> outputs) {
  check_buffers(inputs, 1, outputs);
  const Scan call = decode_scan(words, inputs[0], outputs[0]);
  const int64_t lines = call.outer.size * call.inner.size, length = call.along.size;
  if (lines * length == 0) return plan_empty_call();
  const int64_t needed = length / (kScanGroup - 1) * lines * size_of(call.route.working);
  if (outputs[1].shape[0] < needed) refuse("the scratch must have ", needed, " bytes");

  Plan plan;
  plan.kernel = {route_key("cumsum", call.route), [route = call.route] {
                   return write_kernel("cumsum", "scan", "ScanArguments", write_route(route),
                                       route);
                 }};
  ScanArguments arguments{};
  arguments.levels = call.levels();
  arguments.input = first_element(call.input, call.route, call.outer);
  arguments.output = call.output;
  arguments.sums = outputs[1].data;
  arguments.length = length;
  arguments.stride = call.along.layouts[0].strides[0];
  arguments.outer = to_strided(call.outer);
  arguments.inner = to_strided(call.inner);
  for (int level = call.levels() == 1; level <= call.levels(); ++level) {
    const int64_t groups = ceil_div(length >> (kScanBits * (level % call.levels())), kScanGroup);
    arguments.level = level;
    arguments.groups = make_axis(groups, 64);
    arguments.thread_count = groups * lines;
    plan.launches.emplace_back(ceil_div(arguments.thread_count, kBlockThreads),
                               to_words(arguments));
  }
  return plan;
}

}  // namespace jax_ops::cuda
