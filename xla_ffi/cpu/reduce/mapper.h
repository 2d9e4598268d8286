// Computes the terms of a reduction from a program, as if they were read from its dense output.
#pragma once

#include <mutex>

#include "cpu/elementwise/interpreter.h"

namespace jax_ops::cpu {

// As in a reduction, offsets count real numbers, of which a complex element has two. What is
// computed lasts until the thread's next request, and is followed by elements that may be read.
class Mapper {
 public:
  // Row i is `columns` of `across`, moved by offset i.
  struct Rows {
    std::span<const int64_t> offsets;
    const Loop& across;
    Run columns;
  };
  // A stretch of the output, from the real number `first`.
  struct Window {
    std::byte* data;
    int64_t first;
  };

  // The most real numbers in the rows of a request.
  static constexpr int kMostTerms = 8192;

  // Shorter runs are packed into blocks, at the price of gathering their inputs.
  static constexpr int kLongRun = 192;

  explicit Mapper(const ElementwiseCall& call);

  int element_cost() const { return ranges_.element_cost(); }

  // Computes a window that holds the rows, unless they lie too far apart for that to pay.
  std::optional<Window> compute_window(const Rows& rows) const;

  // Computes the rows alone, and lays them end to end.
  const std::byte* compute_rows(const Rows& rows) const;

 private:
  class Packer;

  // Few calls need this second interpreter, so it is planned on first use.
  const Interpreter& for_runs() const;

  const ElementwiseCall& call_;
  const Interpreter ranges_;
  mutable std::optional<Interpreter> runs_;
  mutable std::once_flag runs_planned_;
  const int element_bytes_, parts_;
};

}  // namespace jax_ops::cpu
