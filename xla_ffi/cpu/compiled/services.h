// What compiled code calls, besides kernels. jax_ops/compiler/services.py declares the same.
//
// No exception may pass through compiled code. So a service that can fail keeps the cause in the
// context and returns 0, and the code then returns at once.
#pragma once

#include <exception>

#include "calls/encoded_call.h"
#include "cpu/runtime/thread_pool.h"
#include "math/common/long_accumulator.h"

namespace jax_ops::cpu {

struct Context {
  const ThreadPool& pool;
  // Runs a call of the engine. `target` is a position in the table of ffi/targets.h.
  void (*run_call)(int64_t target, const EncodedCall& call, const ThreadPool& pool);
  std::exception_ptr failure = nullptr;
};

// Computes the tiles from `begin` to `end`. `frame` holds what it takes from its caller, and
// `local` is memory of the thread's own.
using Nest = void (*)(const void* frame, int64_t begin, int64_t end, std::byte* local);

// Shares the tiles among threads, in at most `most_parts` runs.
int run_nest(Context* context, Nest nest, const void* frame, int64_t tiles, int64_t most_parts,
             int64_t local_bytes) noexcept;

// `description` holds the target; the number of words, and the words; the numbers of inputs and of
// outputs; and for each array its dtype, its rank and its shape.
int call_engine(Context* context, const int64_t* description, std::byte* const* arrays) noexcept;

// An exact sum, for when an estimate is in doubt.
struct ExactSum {
  LongAccumulator total;
  int64_t adds_since_carry;
};
void clear_exact_sum(ExactSum* sum) noexcept;
void add_exactly(ExactSum* sum, double term) noexcept;
double round_exact_sum(ExactSum* sum, int to_odd) noexcept;

// Sets each of `lanes` sums to the correctly rounded sum of a column of `terms`, which has at most
// 64 rows.
template <class T>
void sum_columns(const T* terms, int64_t rows, int64_t lanes, T* sums) noexcept;

}  // namespace jax_ops::cpu
