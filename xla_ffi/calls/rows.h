// A call of a row function, decoded and checked against its buffers. Backends may trust all of it.
#pragma once

#include <array>
#include <optional>

#include "calls/real_view.h"
#include "core/row_function.h"

namespace jax_ops {

// Element j of row i lies at the sum of the offsets of i in `kept` and of j in `reduced`. Each loop
// has one layout. An operand with one number for each row has a `reduced` of size 1, and that of
// totals goes over their words.
struct RowOperand {
  Elements array;
  DType dtype;
  Loop kept, reduced;
  size_t position;  // Among the call's inputs.
};

// A call is whole, or else one stage of a row that lies on several devices. Stage p takes the
// totals of the first p passes, for each part of the row in turn, and gives its own part's totals
// of the next. The stage after the last pass gives the result.
struct Rows {
  RowFunction function;
  RowMode mode;
  std::optional<int> stage;
  std::array<std::optional<RowOperand>, kRowRoleCount> operands;

  const std::optional<RowOperand>& operator[](RowRole role) const { return operands[int(role)]; }
  const RowOperand& input() const { return *operands[int(RowRole::kInput)]; }
  const RowOperand& output() const { return *operands[int(RowRole::kOutput)]; }

  int64_t row_count() const { return input().kept.size; }
  int64_t length() const { return input().reduced.size; }
  int passes() const { return pass_count(function, mode); }

  // The call itself makes the passes from `first_pass()` on, and ends with the totals of
  // `last_pass()`. If that is `passes()`, it ends with the result.
  int first_pass() const { return stage.value_or(0); }
  int last_pass() const { return stage.value_or(passes()); }
  bool maps() const { return last_pass() == passes() && writes_elements(function, mode); }

  // How many parts the given totals are from.
  int64_t given_parts() const;

  // Whether a row's elements lie closer together than neighbouring rows do.
  bool has_nearer_elements() const;

  double step_count() const;
};

// The last input is the extents: the lengths of the reduced axes, and then the number of words in a
// row's totals. The output keeps the reduced axes, with length 1 if it has one number for each row.
// Totals lie along the first of them.
//
// The words are the version; the function; the mode; the stage, or -1; a bit for each axis that is
// reduced; and for each other input, its role and its layout over the axes of the output.
Rows decode_rows(const EncodedCall& encoded);
void rebind(Rows& rows, const EncodedCall& encoded);

}  // namespace jax_ops
