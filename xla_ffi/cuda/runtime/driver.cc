#include "cuda/runtime/driver.h"

#include "cuda/runtime/library.h"

namespace jax_ops::cuda {
namespace {

using Context = OpaqueContext*;

// The part of cuda.h that we use.
enum Status : int {
  kSuccess = 0,
  kOutOfMemory = 2,
  kInvalidImage = 200,
  kNoBinaryForGpu = 209,
  kInvalidSource = 300,
  kNotSupported = 801,
};
enum CaptureStatus : int { kNotCapturing = 0 };
enum Attribute : int { kComputeCapabilityMajor = 75, kComputeCapabilityMinor = 76 };

void check(Status status, const char* call);

template <class... Parameters>
struct Entry {
  Entry(const Library& library, const char* symbol) : name(symbol) { library.find(name, call); }
  void operator()(Parameters... parameters) const { check(call(parameters...), name); }

  const char* name;
  Status (*call)(Parameters...);
};

// XLA has loaded and initialised it before any handler runs.
struct Driver {
  Library library{"libcuda.so.1"};
  Entry<Status, const char**> error_name{library, "cuGetErrorName"};
  Entry<Status, const char**> error_string{library, "cuGetErrorString"};
  Entry<int*> version{library, "cuDriverGetVersion"};
  Entry<Stream, Context*> stream_context{library, "cuStreamGetCtx"};
  Entry<Stream, CaptureStatus*> capture_status{library, "cuStreamIsCapturing"};
  Entry<Context*> current_context{library, "cuCtxGetCurrent"};
  Entry<Context> push_context{library, "cuCtxPushCurrent_v2"};
  Entry<Context*> pop_context{library, "cuCtxPopCurrent_v2"};
  Entry<Context, unsigned long long*> context_id{library, "cuCtxGetId"};
  Entry<int*> current_device{library, "cuCtxGetDevice"};
  Entry<int*, Attribute, int> device_attribute{library, "cuDeviceGetAttribute"};
  Entry<Module*, const void*> load_module{library, "cuModuleLoadData"};
  Entry<Function*, Module, const char*> module_function{library, "cuModuleGetFunction"};
  Entry<Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream,
        void**, void**>
      launch{library, "cuLaunchKernel"};
};

const Driver& driver() {
  try {
    static const Driver loaded;
    return loaded;
  } catch (const std::runtime_error& cause) {
    throw std::runtime_error(std::string("cannot load the CUDA driver (") + cause.what() +
                             "). Install an NVIDIA driver for CUDA 12 or later.");
  }
}

const char* remedy(Status status) {
  switch (status) {
    case kOutOfMemory:
      return "Kernels need a little memory outside XLA's pool: lower "
             "XLA_PYTHON_CLIENT_MEM_FRACTION.";
    case kInvalidImage:
    case kNoBinaryForGpu:
    case kInvalidSource:
    case kNotSupported:
      return "Upgrade the NVIDIA driver, or set JAX_OPS_NVRTC to an NVRTC no newer than it.";
    default:
      return "An earlier kernel may be the cause: restart with CUDA_LAUNCH_BLOCKING=1 to find it, "
             "and check the GPU with nvidia-smi.";
  }
}

void check(Status status, const char* call) {
  if (status == kSuccess) return;
  const char *name = nullptr, *meaning = nullptr;
  driver().error_name.call(status, &name);
  driver().error_string.call(status, &meaning);
  throw std::runtime_error(std::string(call) + " failed with " +
                           (name ? name : "error " + std::to_string(status)) + " (" +
                           (meaning ? meaning : "unknown") + "). " + remedy(status));
}

}  // namespace

StreamScope::StreamScope(Stream stream) : stream_(stream) {
  CaptureStatus capture;
  driver().capture_status(stream, &capture);
  if (capture == kNotCapturing) {
    driver().stream_context(stream, &context_);
  } else {
    // Asking a stream for its context would spoil its capture. XLA captures on this thread, with
    // the stream's context current.
    driver().current_context(&context_);
  }
  driver().push_context(context_);
}

StreamScope::~StreamScope() { driver().pop_context.call(&context_); }

uint64_t StreamScope::context_id() const {
  unsigned long long id;
  driver().context_id(context_, &id);
  return id;
}

Target StreamScope::target() const {
  int device, major, minor, version;
  driver().current_device(&device);
  driver().device_attribute(&major, kComputeCapabilityMajor, device);
  driver().device_attribute(&minor, kComputeCapabilityMinor, device);
  driver().version(&version);
  return {10 * major + minor, version / 1000};
}

Module StreamScope::load(const std::string& cubin) const {
  Module module;
  driver().load_module(&module, cubin.data());
  return module;
}

Function StreamScope::find(Module module, const std::string& name) const {
  Function function;
  driver().module_function(&function, module, name.c_str());
  return function;
}

void StreamScope::launch(Function function, unsigned blocks, unsigned threads,
                         void* parameter) const {
  driver().launch(function, blocks, 1, 1, threads, 1, 1, 0, stream_, &parameter, nullptr);
}

}  // namespace jax_ops::cuda
