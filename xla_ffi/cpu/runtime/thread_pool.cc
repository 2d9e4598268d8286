#include "cpu/runtime/thread_pool.h"

#include <atomic>
#include <exception>
#include <memory>
#include <thread>
#include <vector>

namespace jax_ops::cpu {
namespace {

// The chunks are cut into one queue for each thread. A thread starts on its own queue, away from
// the pages that another is faulting in, and then steals from the others.
class Job {
 public:
  Job(int64_t chunk_count, int64_t thread_count, const std::function<void(int64_t)>& run)
      : chunk_count_(chunk_count), queues_(thread_count), run_(run) {}

  void work(int64_t own_queue) {
    const int64_t queue_count = queues_.size();
    for (int64_t step = 0; step < queue_count; ++step) {
      const int64_t queue = (own_queue + step) % queue_count;
      const int64_t first = chunk_count_ * queue / queue_count;
      const int64_t end = chunk_count_ * (queue + 1) / queue_count;
      for (int64_t chunk; (chunk = first + queues_[queue].claimed++) < end; ++finished_) {
        try {
          run_(chunk);
        } catch (...) {
          keep_exception();
        }
      }
    }
  }

  void keep_exception() {
    if (!failed_.test_and_set()) failure_ = std::current_exception();
  }

  void wait_and_rethrow() const {
    while (finished_ < chunk_count_) std::this_thread::yield();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct alignas(64) Queue {
    std::atomic<int64_t> claimed = 0;
  };

  const int64_t chunk_count_;
  std::vector<Queue> queues_;
  const std::function<void(int64_t)>& run_;  // It is valid only while chunks are unfinished.
  std::atomic<int64_t> finished_ = 0;
  std::atomic_flag failed_;
  std::exception_ptr failure_;
};

}  // namespace

// Waiting for a scheduled task deadlocks once every thread of the pool is itself a caller. So the
// caller works too, and waits only for chunks that a running thread has claimed. A thread that
// starts late finds none left, and touches nothing but the job, which it keeps alive.
void ThreadPool::for_each_chunk(int64_t chunk_count,
                                const std::function<void(int64_t)>& run) const {
  const int64_t thread_count = std::clamp<int64_t>(chunk_count, 1, size_);
  const auto job = std::make_shared<Job>(chunk_count, thread_count, run);
  try {
    for (int64_t queue = 1; queue < thread_count; ++queue) {
      schedule_([job, queue] { job->work(queue); });
    }
  } catch (...) {  // Other threads may be running already, so this must not leave before they do.
    job->keep_exception();
  }
  job->work(0);
  job->wait_and_rethrow();
}

}  // namespace jax_ops::cpu
