// Random changes to a call. They know nothing of the encodings, so they suit every kind of call.
#pragma once

#include <random>

#include "record.h"

namespace jax_ops::testing {

class Mutator {
 public:
  explicit Mutator(uint64_t seed) : random_(seed) {}

  size_t below(size_t limit) { return random_() % limit; }

  void mutate(Record& record) {
    do {
      below(3) ? change_buffers(record) : change_words(record.words);
    } while (below(2));
  }

 private:
  // Mostly near `old`, small, or beside a power of two, where blocks and tiles end.
  int64_t number(int64_t old) {
    switch (below(8)) {
      case 0:
        return uint64_t(old) + below(5) - 2;
      case 1:
        return -uint64_t(old);
      case 2:
        return below(512);
      case 3:
        return (1 << below(18)) + below(3) - 1;
      case 4:
        return (below(2) ? 1 : -1) * ((uint64_t{1} << below(64)) + below(3) - 1);
      case 5:
        return below(20);
      default:
        return below(6) - 2;
    }
  }
  int64_t extent(int64_t old) {
    const int64_t drawn = number(old);
    return drawn < 0 ? ~drawn : drawn;
  }

  void change_words(std::vector<int64_t>& words) {
    if (words.empty()) return words.push_back(number(0));
    const size_t at = below(words.size()), run = std::min(1 + below(3), words.size() - at);
    const std::vector<int64_t> some(words.begin() + at, words.begin() + at + run);
    switch (below(8)) {
      case 0:
        words.erase(words.begin() + at, words.begin() + at + run);
        break;
      case 1:
        words.insert(words.begin() + at, some.begin(), some.end());
        break;
      case 2:
        std::swap(words[at], words[below(words.size())]);
        break;
      default:
        words[at] = number(words[at]);
    }
  }

  void change_buffers(Record& record) {
    auto& side = below(2) ? record.inputs : record.outputs;
    if (side.empty()) return side.push_back({DType::kFloat32, {}});
    const size_t index = below(side.size());
    Buffer& buffer = side[index];
    const auto everywhere = [&](const auto& change) {
      for (Buffer& each : record.inputs) change(each);
      for (Buffer& each : record.outputs) change(each);
    };
    const auto dtype = DType(below(kDTypeCount));
    const size_t axis = below(buffer.shape.size() + 1);
    const int choice = below(24);
    if (choice == 0) {
      side.push_back(Buffer(buffer));
    } else if (choice == 1) {
      side.erase(side.begin() + index);
    } else if (choice == 2) {
      buffer.shares = int(below(record.inputs.size() + 1)) - 1;
    } else if (choice == 3) {
      buffer.shape.insert(buffer.shape.begin() + axis, below(8) ? 1 : 25 + below(10), below(3));
    } else if (choice < 7) {
      buffer.dtype = dtype;
    } else if (choice < 11) {
      everywhere([&, old = buffer.dtype](Buffer& each) {
        if (each.dtype == old) each.dtype = dtype;
      });
    } else if (!buffer.shape.empty()) {
      const auto chosen = buffer.shape.begin() + axis % buffer.shape.size();
      const int64_t old = *chosen, changed = extent(old);
      if (choice == 11) {
        buffer.shape.erase(chosen);
      } else if (choice < 16) {
        *chosen = changed;
      } else {  // Likely to stay valid.
        everywhere([&](Buffer& each) { std::ranges::replace(each.shape, old, changed); });
      }
    }
  }

  std::mt19937_64 random_;
};

}  // namespace jax_ops::testing
