#include "cuda/runtime/compiler.h"

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <utility>

#include "core/float_mode.h"
#include "cuda/runtime/headers.h"
#include "cuda/runtime/library.h"
#include "cuda/runtime/once_map.h"

namespace jax_ops::cuda {

// The part of nvrtc.h that we use. Its functions return 0 on success.
struct Nvrtc {
  using Program = struct OpaqueProgram*;

  struct Output {
    int (*size)(Program, size_t*);
    int (*read)(Program, char*);
  };

  explicit Nvrtc(const std::string& library_path);

  void check(int status) const {
    if (status != 0) {
      throw std::runtime_error(description() + " failed with " + error_string(status) +
                               ". Check that memory is free, and reinstall NVRTC.");
    }
  }

  std::string read(Program program, const Output& output) const {
    size_t size;
    check(output.size(program, &size));
    std::string bytes(size, '\0');
    check(output.read(program, bytes.data()));
    return bytes;
  }

  bool is_at_least(int wanted_major, int wanted_minor) const {
    return std::pair(major, minor) >= std::pair(wanted_major, wanted_minor);
  }
  std::string version() const { return std::to_string(major) + "." + std::to_string(minor); }
  std::string description() const { return "NVRTC " + version() + " (" + path + ")"; }

  std::string path;
  int major = 0, minor = 0;
  std::vector<int> architectures;  // Ascending.

  const char* (*error_string)(int);
  int (*create)(Program*, const char* source, const char* name, int header_count,
                const char* const* texts, const char* const* paths);
  int (*compile)(Program, int option_count, const char* const* options);
  int (*destroy)(Program*);
  Output log, cubin, ptx;
};

Nvrtc::Nvrtc(const std::string& library_path) : path(library_path) {
  const Library library(path);
  int (*get_version)(int*, int*), (*count_architectures)(int*), (*list_architectures)(int*);
  library.find("nvrtcVersion", get_version);
  library.find("nvrtcGetNumSupportedArchs", count_architectures);
  library.find("nvrtcGetSupportedArchs", list_architectures);
  library.find("nvrtcGetErrorString", error_string);
  library.find("nvrtcCreateProgram", create);
  library.find("nvrtcCompileProgram", compile);
  library.find("nvrtcDestroyProgram", destroy);
  library.find("nvrtcGetProgramLogSize", log.size);
  library.find("nvrtcGetProgramLog", log.read);
  library.find("nvrtcGetCUBINSize", cubin.size);
  library.find("nvrtcGetCUBIN", cubin.read);
  library.find("nvrtcGetPTXSize", ptx.size);
  library.find("nvrtcGetPTX", ptx.read);

  check(get_version(&major, &minor));
  int count;
  check(count_architectures(&count));
  architectures.resize(count);
  check(list_architectures(architectures.data()));

  // NVRTC opens this by its bare name, and some wheels do not tell the loader to look beside it.
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  dlopen((folder + "libnvrtc-builtins.so." + version()).c_str(), RTLD_NOW | RTLD_LOCAL);
}

namespace {

std::mutex paths_mutex;
std::vector<std::string>& nvrtc_paths = *new std::vector<std::string>;

std::vector<std::string> copy_paths() {
  const std::lock_guard lock(paths_mutex);
  return nvrtc_paths;
}

// The kernels take their parameter as a __grid_constant__, which came with Volta.
constexpr int kOldestArchitecture = 70;

// A Tegra chip runs only its own cubins, and no other GPU runs those.
bool is_tegra(int architecture) {
  return std::ranges::count(std::array{72, 87, 88, 101, 110}, architecture) > 0;
}

// The GPU's own architecture, if NVRTC knows it. Otherwise the first of its major version, whose
// cubins run on the later ones: sm_100 for sm_103. Those in between may be Tegra's. Throws if
// neither serves.
int choose_architecture(const Nvrtc& nvrtc, Target target) {
  if (!nvrtc.is_at_least(12, 8)) {
    throw std::runtime_error(nvrtc.description() + " is older than 12.8");
  }
  if (target.driver_major != 0 && nvrtc.major > target.driver_major) {
    throw std::runtime_error(nvrtc.description() + " is too new for a driver of CUDA " +
                             std::to_string(target.driver_major));
  }
  const auto knows = [&](int architecture) {
    return std::ranges::binary_search(nvrtc.architectures, architecture);
  };
  const int own = target.architecture, first = own / 10 * 10;
  if (knows(own)) return own;
  if (knows(first) && !is_tegra(own) && !is_tegra(first)) return first;
  if (const int oldest = nvrtc.architectures.front(); own < oldest) {
    throw std::runtime_error(nvrtc.description() + " needs a GPU of sm_" + std::to_string(oldest) +
                             " or later; that of jax_ops[cuda12] goes back to sm_" +
                             std::to_string(kOldestArchitecture));
  }
  throw std::runtime_error(nvrtc.description() + " does not support that architecture");
}

}  // namespace

void set_nvrtc_paths(std::vector<std::string> paths) {
  const std::lock_guard lock(paths_mutex);
  nvrtc_paths = std::move(paths);
}

Compiler::Compiler(Target target) {
  if (target.architecture < kOldestArchitecture) {
    throw std::runtime_error(
        "a GPU of sm_" + std::to_string(target.architecture) + " is too old: the minimum is sm_" +
        std::to_string(kOldestArchitecture) + " with CUDA 12, and sm_75 with CUDA 13");
  }
  static auto& libraries = *new OnceMap<Nvrtc>;
  std::string refusals;
  for (const std::string& path : copy_paths()) {
    try {
      nvrtc_ = &libraries.get(path, [&] { return Nvrtc(path); });
      options_ = {"--gpu-architecture=sm_" + std::to_string(choose_architecture(*nvrtc_, target)),
                  "--std=c++20", "--minimal", "--device-as-default-execution-space",
                  "--ptxas-options=--verbose",
                  // The same bits as the CPU.
                  "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true"};
      // Its own cache would start the driver, and duplicate ours.
      if (nvrtc_->is_at_least(12, 9)) options_.push_back("--no-cache");
      return;
    } catch (const std::runtime_error& refusal) {
      refusals += std::string("\n  ") + refusal.what();
    }
  }
  throw std::runtime_error(
      "found no NVRTC that compiles for sm_" + std::to_string(target.architecture) +
      ". Install or upgrade jax_ops[cuda13] or jax_ops[cuda12], to suit the driver and the GPU, "
      "or set JAX_OPS_NVRTC to the library's path. Tried:" +
      refusals);
}

std::string Compiler::fingerprint() const {
  std::string text = "NVRTC " + nvrtc_->version() + ", headers " + device_headers_digest() + ",";
  for (const std::string& option : options_) text += " " + option;
  return text;
}

std::string Compiler::description() const { return nvrtc_->description(); }

Compiled Compiler::compile(const std::string& source) const {
  const DefaultFloatMode keep_subnormals;  // The compiler folds constants on this thread.
  std::vector<const char*> texts, paths, options;
  for (const Header& header : device_headers()) {
    texts.push_back(header.text);
    paths.push_back(header.path);
  }
  for (const std::string& option : options_) options.push_back(option.c_str());

  Nvrtc::Program program;
  nvrtc_->check(nvrtc_->create(&program, source.c_str(), "kernel.cu", int(texts.size()),
                               texts.data(), paths.data()));
  const std::unique_ptr<Nvrtc::Program, decltype(Nvrtc::destroy)> owner(&program, nvrtc_->destroy);
  if (const int status = nvrtc_->compile(program, int(options.size()), options.data())) {
    throw std::runtime_error(description() + " failed with " + nvrtc_->error_string(status) +
                             ". Reinstall or upgrade NVRTC; if that does not help, report this as "
                             "a bug in jax_ops, with the log:\n" +
                             nvrtc_->read(program, nvrtc_->log).c_str());
  }
  return {nvrtc_->read(program, nvrtc_->cubin), nvrtc_->read(program, nvrtc_->ptx).c_str(),
          nvrtc_->read(program, nvrtc_->log).c_str()};
}

}  // namespace jax_ops::cuda
