// What every handler does: it turns XLA's buffers into arrays, and exceptions into XLA's errors.
#pragma once

#include <algorithm>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "calls/encoded_call.h"
#include "xla/ffi/api/ffi.h"

namespace jax_ops {

namespace ffi = xla::ffi;

inline constexpr auto kDTypeOfXlaType = [] {
  using enum ffi::DataType;
  constexpr std::array<ffi::DataType, kDTypeCount> kInDTypeOrder = {
      PRED, S8, S16, S32, S64, U8, U16, U32, U64, F8E4M3FN, F8E5M2, BF16, F16, F32, F64, C64, C128};
  std::array<DType, size_t(std::ranges::max(kInDTypeOrder)) + 1> dtypes;
  dtypes.fill(DType::kNone);
  for (int i = 0; i < kDTypeCount; ++i) dtypes[size_t(kInDTypeOrder[i])] = DType(i);
  return dtypes;
}();

inline Array to_array(const ffi::AnyBuffer& buffer) {
  const size_t type = size_t(buffer.element_type());
  const DType dtype = type < kDTypeOfXlaType.size() ? kDTypeOfXlaType[type] : DType::kNone;
  if (dtype == DType::kNone) refuse("XLA element type ", type, " is not supported");
  return {static_cast<std::byte*>(buffer.untyped_data()),
          dtype,
          {buffer.dimensions().begin(), buffer.dimensions().size()}};
}
inline Array to_array(ffi::Result<ffi::AnyBuffer> result) { return to_array(*result); }

// The inputs or the outputs of a call. Those of the engine's calls take no allocation.
class ArrayList {
 public:
  template <class Buffers>
  explicit ArrayList(const Buffers& buffers) : count_(buffers.size()) {
    if (count_ > std::size(few_)) many_.resize(count_);
    for (size_t i = 0; Array& array : arrays()) {
      auto buffer = buffers.template get<ffi::AnyBuffer>(i++);
      if (buffer.has_error()) refuse(buffer.error().message());
      std::construct_at(&array, to_array(*buffer));
    }
  }

  std::span<Array> arrays() { return {many_.empty() ? few_ : many_.data(), count_}; }

 private:
  size_t count_;
  union {  // This spares every call the zeroing of them all.
    Array few_[kMaxArrays + 1];
  };
  std::vector<Array> many_;
};

// An exception that left a handler would crash the process.
template <class Run>
ffi::Error catch_errors(Run run) {
  const auto error = [](ffi::ErrorCode code, const std::exception& cause) {
    return ffi::Error(code, std::string("jax_ops: ") + cause.what());
  };
  try {
    run();
    return ffi::Error::Success();
  } catch (const std::invalid_argument& cause) {
    return error(ffi::ErrorCode::kInvalidArgument, cause);
  } catch (const std::bad_alloc& cause) {
    return error(ffi::ErrorCode::kResourceExhausted, cause);
  } catch (const std::exception& cause) {
    return error(ffi::ErrorCode::kInternal, cause);
  }
}

}  // namespace jax_ops
