// What mock_driver.cc offers mock_xla.cc, beyond the driver's own functions.
#pragma once

#include <cuda.h>

#include <atomic>

extern "C" {

extern std::atomic<int> mock_leaked_contexts;

// While this is set, an NCCL kernel may be waiting for this thread, and loading could hang.
extern thread_local bool mock_is_executing;

// The stream of the device that the tests have chosen.
CUstream mock_stream();

int mock_context_depth();

// Runs a graph's kernels, frees it, and says how many there were.
int mock_replay(CUgraph graph);

}  // extern "C"
