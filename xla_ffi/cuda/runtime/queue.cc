#include "cuda/runtime/queue.h"

#include <algorithm>
#include <map>
#include <mutex>

namespace jax_ops::cuda {
namespace {

struct Queue {
  std::mutex mutex;
  std::map<uint64_t, std::vector<Kernel>> programs;
  size_t kernel_count = 0;
};

// It is never destroyed, since XLA's threads may still be running as the process exits.
Queue& queue = *new Queue;

bool contains(const std::vector<Kernel>& kernels, const Kernel& kernel) {
  return std::ranges::find(kernels, kernel.key, &Kernel::key) != kernels.end();
}

std::vector<Kernel> remove_program(uint64_t program) {
  std::vector<Kernel> kernels = std::move(queue.programs.extract(program).mapped());
  queue.kernel_count -= kernels.size();
  return kernels;
}

}  // namespace

void queue_kernel(uint64_t program, Kernel kernel) {
  const std::lock_guard lock(queue.mutex);
  std::vector<Kernel>& kernels = queue.programs[program];
  if (kernels.size() == kMostQueuedKernels || contains(kernels, kernel)) return;
  kernels.push_back(std::move(kernel));
  ++queue.kernel_count;
  while (queue.kernel_count > kMostQueuedKernels) remove_program(queue.programs.begin()->first);
}

std::vector<Kernel> take_program_with(const Kernel& kernel) {
  const std::lock_guard lock(queue.mutex);
  for (auto entry = queue.programs.rbegin(); entry != queue.programs.rend(); ++entry) {
    if (contains(entry->second, kernel)) return remove_program(entry->first);
  }
  return {};
}

size_t count_queued_kernels() {
  const std::lock_guard lock(queue.mutex);
  return queue.kernel_count;
}

}  // namespace jax_ops::cuda
