// NVRTC, loaded on first use. Failures throw std::runtime_error.
#pragma once

#include <string>
#include <vector>

namespace jax_ops::cuda {

// The libraries to try, in order.
void set_nvrtc_paths(std::vector<std::string> paths);

struct Target {
  int architecture;  // 90 for sm_90.
  int driver_major;  // A driver loads no code from a later major version of CUDA. 0 for any.
};

struct Compiled {
  std::string cubin, ptx;
  std::string report;  // From ptxas: the registers and spills of each function.
};

struct Nvrtc;

class Compiler {
 public:
  // Takes the first library that serves the target.
  explicit Compiler(Target target);

  // Its version, options and headers: all that decides a cubin, besides the source.
  std::string fingerprint() const;

  // For people: the version and the path.
  std::string description() const;

  Compiled compile(const std::string& source) const;

 private:
  const Nvrtc* nvrtc_;
  std::vector<std::string> options_;
};

}  // namespace jax_ops::cuda
