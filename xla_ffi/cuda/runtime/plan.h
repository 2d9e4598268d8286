// What the planner of every kind of call returns: one kernel, and its launches.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "calls/encoded_call.h"

namespace jax_ops::cuda {

// Different kernels have different names, so their texts may be joined in one compilation.
struct Source {
  std::string name;
  std::string text;
};

// Writing a source takes longer than a launch, so a kernel that is loaded is found by its key.
struct Kernel {
  std::string key;  // Equal for two kernels only if their sources are.
  std::function<Source()> write_source;
};

// Appends the bytes of plain values that have no padding.
void add_to_key(std::string& key, const auto&... values) {
  (key.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
}

struct Launch {
  // Throws std::invalid_argument if one grid cannot hold the blocks.
  Launch(int64_t block_count, std::vector<uint64_t> words);

  unsigned blocks;                  // Of kBlockThreads threads.
  std::vector<uint64_t> arguments;  // The kernel's one parameter.
};

// Copies a parameter, all of whose fields must have 64 bits.
std::vector<uint64_t> to_words(const auto& arguments) {
  std::vector<uint64_t> words(sizeof arguments / sizeof(uint64_t));
  std::memcpy(words.data(), &arguments, sizeof arguments);
  return words;
}

struct Plan {
  Kernel kernel;
  std::vector<Launch> launches;  // In order. There is at least one.
};

// Decodes a call and plans it, without touching its buffers. Throws std::invalid_argument on any
// fault. The kernel must not depend on an address: it is loaded before the addresses are known.
using Planner = Plan(const EncodedCall& encoded);

// Plans a call with no results to compute. It launches a kernel that does nothing, since XLA may
// refuse a call that adds nothing to the CUDA graph which is being captured.
Plan plan_empty_call();

}  // namespace jax_ops::cuda
