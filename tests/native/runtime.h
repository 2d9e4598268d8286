// What XLA is to a handler: call frames, errors, and threads that flush subnormals.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "record.h"

namespace jax_ops::testing {

// Whether this thread is in the engine's code, rather than the runtime's.
extern thread_local bool in_engine;

class Pool {
 public:
  explicit Pool(int size);
  ~Pool();  // Finishes the tasks that are queued.

  int size() const { return threads_.size(); }
  void schedule(XLA_FFI_Task* task, void* data);

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<XLA_FFI_Task*, void*>> queue_;
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

// The record with this build's outputs and status, and no input data. Each buffer is an allocation
// of its exact size, and an output starts full of `junk`.
Record run(const Record& record, Pool& pool, unsigned char junk = 0xa5);

// Ends the process unless the two have the same status and bits, but for those of a NaN.
void expect_same(const Record& got, const Record& wanted);

[[noreturn]] void fail(const Record& record, const std::string& why);

FILE* open_recording(const char* path);

}  // namespace jax_ops::testing
