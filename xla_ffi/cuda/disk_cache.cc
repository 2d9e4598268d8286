#include "cuda/disk_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "cuda/hash.h"

// A file holds the hash of the rest, the whole key, a zero byte and the cubin. The driver takes a
// cubin on trust, so it gets none that was cut short or was made for another key.

namespace jax_ops::cuda {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::string path_of(const std::string& folder, const std::string& key) {
  return folder + "/" + hash_of(key) + ".kernel";
}

// For the user alone, since the files are code.
void make_folders(const std::string& folder) {
  for (size_t end = 0; end != std::string::npos;) {
    end = folder.find('/', end + 1);
    mkdir(folder.substr(0, end).c_str(), 0700);
  }
}

}  // namespace

std::string cache_folder() {
  if (const char* chosen = std::getenv("JAX_OPS_CACHE_DIR")) return chosen;
  if (const std::string base = variable("XDG_CACHE_HOME"); !base.empty()) return base + "/jax_ops";
  if (const std::string home = variable("HOME"); !home.empty()) return home + "/.cache/jax_ops";
  return "";
}

std::optional<std::string> read_cached(const std::string& key) {
  const std::string folder = cache_folder();
  if (folder.empty()) return std::nullopt;
  std::ostringstream buffer;
  buffer << std::ifstream(path_of(folder, key), std::ios::binary).rdbuf();
  const std::string contents = buffer.str();
  if (contents.size() < kHashLength) return std::nullopt;
  const std::string rest = contents.substr(kHashLength);
  if (!contents.starts_with(hash_of(rest)) || !rest.starts_with(key + '\0')) return std::nullopt;
  return rest.substr(key.size() + 1);
}

void write_cached(const std::string& key, const std::string& cubin) {
  const std::string folder = cache_folder();
  if (folder.empty()) return;
  make_folders(folder);
  const std::string rest = key + '\0' + cubin, contents = hash_of(rest) + rest;
  const std::string path = path_of(folder, key);
  std::string temporary = path + ".XXXXXX";
  const int file = mkstemp(temporary.data());
  if (file < 0) return;
  const bool written = write(file, contents.data(), contents.size()) == ssize_t(contents.size());
  if (close(file) != 0 || !written || std::rename(temporary.c_str(), path.c_str()) != 0) {
    unlink(temporary.c_str());
  }
}

}  // namespace jax_ops::cuda
