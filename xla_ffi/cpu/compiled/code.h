// The machine code that jax_ops/compiler has made in this process. A call names it by a hash of its
// source, so no program or cache holds an address.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "calls/encoded_call.h"
#include "cpu/compiled/services.h"

namespace jax_ops::cpu {

// `arrays` has the address of each input, and then of each output.
using Entry = void (*)(Context* context, std::byte* const* arrays);

struct Code {
  Entry entry;
  size_t input_count;
  std::vector<int64_t> bytes;  // The size that it takes each array to have.

  // Refuses arrays of other sizes. The caller need not be keeping subnormals.
  void run(std::span<const Array> inputs, std::span<const Array> outputs, Context& context) const;
};

void add_code(const std::string& name, Code code);

// The code stays in memory as long as the result does. Refuses a name that is unknown.
std::shared_ptr<const Code> find_code(const std::string& name);

// Returns whether nothing held the code. If so it is forgotten, and its memory may be freed.
bool remove_code_if_unused(const std::string& name);

}  // namespace jax_ops::cpu
