#include "cuda/runtime/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include "calls/reader.h"
#include "cuda/runtime/hash.h"

// A file holds the hash of the rest, the whole key, a zero byte and the value. The driver takes a
// cubin on trust, so it gets none that was cut short or was made for another key.
//
// Processes share the folder without locks. A file appears whole, by a rename, and one that is
// removed while it is open can still be read. Its time of modification is that of its last use.

namespace jax_ops::cuda {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kDefaultMegabytes = 512;
constexpr uint64_t kBlockBytes = 4096;  // A file takes whole blocks of the disk.
constexpr char kExtension[] = ".kernel", kTemporarySuffix[] = ".XXXXXX";

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::string path_of(const std::string& folder, const std::string& key) {
  return folder + "/" + hash_of(key) + kExtension;
}

// For the user alone, since the files are code.
void make_folders(const std::string& folder) {
  for (size_t end = 0; end != std::string::npos;) {
    end = folder.find('/', end + 1);
    mkdir(folder.substr(0, end).c_str(), 0700);
  }
}

// An entry, or the temporary file of one, which a process that was killed may have left. The folder
// may hold the user's files too.
bool is_ours(std::string_view name) {
  if (name.find_first_not_of("0123456789abcdef") != kHashLength) return false;
  name.remove_prefix(kHashLength);
  if (!name.starts_with(kExtension)) return false;
  name.remove_prefix(std::string_view(kExtension).size());
  return name.empty() || name.size() == std::string_view(kTemporarySuffix).size();
}

struct File {
  fs::path path;
  fs::file_time_type last_use;
  uint64_t bytes;
};

std::vector<File> list_files(const std::string& folder) {
  std::vector<File> files;
  std::error_code failure;
  for (fs::directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    if (!is_ours(entry->path().filename().native())) continue;
    std::error_code no_time, no_size;  // Another process may have removed it meanwhile.
    const fs::file_time_type last_use = entry->last_write_time(no_time);
    const uint64_t blocks = (entry->file_size(no_size) + kBlockBytes - 1) / kBlockBytes;
    if (!no_time && !no_size) files.push_back({entry->path(), last_use, blocks * kBlockBytes});
  }
  return files;
}

}  // namespace

std::string cache_folder() {
  if (const char* chosen = std::getenv("JAX_OPS_CACHE_DIR")) return chosen;
  if (const std::string base = variable("XDG_CACHE_HOME"); !base.empty()) return base + "/jax_ops";
  if (const std::string home = variable("HOME"); !home.empty()) return home + "/.cache/jax_ops";
  return "";
}

uint64_t cache_size_limit() {
  const std::string text = variable("JAX_OPS_CACHE_MEGABYTES");
  uint32_t megabytes = kDefaultMegabytes;
  const char* const end = text.data() + text.size();
  const auto [stop, failure] = std::from_chars(text.data(), end, megabytes);
  if (!text.empty() && (failure != std::errc() || stop != end)) {
    refuse("JAX_OPS_CACHE_MEGABYTES must be a whole number from 0 to ", UINT32_MAX, ", not '", text,
           "'");
  }
  return uint64_t{megabytes} << 20;
}

std::optional<std::string> read_cached(const std::string& key) {
  const std::string folder = cache_folder();
  if (folder.empty()) return std::nullopt;
  const std::string path = path_of(folder, key);
  std::ostringstream buffer;
  buffer << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string contents = buffer.str();
  if (contents.size() < kHashLength) return std::nullopt;
  const std::string rest = contents.substr(kHashLength);
  if (!contents.starts_with(hash_of(rest)) || !rest.starts_with(key + '\0')) return std::nullopt;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return rest.substr(key.size() + 1);
}

void write_cached(const std::string& key, const std::string& value) {
  const std::string folder = cache_folder();
  if (folder.empty()) return;
  make_folders(folder);
  const std::string rest = key + '\0' + value, contents = hash_of(rest) + rest;
  const std::string path = path_of(folder, key);
  std::string temporary = path + kTemporarySuffix;
  const int file = mkstemp(temporary.data());
  if (file < 0) return;
  const bool written = write(file, contents.data(), contents.size()) == ssize_t(contents.size());
  if (close(file) != 0 || !written || std::rename(temporary.c_str(), path.c_str()) != 0) {
    unlink(temporary.c_str());
  }
}

void trim_cache(uint64_t size_limit) {
  std::vector<File> files = list_files(cache_folder());
  std::ranges::sort(files, std::greater(), &File::last_use);
  uint64_t total = 0;
  for (const File& file : files) {
    total += file.bytes;
    if (total > size_limit) unlink(file.path.c_str());
  }
}

}  // namespace jax_ops::cuda
