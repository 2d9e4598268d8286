// Names kernels and cache files, and detects damage. It is no defence against an attacker.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace jax_ops::cuda {

inline constexpr size_t kHashLength = 16;

// 64-bit FNV-1a, in hexadecimal.
inline std::string hash_of(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  std::string digits(kHashLength, '0');
  for (size_t i = kHashLength; i-- > 0; hash >>= 4) digits[i] = "0123456789abcdef"[hash & 15];
  return digits;
}

}  // namespace jax_ops::cuda
