// A thread pool of any type, for code that is not a template.
#pragma once

#include <functional>

#include "core/float_mode.h"
#include "cpu/runtime/parallel.h"

namespace jax_ops::cpu {

class Workers {
 public:
  using Task = std::function<void(int64_t)>;

  template <class Pool>
  static Workers of(Pool& pool) {
    Workers workers;
    workers.count_ = pool.num_threads();
    workers.share_ = [&pool](int64_t count, const Task& task) {
      for_each_chunk(pool, count, task);
    };
    return workers;
  }

  int64_t count() const { return count_; }

  // Calls run(begin, end) on `parts` nearly equal ranges of 0 to `size`, with subnormals kept.
  template <class Run>
  void for_each_range(int64_t size, int64_t parts, const Run& run) const {
    parts = std::clamp<int64_t>(parts, 1, size);
    const auto edge = [&](int64_t part) {
      return size / parts * part + std::min(part, size % parts);
    };
    const auto task = [&](int64_t part) {
      const DefaultFloatMode keep_subnormals;
      run(edge(part), edge(part + 1));
    };
    parts == 1 ? task(0) : share_(parts, std::cref(task));
  }

 private:
  int64_t count_ = 1;
  std::function<void(int64_t, const Task&)> share_;
};

}  // namespace jax_ops::cpu
