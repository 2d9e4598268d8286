// The headers that device code may include. embed_headers.cmake builds them into the library, so
// they always match its catalog.
#pragma once

#include <span>

namespace jax_ops::cuda {

struct Header {
  const char* path;  // Relative to xla_ffi/.
  const char* text;
};

std::span<const Header> device_headers();

// The SHA-256 of them all.
const char* device_headers_digest();

}  // namespace jax_ops::cuda
