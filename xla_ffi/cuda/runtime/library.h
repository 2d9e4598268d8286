// A shared library opened at run time, so that neither building nor importing needs CUDA.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace jax_ops::cuda {

// It is never closed. Both members throw std::runtime_error with the loader's message.
class Library {
 public:
  explicit Library(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (!handle_) throw std::runtime_error(dlerror());
  }

  template <class Function>
  void find(const char* name, Function*& function) const {
    function = reinterpret_cast<Function*>(dlsym(handle_, name));
    if (!function) throw std::runtime_error(dlerror());
  }

 private:
  void* handle_;
};

}  // namespace jax_ops::cuda
