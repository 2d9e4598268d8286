// A stand-in for XLA's CUDA runtime: a CPU handler that takes a real handler through its stages, on
// a stream of mock_driver.cc.
#include <cuda.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "mock_driver.h"
#include "xla/ffi/api/ffi.h"

extern "C" {

// What the tests set. `mock_initialize` may be null, to skip that stage.
XLA_FFI_Handler *mock_initialize, *mock_execute;
int mock_captures = 0;       // Whether to capture the call in a graph, and then launch that.
int mock_moves_buffers = 0;  // Whether to execute on copies that are aligned only to an element.
// If not -1, this buffer starts `mock_overlap_at` bytes into buffer `mock_overlapped`. Inputs are
// numbered first, and then outputs.
int mock_overlapping = -1, mock_overlapped = 0, mock_overlap_at = 0;

}  // extern "C"

namespace {

// A call frame whose buffers can be given other addresses.
struct Frame {
  explicit Frame(const XLA_FFI_CallFrame& original) : api(*original.api), frame(original) {
    api.XLA_FFI_Stream_Get = [](XLA_FFI_Stream_Get_Args* args) -> XLA_FFI_Error* {
      args->stream = mock_stream();
      return nullptr;
    };
    const auto add = [&](void* buffer) {
      buffers.push_back(*static_cast<XLA_FFI_Buffer*>(buffer));
    };
    std::for_each_n(frame.args.args, frame.args.size, add);
    std::for_each_n(frame.rets.rets, frame.rets.size, add);
    for (XLA_FFI_Buffer& buffer : buffers) pointers.push_back(&buffer);
    frame.api = &api;
    frame.args.args = pointers.data();
    frame.rets.rets = pointers.data() + frame.args.size;
  }

  XLA_FFI_Error* call(XLA_FFI_Handler* handler, XLA_FFI_ExecutionStage stage) {
    frame.stage = stage;
    mock_is_executing = stage == XLA_FFI_ExecutionStage_EXECUTE;
    const int depth = mock_context_depth();
    XLA_FFI_Error* error = handler(&frame);
    mock_leaked_contexts += mock_context_depth() != depth;
    return error;
  }

  XLA_FFI_Error* fail(const char* message) const {
    XLA_FFI_Error_Create_Args args = {XLA_FFI_Error_Create_Args_STRUCT_SIZE, nullptr, message,
                                      XLA_FFI_Error_Code_INTERNAL};
    return api.XLA_FFI_Error_Create(&args);
  }

  XLA_FFI_Api api;
  XLA_FFI_CallFrame frame;
  std::vector<XLA_FFI_Buffer> buffers;
  std::vector<void*> pointers;
};

bool allows_capture(XLA_FFI_Handler* handler, XLA_FFI_CallFrame frame) {
  XLA_FFI_Metadata metadata = {.struct_size = XLA_FFI_Metadata_STRUCT_SIZE};
  XLA_FFI_Metadata_Extension extension = {
      {XLA_FFI_Metadata_Extension_STRUCT_SIZE, XLA_FFI_Extension_Metadata}, &metadata};
  frame.extension_start = &extension.extension_base;
  return !handler(&frame) && (metadata.traits & XLA_FFI_HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE);
}

XLA_FFI_Error* execute(Frame& frame) {
  if (!mock_captures) return frame.call(mock_execute, XLA_FFI_ExecutionStage_EXECUTE);
  if (!allows_capture(mock_execute, frame.frame)) return frame.fail("the handler lacks the trait");

  CUcontext context;
  cuStreamGetCtx(mock_stream(), &context);
  cuCtxPushCurrent(context);
  cuStreamBeginCapture(mock_stream(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  XLA_FFI_Error* error = frame.call(mock_execute, XLA_FFI_ExecutionStage_EXECUTE);
  CUgraph graph;
  const CUresult status = cuStreamEndCapture(mock_stream(), &graph);
  cuCtxPopCurrent(&context);
  if (error) return error;
  if (status != CUDA_SUCCESS) return frame.fail("the capture was spoiled");
  if (mock_replay(graph) == 0) return frame.fail("the captured graph is empty");
  return nullptr;
}

XLA_FFI_Error* execute_on_moved_buffers(Frame& frame) {
  std::vector<std::vector<char>> copies;
  std::vector<XLA_FFI_Buffer> originals = frame.buffers;
  std::vector<size_t> sizes;
  for (XLA_FFI_Buffer& buffer : frame.buffers) {
    const xla::ffi::AnyBuffer view(&buffer);
    // Scratch is a vector of bytes that holds words, and XLA never takes it from a slice.
    const size_t offset =
        buffer.dtype == XLA_FFI_DataType_U8 ? 8 : xla::ffi::ByteWidth(view.element_type());
    const size_t size = sizes.emplace_back(view.size_bytes());
    char* const moved = copies.emplace_back(offset + size).data() + offset;
    std::copy_n(static_cast<char*>(buffer.data), size, moved);
    buffer.data = moved;
  }
  XLA_FFI_Error* error = execute(frame);
  for (size_t i = frame.frame.args.size; i < sizes.size(); ++i) {
    std::copy_n(static_cast<char*>(frame.buffers[i].data), sizes[i],
                static_cast<char*>(originals[i].data));
  }
  return error;
}

}  // namespace

extern "C" XLA_FFI_Error* mock_handler(XLA_FFI_CallFrame* original) {
  // XLA asks a handler about itself when it is registered.
  const auto* extension = original->extension_start;
  if (extension && extension->type == XLA_FFI_Extension_Metadata) return mock_execute(original);

  if (mock_initialize) {
    // Inside a fused slice, XLA gives this stage the addresses of other buffers altogether.
    Frame frame(*original);
    for (XLA_FFI_Buffer& buffer : frame.buffers) buffer.data = reinterpret_cast<void*>(1);
    if (auto* error = frame.call(mock_initialize, XLA_FFI_ExecutionStage_INITIALIZE)) return error;
  }
  Frame frame(*original);
  if (mock_overlapping >= 0) {
    frame.buffers[mock_overlapping].data =
        static_cast<char*>(frame.buffers[mock_overlapped].data) + mock_overlap_at;
  }
  return mock_moves_buffers ? execute_on_moved_buffers(frame) : execute(frame);
}
