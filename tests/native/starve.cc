// starve RECORDING: fails each allocation of each call in turn. That must give an error, leak
// nothing, and leave the engine fit for the next call.
#include <atomic>
#include <cstdlib>
#include <new>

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

int main(int, char** argv) {
  using namespace jax_ops::testing;
  FILE* recording = open_recording(argv[1]);
  Pool pool(3);
  int failures = 0;
  while (const std::optional<Record> record = read_record(recording)) {
    if (record->status != XLA_FFI_Error_Code_OK) continue;
    // XLA builds each handler when it is registered, and so before any call.
    allocations_left = -1;
    run({record->target, {}, {}, {}}, pool);
    // Beyond the first few dozen, a call's allocations are those of its chunks over again.
    for (int64_t spared = 0;; spared += 1 + spared / 32) {
      allocations_left = spared;
      const Record result = run(*record, pool);
      if (allocations_left >= 0) {
        expect_same(result, *record);
        break;
      }
      if (result.status != XLA_FFI_Error_Code_RESOURCE_EXHAUSTED) {
        fail(result, "a failed allocation was not reported: " + result.message);
      }
      ++failures;
    }
  }
  printf("%d failed allocations were reported.\n", failures);
  return failures == 0;
}
