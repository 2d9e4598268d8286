#include "runtime.h"

#include <cstdlib>
#include <cstring>
#include <memory>
#include <utility>

#include "targets.h"

struct XLA_FFI_Error {
  XLA_FFI_Error_Code code;
  std::string message;
};

namespace jax_ops::testing {

thread_local bool in_engine = false;

namespace {

// The control bits of the floating-point unit, and what XLA sets them to.
#ifdef __aarch64__
constexpr uint64_t kFlushing = 1 << 24;
uint64_t float_mode() {
  uint64_t mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
constexpr uint64_t kFlushing = 0x9fc0;
uint64_t float_mode() {
  uint32_t mode;
  asm volatile("stmxcsr %0" : "=m"(mode));
  return mode & ~0x3f;  // The low bits are exception flags.
}
void set_float_mode(uint32_t mode) { asm volatile("ldmxcsr %0" : : "m"(mode) : "memory"); }
#endif

void enter_engine(const auto& call) {
  const uint64_t own_mode = float_mode();
  set_float_mode(kFlushing);
  in_engine = true;
  call();
  in_engine = false;
  if (float_mode() != kFlushing) fail({}, "a thread came back in another floating-point mode");
  set_float_mode(own_mode);
}

struct InRuntime {
  const bool was_in_engine = std::exchange(in_engine, false);
  ~InRuntime() { in_engine = was_in_engine; }
};

const XLA_FFI_Api kApi = [] {
  XLA_FFI_Api api{};
  api.struct_size = XLA_FFI_Api_STRUCT_SIZE;
  api.XLA_FFI_Error_Create = [](XLA_FFI_Error_Create_Args* args) {
    const InRuntime scope;
    return new XLA_FFI_Error{args->errc, args->message};
  };
  api.XLA_FFI_ThreadPool_Schedule = [](XLA_FFI_ThreadPool_Schedule_Args* args) -> XLA_FFI_Error* {
    const InRuntime scope;
    reinterpret_cast<Pool*>(args->ctx)->schedule(args->task, args->data);
    return nullptr;
  };
  api.XLA_FFI_ThreadPool_NumThreads =
      [](XLA_FFI_ThreadPool_NumThreads_Args* args) -> XLA_FFI_Error* {
    *args->num_threads = reinterpret_cast<Pool*>(args->ctx)->size();
    return nullptr;
  };
  return api;
}();

// The buffers of one call: its inputs, then its outputs.
struct Memory {
  std::deque<std::vector<unsigned char>> allocations;
  std::deque<XLA_FFI_Buffer> buffers;
  std::vector<void*> pointers;

  void add(const Buffer& buffer, std::vector<unsigned char> contents) {
    const bool shared = buffer.shares >= 0 && allocations[buffer.shares].size() == contents.size();
    void* data = allocations.emplace_back(std::move(contents)).data();
    pointers.push_back(&buffers.emplace_back(
        XLA_FFI_Buffer{XLA_FFI_Buffer_STRUCT_SIZE, nullptr, kXlaTypes[int(buffer.dtype)],
                       shared ? buffers[buffer.shares].data : data, int64_t(buffer.shape.size()),
                       const_cast<int64_t*>(buffer.shape.data())}));
  }
};

// Shifted left to drop the sign, a NaN of this dtype is greater than this.
uint64_t greatest_number(DType dtype) {
  switch (dtype) {
    case DType::kFloat8E4M3FN:
      return 0x7eull << 57;
    case DType::kFloat8E5M2:
      return 0x7cull << 57;
    case DType::kFloat16:
      return 0x1full << 59;
    case DType::kBfloat16:
    case DType::kFloat32:
    case DType::kComplex64:
      return 0xffull << 56;
    case DType::kFloat64:
    case DType::kComplex128:
      return 0x7ffull << 53;
    default:
      return ~0ull;
  }
}

}  // namespace

Pool::Pool(int size) {
  for (int i = 0; i < size; ++i) threads_.emplace_back([this] { work(); });
}

Pool::~Pool() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Pool::schedule(XLA_FFI_Task* task, void* data) {
  const std::lock_guard lock(mutex_);
  queue_.emplace_back(task, data);
  changed_.notify_one();
}

void Pool::work() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closing_ || !queue_.empty(); });
    if (queue_.empty()) return;
    const auto task = queue_.front();
    queue_.pop_front();
    lock.unlock();
    enter_engine([&] { task.first(task.second); });
  }
}

Record run(const Record& record, Pool& pool, unsigned char junk) {
  Memory memory;
  for (const Buffer& input : record.inputs) memory.add(input, input.bytes);
  for (const Buffer& output : record.outputs) {
    memory.add(output, std::vector<unsigned char>(output.byte_count(), junk));
  }
  const int64_t inputs = record.inputs.size(), outputs = record.outputs.size();
  std::vector arg_types(inputs, XLA_FFI_ArgType_BUFFER);
  std::vector ret_types(outputs, XLA_FFI_RetType_BUFFER);

  std::vector<int64_t> words = record.words;
  XLA_FFI_Array array{XLA_FFI_DataType_S64, words.size(), words.data()};
  XLA_FFI_AttrType type = XLA_FFI_AttrType_ARRAY;
  XLA_FFI_ByteSpan name{"call", 4}, *names = &name;
  void* attributes = &array;

  XLA_FFI_CallFrame frame{};
  frame.struct_size = XLA_FFI_CallFrame_STRUCT_SIZE;
  frame.api = &kApi;
  frame.ctx = reinterpret_cast<XLA_FFI_ExecutionContext*>(&pool);
  frame.stage = XLA_FFI_ExecutionStage_EXECUTE;
  void** const pointers = memory.pointers.data();
  frame.args = {XLA_FFI_Args_STRUCT_SIZE, nullptr, inputs, arg_types.data(), pointers};
  frame.rets = {XLA_FFI_Rets_STRUCT_SIZE, nullptr, outputs, ret_types.data(), pointers + inputs};
  frame.attrs = {XLA_FFI_Attrs_STRUCT_SIZE, nullptr, 1, &type, &names, &attributes};

  XLA_FFI_Handler* const handler = find_target(record.target).handler;
  std::unique_ptr<XLA_FFI_Error> error;
  enter_engine([&] { error.reset(handler(&frame)); });

  Record result{record.target, record.words, {}, {}};
  if (error) result.status = error->code, result.message = error->message;
  for (int i = 0; i < inputs; ++i) {
    const Buffer& input = record.inputs[i];
    result.inputs.push_back({input.dtype, input.shape, input.shares});
    const bool given_up = std::ranges::count(memory.buffers.begin() + inputs, memory.buffers.end(),
                                             memory.buffers[i].data, &XLA_FFI_Buffer::data) > 0;
    if (!given_up && memory.allocations[i] != input.bytes) fail(record, "an input was overwritten");
  }
  for (int i = 0; i < outputs; ++i) {
    const Buffer& output = record.outputs[i];
    const auto* data = static_cast<const unsigned char*>(memory.buffers[inputs + i].data);
    const size_t size = error ? 0 : output.byte_count();
    result.outputs.push_back({output.dtype, output.shape, output.shares, {data, data + size}});
  }
  return result;
}

void expect_same(const Record& got, const Record& wanted) {
  if (got.status != wanted.status) {
    fail(got, std::string(got.status ? "an unexpected error: " : "no error") + got.message);
  }
  for (size_t i = 0; i < got.outputs.size(); ++i) {
    const auto &ours = got.outputs[i].bytes, &theirs = wanted.outputs[i].bytes;
    if (ours == theirs) continue;
    const DType dtype = got.outputs[i].dtype;
    const int size = size_of(dtype) / (is_complex(dtype) ? 2 : 1);
    for (size_t at = 0; at < ours.size(); at += size) {
      unsigned long long a = 0, b = 0;
      std::memcpy(&a, &ours[at], size);
      std::memcpy(&b, &theirs[at], size);
      const int shift = 65 - 8 * size;
      if (a == b || std::min(a << shift, b << shift) > greatest_number(dtype)) continue;
      char why[100];
      snprintf(why, sizeof why, "number %zu of output %zu is %#llx, not %#llx", at / size, i, a, b);
      fail(got, why);
    }
  }
}

void fail(const Record& record, const std::string& why) {
  fprintf(stderr, "%s\n%s\n", describe(record).c_str(), why.c_str());
  std::abort();
}

FILE* open_recording(const char* path) {
  FILE* file = path ? fopen(path, "rb") : nullptr;
  if (!file || ungetc(getc(file), file) == EOF) throw std::runtime_error("no calls are recorded");
  return file;
}

}  // namespace jax_ops::testing
