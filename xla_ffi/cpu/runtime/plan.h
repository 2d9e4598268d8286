// A plan is all that the CPU works out about a call before it looks at any data.
#pragma once

#include "cpu/runtime/thread_pool.h"

namespace jax_ops::cpu {

// A plan refers to its decoded call, which must outlive it. Between runs, `rebind` may move that
// call to other buffers, so a plan must keep no address of a buffer. One thread runs it at a time.
class Plan {
 public:
  Plan() = default;
  Plan(const Plan&) = delete;
  virtual ~Plan() = default;

  // The pool has the number of threads that the plan was made for.
  virtual void run(const ThreadPool& pool) = 0;
};

// The plan of a call whose outputs have no elements.
class EmptyPlan final : public Plan {
 public:
  void run(const ThreadPool&) override {}
};

}  // namespace jax_ops::cpu
