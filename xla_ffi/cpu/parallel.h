// Shares chunks of work between the calling thread and a pool.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <thread>

namespace jax_ops::cpu {

// Calls run(0) to run(chunk_count - 1), and rethrows the first exception.
//
// Waiting for a scheduled task deadlocks once every thread of the pool is itself a caller. So the
// caller works too, and waits only for chunks that a running thread has claimed. A helper that
// starts late finds none left, and touches nothing but the job, which it keeps alive.
template <class Pool, class Run>
void for_each_chunk(Pool& pool, int64_t chunk_count, const Run& run) {
  struct Job {
    std::atomic<int64_t> claimed = 0, finished = 0;
    std::atomic_flag failed;
    std::exception_ptr failure;

    void keep_exception() {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  };
  const auto job = std::make_shared<Job>();
  const auto work = [job, chunk_count, run = &run] {
    for (int64_t chunk; (chunk = job->claimed++) < chunk_count; ++job->finished) {
      try {
        (*run)(chunk);
      } catch (...) {
        job->keep_exception();
      }
    }
  };

  try {
    for (int64_t threads = std::min(pool.num_threads(), chunk_count); threads > 1; --threads) {
      pool.Schedule([work] { work(); });
    }
  } catch (...) {  // Helpers may be running already, so this must not leave before they do.
    job->keep_exception();
  }
  work();
  while (job->finished < chunk_count) std::this_thread::yield();
  if (job->failure) std::rethrow_exception(job->failure);
}

}  // namespace jax_ops::cpu
