// Cubins kept between processes. A cache that is damaged or unwritable only costs a recompile.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace jax_ops::cuda {

// JAX_OPS_CACHE_DIR, or else jax_ops in the user's cache folder. Empty if there is to be no cache.
std::string cache_folder();

// In bytes, from JAX_OPS_CACHE_MEGABYTES. Throws std::invalid_argument if that is not a number.
uint64_t cache_size_limit();

// Reading an entry counts as a use of it.
std::optional<std::string> read_cached(const std::string& key);
void write_cached(const std::string& key, const std::string& value);

// Removes the least recently used entries until the rest fit in `size_limit`.
void trim_cache(uint64_t size_limit);

}  // namespace jax_ops::cuda
