// A stand-in for libcuda.so.1, defined against NVIDIA's own cuda.h. It enforces the driver's rules
// on contexts, images and captures, and "launches" a kernel by calling its host build. It is no
// GPU.
#include "mock_driver.h"

#include <dlfcn.h>
#include <elf.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cuda/device/kernel.h"

struct CUctx_st {
  int architecture;
  unsigned long long id;
};
struct CUstream_st {
  CUcontext context;
  CUgraph capture = nullptr;
};
struct CUmod_st {
  CUcontext context;
  std::string image;
};
struct CUfunc_st {
  CUcontext context;
  void (*run)(const void* parameter, unsigned begin, unsigned end);
  int parameter_words;
};
struct CUgraph_st {
  struct Node {
    CUfunction function;
    unsigned blocks;
    std::vector<uint64_t> parameter;
  };
  std::vector<Node> nodes;
  bool is_spoiled = false;
};

namespace {

CUctx_st contexts[] = {{90, 1}, {90, 2}, {80, 3}, {61, 4}, {70, 5}};
CUstream_st streams[] = {
    {contexts}, {contexts + 1}, {contexts + 2}, {contexts + 3}, {contexts + 4}};
thread_local std::vector<CUcontext> context_stack;
thread_local CUgraph capture_of_thread;

CUcontext current() { return context_stack.empty() ? nullptr : context_stack.back(); }

// A forbidden call fails, and so does the capture that it interrupted.
CUresult spoil(CUgraph capture) {
  capture->is_spoiled = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

// Loading allocates, and may synchronise. A kernel is loaded lazily, when it is first looked up.
CUresult check_loading() {
  if (capture_of_thread) return spoil(capture_of_thread);
  return mock_is_executing ? CUDA_ERROR_NOT_PERMITTED : CUDA_SUCCESS;
}

}  // namespace

extern "C" {

// What the tests set.
void* mock_kernels;
int mock_device = 0, mock_version = 13000, mock_load_status = 0, mock_launch_status = 0;

// What they read.
std::atomic<int> mock_loads, mock_launches, mock_replayed_launches, mock_leaked_contexts;

void mock_reset_device() { contexts[mock_device].id += 100; }

thread_local bool mock_is_executing = false;

CUstream mock_stream() { return &streams[mock_device]; }

int mock_context_depth() { return context_stack.size(); }

int mock_replay(CUgraph graph) {
  const int count = graph->nodes.size();
  for (const auto& [function, blocks, parameter] : graph->nodes) {
    function->run(parameter.data(), 0, blocks);
    ++mock_replayed_launches;
  }
  delete graph;
  return count;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_OUT_OF_MEMORY       ? "CUDA_ERROR_OUT_OF_MEMORY"
          : error == CUDA_ERROR_NO_BINARY_FOR_GPU ? "CUDA_ERROR_NO_BINARY_FOR_GPU"
          : error == CUDA_ERROR_ILLEGAL_ADDRESS   ? "CUDA_ERROR_ILLEGAL_ADDRESS"
                                                  : nullptr;
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** text) { return cuGetErrorName(error, text); }

CUresult cuDriverGetVersion(int* version) {
  *version = mock_version;
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  capture_of_thread = stream->capture = new CUgraph_st;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = stream->capture;
  capture_of_thread = stream->capture = nullptr;
  return (*graph)->is_spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  *status = stream->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current();
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  if (stream->capture) return spoil(stream->capture);
  *context = stream->context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  context_stack.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (!current()) return CUDA_ERROR_INVALID_CONTEXT;
  *context = current();
  context_stack.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  *id = context->id;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  if (!current()) return CUDA_ERROR_INVALID_CONTEXT;
  *device = current() - contexts;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) {
    *value = contexts[device].architecture / 10;
  } else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) {
    *value = contexts[device].architecture % 10;
  } else {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  if (const CUresult refusal = check_loading()) return refusal;
  if (mock_load_status) return CUresult(mock_load_status);
  if (!current()) return CUDA_ERROR_INVALID_CONTEXT;
  const auto& header = *static_cast<const Elf64_Ehdr*>(image);
  const std::string_view bytes(static_cast<const char*>(image), header.e_shoff);
  if (!bytes.starts_with(ELFMAG) || header.e_machine != EM_CUDA) return CUDA_ERROR_INVALID_IMAGE;
  const int architecture = header.e_flags >> (header.e_ident[EI_ABIVERSION] < 8 ? 0 : 8) & 0xff;
  if (architecture != current()->architecture) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  *module = new CUmod_st{current(), std::string(bytes)};
  ++mock_loads;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  if (const CUresult refusal = check_loading()) return refusal;
  void* run = dlsym(mock_kernels, (std::string("run_") + name).c_str());
  if (!run || module->image.find(name) == std::string::npos) return CUDA_ERROR_NOT_FOUND;
  const void* words = dlsym(mock_kernels, (std::string("words_of_") + name).c_str());
  *function = new CUfunc_st{module->context, reinterpret_cast<decltype(CUfunc_st::run)>(run),
                            *static_cast<const int*>(words)};
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  if (mock_launch_status) return CUresult(mock_launch_status);
  if (current() != stream->context) return CUDA_ERROR_INVALID_CONTEXT;
  if (current() != function->context) return CUDA_ERROR_INVALID_HANDLE;
  if (grid_x == 0 || grid_y * grid_z * block_y * block_z != 1 ||
      block_x != jax_ops::cuda::kBlockThreads || shared_bytes != 0 || extra) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (stream->capture) {
    const auto* words = static_cast<const uint64_t*>(parameters[0]);
    stream->capture->nodes.push_back(
        {function, grid_x, {words, words + function->parameter_words}});
    return CUDA_SUCCESS;
  }
  function->run(parameters[0], 0, grid_x);
  ++mock_launches;
  return CUDA_SUCCESS;
}

}  // extern "C"
