// What every FFI handler does: from XLA's buffers to a Call, and from exceptions to XLA's errors.
#pragma once

#include <algorithm>
#include <exception>
#include <string>
#include <vector>

#include "calls/elementwise.h"
#include "calls/product.h"
#include "xla/ffi/api/ffi.h"

namespace jax_ops {

namespace ffi = xla::ffi;

inline Array to_array(const ffi::AnyBuffer& buffer) {
  using enum ffi::DataType;
  constexpr std::array<ffi::DataType, kDTypeCount> kInDTypeOrder = {
      PRED, S8, S16, S32, S64, U8, U16, U32, U64, F8E4M3FN, F8E5M2, BF16, F16, F32, F64, C64, C128};
  const auto found = std::ranges::find(kInDTypeOrder, buffer.element_type());
  if (found == kInDTypeOrder.end()) {
    refuse("XLA element type ", static_cast<int>(buffer.element_type()), " is not supported");
  }
  return {static_cast<std::byte*>(buffer.untyped_data()),
          static_cast<DType>(found - kInDTypeOrder.begin()),
          {buffer.dimensions().begin(), buffer.dimensions().size()}};
}
inline Array to_array(ffi::Result<ffi::AnyBuffer> result) { return to_array(*result); }

template <class Buffers>
std::vector<Array> to_arrays(const Buffers& buffers) {
  std::vector<Array> arrays;
  arrays.reserve(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    auto buffer = buffers.template get<ffi::AnyBuffer>(i);
    if (buffer.has_error()) refuse(buffer.error().message());
    arrays.push_back(to_array(*buffer));
  }
  return arrays;
}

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

template <class Run>
ffi::Error run_call(ffi::Span<const int64_t> words, const ffi::RemainingArgs& inputs,
                    const ffi::RemainingRets& outputs, Run run) {
  return catch_errors([&] {
    const Call call =
        decode_call({words.begin(), words.size()}, to_arrays(inputs), to_arrays(outputs));
    if (call.loop.size > 0) run(call);
  });
}

template <class Run>
ffi::Error run_product_call(ffi::Span<const int64_t> words, const ffi::RemainingArgs& inputs,
                            const ffi::RemainingRets& outputs, Run run) {
  return catch_errors([&] {
    const Product product =
        decode_product({words.begin(), words.size()}, to_arrays(inputs), to_arrays(outputs));
    if (product.size() > 0) run(product);
  });
}

}  // namespace jax_ops
