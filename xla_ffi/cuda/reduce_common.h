// What the planners of reductions and of scans have in common.
#pragma once

#include <string>

#include "calls/real_view.h"
#include "cuda/device/reduce_arguments.h"
#include "cuda/runtime/plan.h"

namespace jax_ops::cuda {

struct CallAndScratch {
  EncodedCall call;
  Array scratch;
};

// A handler allocates nothing on the GPU, so XLA gives these calls scratch bytes as a second
// output. This checks the scratch, and returns it apart from the call as the CPU would get it.
CallAndScratch split_off_scratch(const EncodedCall& encoded);

// Converts a loop with one layout to the form that a kernel takes.
Strided to_strided(const Loop& loop);

// Returns the address at which the loop starts.
const void* first_element(const Elements& input, ReduceTypes types, const Loop& loop);

// Spells the four dtypes as template arguments.
std::string write_types(ReduceTypes types);

// Returns the key of the kernel of this kind and these dtypes.
std::string kernel_key(std::string kind, ReduceTypes types);

// Writes a kernel that is named for `op` and the dtypes. It takes the struct named `arguments`, and
// passes that to `function<parameters>`, from cuda/device/FUNCTION_kernel.h.
Source write_kernel(const std::string& op, const std::string& function,
                    const std::string& arguments, const std::string& parameters, ReduceTypes types);

}  // namespace jax_ops::cuda
