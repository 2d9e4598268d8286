// The kernels of programs that were lowered for CUDA, and may be about to run.
//
// XLA initializes a program's calls one at a time. The queue lets the first of them that has to
// compile take the others along.
#pragma once

#include <vector>

#include "cuda/runtime/plan.h"

namespace jax_ops::cuda {

// A program that is only exported never takes its kernels, so beyond this many, the oldest program
// is forgotten. A kernel that is not in the queue is still compiled when it is needed, but alone.
inline constexpr size_t kMostQueuedKernels = 2048;

// `program` is a number that is greater for programs that were lowered later.
void queue_kernel(uint64_t program, Kernel kernel);

// Removes the latest program that has this kernel, and gives all its kernels. Empty if none has.
std::vector<Kernel> take_program_with(const Kernel& kernel);

size_t count_queued_kernels();

}  // namespace jax_ops::cuda
