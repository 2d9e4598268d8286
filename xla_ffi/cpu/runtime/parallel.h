// Shares chunks of work between the calling thread and a pool.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <thread>
#include <vector>

namespace jax_ops::cpu {

// The calling thread's scratch, which it keeps from call to call.
template <class Scratch>
Scratch& threads_own() {
  static thread_local const auto scratch = std::make_unique<Scratch>();
  return *scratch;
}

// Calls run(0) to run(chunk_count - 1), and rethrows the first exception.
//
// Waiting for a scheduled task deadlocks once every thread of the pool is itself a caller. So the
// caller works too, and waits only for chunks that a running thread has claimed. A helper that
// starts late finds none left, and touches nothing but the job, which it keeps alive.
template <class Pool, class Run>
void for_each_chunk(Pool& pool, int64_t chunk_count, const Run& run) {
  struct Job {
    // Each thread starts on a stretch of its own, away from the pages that another is faulting in.
    struct alignas(64) Stretch {
      std::atomic<int64_t> claimed = 0;
    };
    std::vector<Stretch> stretches;
    std::atomic<int64_t> finished = 0;
    std::atomic_flag failed;
    std::exception_ptr failure;

    explicit Job(int64_t threads) : stretches(threads) {}

    void keep_exception() {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  };
  const int64_t threads = std::max<int64_t>(std::min(pool.num_threads(), chunk_count), 1);
  const auto job = std::make_shared<Job>(threads);
  const auto work = [job, chunk_count, threads, run = &run](int64_t own) {
    for (int64_t step = 0; step < threads; ++step) {
      const int64_t stretch = (own + step) % threads;
      const int64_t first = chunk_count * stretch / threads,
                    end = chunk_count * (stretch + 1) / threads;
      for (int64_t chunk; (chunk = first + job->stretches[stretch].claimed++) < end;
           ++job->finished) {
        try {
          (*run)(chunk);
        } catch (...) {
          job->keep_exception();
        }
      }
    }
  };

  try {
    for (int64_t helper = 1; helper < threads; ++helper)
      pool.Schedule([work, helper] { work(helper); });
  } catch (...) {  // Helpers may be running already, so this must not leave before they do.
    job->keep_exception();
  }
  work(0);
  while (job->finished < chunk_count) std::this_thread::yield();
  if (job->failure) std::rethrow_exception(job->failure);
}

}  // namespace jax_ops::cpu
