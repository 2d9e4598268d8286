// One call of a CPU handler, and its form in a file or a pipe.
#pragma once

#include <algorithm>
#include <cstdio>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/dtype.h"
#include "xla/ffi/api/c_api.h"

namespace jax_ops::testing {

inline constexpr XLA_FFI_DataType kXlaTypes[kDTypeCount] = {
    XLA_FFI_DataType_PRED,     XLA_FFI_DataType_S8,     XLA_FFI_DataType_S16,
    XLA_FFI_DataType_S32,      XLA_FFI_DataType_S64,    XLA_FFI_DataType_U8,
    XLA_FFI_DataType_U16,      XLA_FFI_DataType_U32,    XLA_FFI_DataType_U64,
    XLA_FFI_DataType_F8E4M3FN, XLA_FFI_DataType_F8E5M2, XLA_FFI_DataType_BF16,
    XLA_FFI_DataType_F16,      XLA_FFI_DataType_F32,    XLA_FFI_DataType_F64,
    XLA_FFI_DataType_C64,      XLA_FFI_DataType_C128};

struct Buffer {
  DType dtype;
  std::vector<int64_t> shape;
  int shares = -1;  // The input whose memory this is, if any.
  std::vector<unsigned char> bytes = {};

  // A double, which cannot overflow.
  double byte_count() const {
    if (std::count(shape.begin(), shape.end(), 0) > 0) return 0;
    double count = size_of(dtype);
    for (const int64_t extent : shape) count *= extent;
    return count;
  }
};

struct Record {
  std::string target;
  std::vector<int64_t> words;
  std::vector<Buffer> inputs, outputs;
  XLA_FFI_Error_Code status = XLA_FFI_Error_Code_OK;
  std::string message = {};
};

// Moves each field to or from a stream, so that one description serves both directions.
template <bool kReading>
class Transfer {
 public:
  explicit Transfer(FILE* file) : file_(file) {}

  void operator()(Record& r) { each(r.target, r.words, r.inputs, r.outputs, r.status, r.message); }
  void operator()(Buffer& b) { each(b.dtype, b.shape, b.shares, b.bytes); }

  template <class T>
  void operator()(T& field) {
    if constexpr (std::is_scalar_v<T>) {
      move(&field, sizeof field);
    } else {
      uint64_t size = field.size();
      (*this)(size);
      field.resize(size);
      if constexpr (std::is_scalar_v<typename T::value_type>) {
        if (size > 0) move(field.data(), size * sizeof field[0]);
      } else {
        for (auto& element : field) (*this)(element);
      }
    }
  }

 private:
  void each(auto&... fields) { ((*this)(fields), ...); }

  void move(void* data, size_t size) {
    if ((kReading ? fread(data, size, 1, file_) : fwrite(data, size, 1, file_)) != 1) {
      throw std::runtime_error("the stream of calls broke off");
    }
  }

  FILE* file_;
};

inline void write_record(FILE* file, Record& record) {
  Transfer<false>{file}(record);
  fflush(file);
}

inline std::optional<Record> read_record(FILE* file) {
  if (ungetc(getc(file), file) == EOF) return {};
  Record record;
  Transfer<true>{file}(record);
  return record;
}

inline std::string describe(const Record& record) {
  std::string text = record.target;
  const auto add = [&](const char* label, const std::vector<int64_t>& numbers) {
    text.append(" ").append(label).append("[");
    for (const int64_t& n : numbers) {
      text.append(&n == numbers.data() ? "" : " ").append(std::to_string(n));
    }
    text += ']';
  };
  add("call", record.words);
  for (const auto* buffers : {&record.inputs, &record.outputs}) {
    text += buffers == &record.inputs ? " from" : " to";
    for (const Buffer& buffer : *buffers) {
      add(name_of(buffer.dtype), buffer.shape);
      if (buffer.shares >= 0) text.append("@").append(std::to_string(buffer.shares));
    }
  }
  return text;
}

}  // namespace jax_ops::testing
