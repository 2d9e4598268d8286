#include "cpu/reduce/mapper.h"

#include <algorithm>
#include <cstring>

#include "cpu/runtime/scratch.h"

namespace jax_ops::cpu {
namespace {

// A window may hold up to this many real numbers for each that is wanted.
constexpr int kMostWaste = 2;

struct alignas(64) Buffer {
  std::byte bytes[(kMostWaste * Mapper::kMostTerms + 2 * kWidestGroup + 2) * sizeof(double)];
};

// Returns bounds on the offsets of a run. The strides must not be negative.
std::pair<int64_t, int64_t> bound_offsets(const Loop& loop, Run run) {
  const auto& [start, strides] = loop.layouts[0];
  int64_t low = start, high = start, first = run.begin, last = run.begin + run.count - 1;
  for (int axis = 0; axis < loop.rank; ++axis) {
    const int64_t extent = loop.extents[axis];
    const bool wraps = first / extent != last / extent;
    low += (wraps ? 0 : first % extent) * strides[axis];
    high += (wraps ? extent - 1 : last % extent) * strides[axis];
    first /= extent, last /= extent;
  }
  return {low, high};
}

// Calls visit(offset, count) for each stretch of the rows along their innermost axis, in order.
template <class Visit>
void for_each_stretch(const Mapper::Rows& rows, Visit visit) {
  const Loop& across = rows.across;
  const auto [begin, length] = rows.columns;
  const int64_t extent = across.extents[0], start = offset_of(across, across.layouts[0], begin);
  const int64_t first_count = std::min(length, extent - begin % extent);
  for (const int64_t offset : rows.offsets) {
    visit(offset + start, first_count);
    for (int64_t done = first_count; done < length; done += extent) {
      visit(offset + offset_of(across, across.layouts[0], begin + done),
            std::min(extent, length - done));
    }
  }
}

}  // namespace

// Takes runs of elements, and lays their results end to end.
class Mapper::Packer {
 public:
  Packer(const Mapper& mapper, std::byte* to) : mapper_(mapper), to_(to) {}

  void add(Run run) {
    if (run.count >= kLongRun) {
      flush();
      mapper_.ranges_.evaluate(run, to_);
      to_ += run.count * mapper_.element_bytes_;
      return;
    }
    if (!interpreter_) interpreter_ = &mapper_.for_runs();
    if (run_count_ == kMostRuns || count_ + run.count > interpreter_->block_size()) flush();
    runs_[run_count_++] = run;
    count_ += run.count;
  }

  void flush() {
    if (run_count_ > 0) interpreter_->evaluate({runs_, run_count_}, to_);
    to_ += count_ * mapper_.element_bytes_;
    run_count_ = count_ = 0;
  }

 private:
  static constexpr size_t kMostRuns = 256;
  static_assert(kLongRun <= Interpreter::kShortestBlock);

  const Mapper& mapper_;
  const Interpreter* interpreter_ = nullptr;
  std::byte* to_;
  Run runs_[kMostRuns];
  size_t run_count_ = 0;
  int64_t count_ = 0;
};

Mapper::Mapper(const ElementwiseCall& call)
    : call_(call),
      ranges_(call, Interpreter::Use::kRanges),
      element_bytes_(size_of(call.program.output_dtype(0))),
      parts_(is_complex(call.program.output_dtype(0)) ? 2 : 1) {}

const Interpreter& Mapper::for_runs() const {
  std::call_once(runs_planned_, [&] { runs_.emplace(call_, Interpreter::Use::kRuns); });
  return *runs_;
}

std::optional<Mapper::Window> Mapper::compute_window(const Rows& rows) const {
  const auto [low, high] = bound_offsets(rows.across, rows.columns);
  const auto [least, greatest] = std::ranges::minmax(rows.offsets);
  const int64_t first = (low + least) / parts_, count = (high + greatest) / parts_ + 1 - first;
  const int64_t wanted = rows.offsets.size() * rows.columns.count;
  // Long runs cost no more on their own, so they allow no waste.
  const bool has_long_runs =
      rows.across.layouts[0].strides[0] == 1 &&
      std::min(rows.across.extents[0], rows.columns.count) >= kLongRun * parts_;
  if (count * parts_ > wanted * (has_long_runs ? 1 : kMostWaste)) return std::nullopt;
  std::byte* const buffer = thread_scratch<Buffer>().bytes;
  ranges_.evaluate(Run{first, count}, buffer);
  return Window{buffer, first * parts_};
}

const std::byte* Mapper::compute_rows(const Rows& rows) const {
  std::byte* const buffer = thread_scratch<Buffer>().bytes;
  const int64_t stride = rows.across.layouts[0].strides[0];
  bool has_whole_runs = stride == 1;
  if (parts_ == 2) {
    for_each_stretch(
        rows, [&](int64_t offset, int64_t count) { has_whole_runs &= (offset | count) % 2 == 0; });
  }
  const int shift = parts_ - 1;
  Packer packer(*this, buffer);
  for_each_stretch(rows, [&](int64_t offset, int64_t count) {
    if (has_whole_runs) return packer.add({offset >> shift, count >> shift});
    for (int64_t i = 0; i < count; ++i) packer.add({(offset + i * stride) >> shift, 1});
  });
  packer.flush();
  if (parts_ == 2 && !has_whole_runs) {  // Each number came with the other part of its element.
    const int size = element_bytes_ / 2;
    int64_t done = 0;
    for_each_stretch(rows, [&](int64_t offset, int64_t count) {
      for (int64_t i = 0; i < count; ++i, ++done) {
        std::memmove(buffer + done * size, buffer + (2 * done + (offset + i * stride) % 2) * size,
                     size);
      }
    });
  }
  return buffer;
}

}  // namespace jax_ops::cpu
