// Values that are costly to make, made once each however many threads ask.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

namespace jax_ops::cuda {

template <class Value>
class OnceMap {
 public:
  // Only callers with the same key wait for `make`. If it throws, the next caller tries again.
  template <class Make>
  const Value& get(const std::string& key, const Make& make) {
    Entry& entry = find(key);
    const std::lock_guard lock(entry.mutex);
    if (!entry.value) entry.value.emplace(make());
    return *entry.value;
  }

 private:
  struct Entry {
    std::mutex mutex;
    std::optional<Value> value;
  };

  Entry& find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    return entries_[key];  // Rehashing moves no entry.
  }

  std::mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace jax_ops::cuda
