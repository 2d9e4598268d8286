// The CUDA driver, loaded on first use. Failures throw std::runtime_error.
#pragma once

#include <cstdint>
#include <string>

#include "cuda/runtime/compiler.h"

namespace jax_ops::cuda {

using Stream = struct OpaqueStream*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;

// Makes a stream's context current while it lives. XLA does not promise that on a handler's thread.
// While the stream is being captured in a CUDA graph, only `context_id` and `launch` may be used.
class StreamScope {
 public:
  explicit StreamScope(Stream stream);
  ~StreamScope();
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;

  // Unlike a context's address, this is never reused.
  uint64_t context_id() const;

  Target target() const;

  // The module stays loaded for the life of the context.
  Module load(const std::string& cubin) const;

  // The driver may load a module's kernels lazily, and this is where it then loads this one.
  Function find(Module module, const std::string& name) const;

  // Enqueues a kernel of one parameter, which is copied before this returns.
  void launch(Function function, unsigned blocks, unsigned threads, void* parameter) const;

 private:
  Stream stream_;
  struct OpaqueContext* context_;
};

}  // namespace jax_ops::cuda
