// Handlers that stand between XLA and ours. tap.py registers them.
#include <array>
#include <cstring>
#include <mutex>
#include <span>
#include <utility>

#include "record.h"

namespace jax_ops::testing {
namespace {

constexpr double kMostRecordedBytes = 16 << 20;

std::mutex mutex;
FILE *calls, *answers;  // Without `answers`, this process computes, and `calls` is a recording.
std::vector<std::pair<std::string, XLA_FFI_Handler*>> targets;

std::span<XLA_FFI_Buffer*> buffers_of(void** pointers, int64_t count) {
  return {reinterpret_cast<XLA_FFI_Buffer**>(pointers), size_t(count)};
}

void fill(Buffer& buffer, const XLA_FFI_Buffer* from) {
  const auto* data = static_cast<const unsigned char*>(from->data);
  buffer.bytes.assign(data, data + size_t(buffer.byte_count()));
}

// All but the data. Nothing, if a dtype is none of ours.
std::optional<Record> outline(const std::string& target, const XLA_FFI_CallFrame& frame) {
  const auto* call = static_cast<const XLA_FFI_Array*>(frame.attrs.attrs[0]);
  const auto* words = static_cast<const int64_t*>(call->data);
  Record record{target, {words, words + call->size}, {}, {}};
  const auto args = buffers_of(frame.args.args, frame.args.size);
  const auto add = [&](std::vector<Buffer>& to, const XLA_FFI_Buffer* from) {
    const auto dtype = DType(std::ranges::find(kXlaTypes, from->dtype) - kXlaTypes);
    if (dtype == DType::kNone) return false;
    Buffer buffer{dtype, {from->dims, from->dims + from->rank}};
    for (int i = record.inputs.size() - 1; i >= 0; --i) {
      if (args[i]->data == from->data) buffer.shares = i;
    }
    to.push_back(buffer);
    return true;
  };
  for (const auto* arg : args) {
    if (!add(record.inputs, arg)) return {};
  }
  for (const auto* ret : buffers_of(frame.rets.rets, frame.rets.size)) {
    if (!add(record.outputs, ret)) return {};
  }
  return record;
}

XLA_FFI_Error* forward(Record& record, const XLA_FFI_CallFrame& frame) {
  const std::lock_guard lock(mutex);
  write_record(calls, record);
  const Record answer = read_record(answers).value();
  if (answer.status != XLA_FFI_Error_Code_OK) {
    XLA_FFI_Error_Create_Args error{XLA_FFI_Error_Create_Args_STRUCT_SIZE, nullptr,
                                    answer.message.c_str(), answer.status};
    return frame.api->XLA_FFI_Error_Create(&error);
  }
  const auto rets = buffers_of(frame.rets.rets, frame.rets.size);
  for (size_t i = 0; i < rets.size(); ++i) {
    std::ranges::copy(answer.outputs[i].bytes, static_cast<unsigned char*>(rets[i]->data));
  }
  return nullptr;
}

XLA_FFI_Error* tap(int index, XLA_FFI_CallFrame* frame) {
  const auto& [name, handler] = targets[index];
  if (frame->extension_start) return handler(frame);  // XLA asks about the handler.
  std::optional<Record> record = outline(name, *frame);
  if (!record) return handler(frame);
  double bytes = 0;
  for (const Buffer& buffer : record->inputs) bytes += buffer.byte_count();
  for (const Buffer& buffer : record->outputs) bytes += buffer.byte_count();
  if (!answers && bytes > kMostRecordedBytes) return handler(frame);

  const auto args = buffers_of(frame->args.args, frame->args.size);
  const auto rets = buffers_of(frame->rets.rets, frame->rets.size);
  for (size_t i = 0; i < args.size(); ++i) fill(record->inputs[i], args[i]);
  if (answers) return forward(*record, *frame);

  XLA_FFI_Error* error = handler(frame);
  if (error) record->status = XLA_FFI_Error_Code_INVALID_ARGUMENT;
  for (size_t i = 0; i < rets.size() && !error; ++i) fill(record->outputs[i], rets[i]);
  const std::lock_guard lock(mutex);
  write_record(calls, *record);
  return error;
}

// A handler has no context, so each target needs a function of its own.
template <int... kIndex>
constexpr auto make_taps(std::integer_sequence<int, kIndex...>) {
  return std::array{+[](XLA_FFI_CallFrame* frame) { return tap(kIndex, frame); }...};
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void open_streams(int calls_file, int answers_file) {
  calls = fdopen(calls_file, "wb");
  if (answers_file >= 0) answers = fdopen(answers_file, "rb");
}

extern "C" [[gnu::visibility("default")]] XLA_FFI_Handler* wrap(const char* target,
                                                                XLA_FFI_Handler* handler) {
  targets.emplace_back(target, handler);
  return make_taps(std::make_integer_sequence<int, 16>()).at(targets.size() - 1);
}

}  // namespace jax_ops::testing
