// starve RECORDING: fails each allocation of each call in turn. That must give an error, leak
// nothing, and leave the engine fit for the next call. A short call that is repeated must
// allocate nothing.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>
#include <set>

#include "runtime.h"

namespace {

std::atomic<int64_t> allocations_left;  // The one that finds 0 fails.

void* allocate(size_t size, size_t alignment) {
  void* memory;
  if ((jax_ops::testing::in_engine && allocations_left-- == 0) ||
      posix_memalign(&memory, alignment, size) != 0) {
    throw std::bad_alloc();
  }
  return memory;
}

}  // namespace

// A sanitizer brings every form, so every form is replaced. Whoever asks for no exception can cope
// with a failure, so that form never has one.
#define REPLACE(new_form, delete_form)                                                             \
  void* operator new_form(size_t size) { return allocate(size, 16); }                              \
  void* operator new_form(size_t size, std::align_val_t to) { return allocate(size, size_t(to)); } \
  void* operator new_form(size_t size, const std::nothrow_t&) noexcept { return malloc(size); }    \
  void operator delete_form(void* memory) noexcept { free(memory); }                               \
  void operator delete_form(void* memory, size_t) noexcept { free(memory); }                       \
  void operator delete_form(void* memory, std::align_val_t) noexcept { free(memory); }             \
  void operator delete_form(void* memory, size_t, std::align_val_t) noexcept { free(memory); }
REPLACE(new, delete)
REPLACE(new[], delete[])

namespace jax_ops::testing {
namespace {

// Returns the number of allocations that it failed.
int fail_each_allocation(const Record& record, Pool& pool) {
  // Beyond the first few dozen, a call's allocations are those of its chunks over again.
  for (int spared = 0, failures = 0;; spared += 1 + spared / 32, ++failures) {
    allocations_left = spared;
    const Record result = run(record, pool);
    if (allocations_left >= 0) {
      expect_same(result, record);
      return failures;
    }
    if (result.status != XLA_FFI_Error_Code_RESOURCE_EXHAUSTED) {
      fail(result, "a failed allocation was not reported: " + result.message);
    }
  }
}

// Threads need memory, and so does a segment sum that sorts its rows or has many accumulators.
bool may_allocate_again(const Record& record) {
  const size_t most_bytes = record.target == "jax_ops_segment_sum" ? 512 : 4096;
  const auto is_large = [&](const Buffer& buffer) {
    return size_t(buffer.byte_count()) > most_bytes;
  };
  return std::ranges::any_of(record.inputs, is_large) ||
         std::ranges::any_of(record.outputs, is_large);
}

}  // namespace
}  // namespace jax_ops::testing

int main(int, char** argv) {
  using namespace jax_ops::testing;
  FILE* recording = open_recording(argv[1]);
  Pool pool(3);
  int failures = 0;
  std::set<std::string> targets_that_need_no_memory;
  while (const std::optional<Record> record = read_record(recording)) {
    if (record->status != XLA_FFI_Error_Code_OK) continue;
    // XLA builds each handler when it is registered, and so before any call.
    allocations_left = -1;
    run({record->target, {}, {}, {}}, pool);
    failures += fail_each_allocation(*record, pool);
    // Now that its plan is kept, the call has only the allocations of its run.
    const int repeated = fail_each_allocation(*record, pool);
    failures += repeated;
    if (may_allocate_again(*record)) continue;
    if (repeated > 0) fail(*record, "a short call allocated when it was repeated");
    targets_that_need_no_memory.insert(record->target);
  }
  printf("%d failed allocations were reported. Short calls of %zu targets repeat with none.\n",
         failures, targets_that_need_no_memory.size());
  return failures == 0 || targets_that_need_no_memory.empty();
}
