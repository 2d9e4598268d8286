// Cubins kept between processes. A cache that is damaged or unwritable only costs a recompile.
#pragma once

#include <optional>
#include <string>

namespace jax_ops::cuda {

// JAX_OPS_CACHE_DIR, or else jax_ops in the user's cache folder. Empty if there is to be no cache.
std::string cache_folder();

std::optional<std::string> read_cached(const std::string& key);
void write_cached(const std::string& key, const std::string& cubin);

}  // namespace jax_ops::cuda
