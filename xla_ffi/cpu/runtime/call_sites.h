// Each thread remembers the calls that it met lately, decoded and planned, so that a loop of tiny
// calls neither plans nor allocates.
//
// A call is recognised by all that its plan may depend on: its words, the dtypes and shapes of its
// arrays, how those overlap, and the number of threads. An address would not do, since XLA gives
// the memory of a freed program to the next. A call whose buffers overlap in a new way is thus
// decoded afresh, which refuses it if need be.
#pragma once

#include <memory>
#include <vector>

#include "calls/encoded_call.h"
#include "calls/overlap.h"
#include "cpu/runtime/plan.h"

namespace jax_ops::cpu {

// A copy of a call, but for its data.
class CallSite {
 public:
  CallSite(const EncodedCall& call, int64_t thread_count);
  CallSite(const CallSite&) = delete;
  virtual ~CallSite() = default;

  // Takes the addresses of the call's buffers, and returns whether the rest is as it was.
  bool try_bind(const EncodedCall& call, int64_t thread_count);

  // Estimates the memory that the site holds, with its plan.
  size_t bytes() const;

  // Runs on the buffers that it was made with, or last bound to.
  virtual void run(const ThreadPool& pool) = 0;

 protected:
  // Refers to the site's own arrays.
  EncodedCall own_call() const {
    const std::span arrays(arrays_);
    return {words_, arrays.first(input_count_), arrays.subspan(input_count_)};
  }

 private:
  enum class Overlap : char { kNone, kExact, kPartial };

  // Calls visit(overlap) for each output and each array before it.
  template <class Visit>
  void for_each_overlap(Visit visit) const;

  std::vector<int64_t> words_, extents_;
  std::vector<Array> arrays_;  // The inputs, and then the outputs.
  std::vector<ByteRange> ranges_;
  std::vector<Overlap> overlaps_;
  size_t input_count_;
  int64_t thread_count_;
};

// `decode` and `plan` come from a row of ffi/targets.h.
template <auto decode, auto plan>
class PlannedSite final : public CallSite {
 public:
  PlannedSite(const EncodedCall& call, int64_t thread_count)
      : CallSite(call, thread_count),
        decoded_(decode(own_call())),
        plan_(plan(decoded_, thread_count)) {}

  static std::unique_ptr<CallSite> make(const EncodedCall& call, int64_t thread_count) {
    return std::make_unique<PlannedSite>(call, thread_count);
  }

  void run(const ThreadPool& pool) override {
    rebind(decoded_, own_call());
    plan_->run(pool);
  }

 private:
  decltype(decode(EncodedCall{})) decoded_;
  const std::unique_ptr<Plan> plan_;
};

using MakeSite = std::unique_ptr<CallSite> (*)(const EncodedCall& call, int64_t thread_count);

// Returns this thread's site for the call, bound to its buffers. It lasts until the thread next
// asks for one. `make` also tells one kind of call from another.
CallSite& find_site(MakeSite make, const EncodedCall& call, int64_t thread_count);

}  // namespace jax_ops::cpu
