// Divides work between the calling thread and the threads of XLA's pool.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "core/float_mode.h"

namespace jax_ops::cpu {

// The engine's one view of a pool. It keeps XLA's headers out of cpu/.
class ThreadPool {
 public:
  using Task = std::function<void()>;
  using Schedule = std::function<void(Task)>;

  // `schedule` queues a task on one of the pool's `size` threads.
  ThreadPool(int64_t size, Schedule schedule)
      : size_(std::max<int64_t>(size, 1)), schedule_(std::move(schedule)) {}

  int64_t size() const { return size_; }

  // Calls run(0) to run(chunk_count - 1) in any order, and rethrows the first exception.
  void for_each_chunk(int64_t chunk_count, const std::function<void(int64_t)>& run) const;

  // Cuts 0 to `count` into `parts` nearly equal ranges, and calls run(begin, end) on each, with
  // subnormals kept. For example, 10 in 3 parts gives (0, 4), (4, 7) and (7, 10). `count` must be
  // positive. A single part runs on the calling thread, and costs next to nothing.
  template <class Run>
  void for_each_range(int64_t count, int64_t parts, const Run& run) const {
    parts = std::clamp<int64_t>(parts, 1, count);
    if (parts == 1) {
      const DefaultFloatMode keep_subnormals;
      return run(int64_t{0}, count);
    }
    const auto start_of = [&](int64_t part) {
      return count / parts * part + std::min(part, count % parts);
    };
    const auto run_part = [&](int64_t part) {
      const DefaultFloatMode keep_subnormals;
      run(start_of(part), start_of(part + 1));
    };
    for_each_chunk(parts, std::cref(run_part));
  }

 private:
  int64_t size_;
  Schedule schedule_;
};

}  // namespace jax_ops::cpu
