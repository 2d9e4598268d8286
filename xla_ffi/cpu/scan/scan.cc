// Threads take different lines of a cumulative sum. Each line is read once, from start to end.
#include "cpu/scan/scan.h"

#include <cstring>

#include "cpu/reduce/tile_reader.h"
#include "cpu/runtime/per_isa.h"
#include "cpu/runtime/scratch.h"
#include "cpu/scan/kernels.h"

namespace jax_ops {
JAX_OPS_PER_ISA(ScanTable, scan_table)
}

namespace jax_ops::cpu {
namespace {

constexpr int64_t kElementsPerTask = 1 << 15;
constexpr int kMaxLevels = 64 / kScanBits;

// Elements in a tile, whose results stay in L1 between the passes over them.
constexpr int kScanTile = 2048;
constexpr int kWidestBlock = kTileSize / kMaxLevels;
static_assert(kScanTile % kScanGroup == 0 && kWidestBlock % kOverrun == 0);

struct Scratch {
  Tile tile;
  TileBuffer carries, sums, narrowed;
};

class Scanner final : public Plan {
 public:
  explicit Scanner(const Scan& call)
      : call_(call),
        kernels_(scan_table().by_dtype[int(call.types.working)]),
        reader_(call.input, call.types),
        narrow_(find_cast(call.types.working, call.types.result)),
        size_(size_of(call.types.result)),
        levels_(call.levels()),
        blocks_(call.inner, kWidestBlock) {}

  void run(const ThreadPool& pool) override {
    const int64_t size = call_.outer.size * call_.along.size * call_.inner.size;
    const int64_t tasks = pool.size() > 1 ? size / kElementsPerTask : 1;
    pool.for_each_range(call_.outer.size * blocks_.count(), tasks, [&](int64_t begin, int64_t end) {
      Scratch& scratch = thread_scratch<Scratch>();
      if (call_.inner.size == 1) return scan_rows(begin, end, scratch);
      for (int64_t index = begin; index < end; ++index) {
        scan_columns(index / blocks_.count(), blocks_[index % blocks_.count()], scratch);
      }
    });
  }

 private:
  // Scans lines `begin` to `end`, where each is a row of the output.
  void scan_rows(int64_t begin, int64_t end, Scratch& scratch) const {
    const int64_t length = call_.along.size;
    const int at_once = std::clamp<int64_t>(kScanTile / length, 1, kTileRows);
    for (int64_t line = begin; line < end; line += at_once) {
      const int count = std::min<int64_t>(at_once, end - line);
      list_offsets(call_.outer, line, count, 0, scratch.tile.offsets);
      for (int64_t position = 0; position < length; position += kScanTile) {
        const int piece = std::min<int64_t>(kScanTile, length - position);
        reader_.read(scratch.tile, count, call_.along, position, piece);
        kernels_.rows(scratch.tile.rows, count, piece, state(position, scratch),
                      scratch.sums.bytes);
        std::memcpy(output(line, position, 0), results(count * piece, scratch),
                    count * piece * size_);
      }
    }
  }

  // Scans some adjacent lines, which are columns of the output.
  void scan_columns(int64_t outer, Blocks::Range columns, Scratch& scratch) const {
    const auto [first, width] = columns;
    const int at_once = std::min(kScanTile / width, kTileRows);
    const int64_t start = offset_of(call_.outer, outer);
    for (int64_t position = 0; position < call_.along.size; position += at_once) {
      const int count = std::min<int64_t>(at_once, call_.along.size - position);
      list_offsets(call_.along, position, count, start, scratch.tile.offsets);
      reader_.read(scratch.tile, count, call_.inner, first, width);
      kernels_.columns(scratch.tile.rows, count, width, state(position, scratch),
                       scratch.sums.bytes);
      const std::byte* rows = results(count * width, scratch);
      const int step = width == call_.inner.size ? count : 1;
      for (int row = 0; row < count; row += step) {
        std::memcpy(output(outer, position + row, first), rows + row * width * size_,
                    step * width * size_);
      }
    }
  }

  ScanState state(int64_t position, Scratch& scratch) const {
    return {position, levels_, scratch.carries.bytes};
  }
  const std::byte* results(int count, Scratch& scratch) const {
    return apply_cast(narrow_, scratch.sums.bytes, scratch.narrowed, count);
  }
  std::byte* output(int64_t outer, int64_t position, int64_t inner) const {
    return call_.output +
           ((outer * call_.along.size + position) * call_.inner.size + inner) * size_;
  }

  const Scan& call_;
  const ScanKernels& kernels_;
  const TileReader reader_;
  const Kernel narrow_;
  const int size_, levels_;
  const Blocks blocks_;
};

}  // namespace

std::unique_ptr<Plan> plan_scan(const Scan& scan, int64_t) {
  if (scan.outer.size * scan.along.size * scan.inner.size == 0) {
    return std::make_unique<EmptyPlan>();
  }
  return std::make_unique<Scanner>(scan);
}

}  // namespace jax_ops::cpu
