// Reads the words of a call's attribute, trusting none of them.
#pragma once

#include <cstdint>
#include <span>
#include <sstream>
#include <stdexcept>

namespace jax_ops {

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

class Reader {
 public:
  explicit Reader(std::span<const int64_t> words) : words_(words) {}

  int64_t next(const char* what) {
    if (words_.empty()) refuse("the call ends before its ", what);
    const int64_t word = words_.front();
    words_ = words_.subspan(1);
    return word;
  }

  int next_within(const char* what, int low, int high) {
    const int64_t word = next(what);
    if (word < low || word > high) refuse(what, " ", word, " is outside ", low, " to ", high);
    return static_cast<int>(word);
  }

  void expect_end() const {
    if (!words_.empty()) refuse("the call has ", words_.size(), " words too many");
  }

 private:
  std::span<const int64_t> words_;
};

}  // namespace jax_ops
