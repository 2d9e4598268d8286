#include "cpu/runtime/call_sites.h"

#include <algorithm>
#include <bit>
#include <random>

#include "cpu/runtime/scratch.h"

namespace jax_ops::cpu {
namespace {

// A call's hash chooses a set of slots, and its site may be in any of them.
constexpr int kSetBits = 8;
constexpr int kSlotsPerSet = 8;
constexpr int kGuessBits = 11;

// The most that the sites of one thread hold together.
constexpr size_t kMostBytes = 8 << 20;

// These err on the high side. A word may stand for an instruction, with its steps and its stages.
constexpr size_t kBytesPerSite = 4096, kBytesPerArray = 512, kBytesPerWord = 64;

// Makes the top bits depend on all the others.
uint64_t spread(uint64_t bits) { return bits * 0x9e3779b97f4a7c15; }

uint64_t hash_of(const EncodedCall& call) {
  uint64_t hash = 0;
  const auto mix = [&](uint64_t word) { hash = std::rotl(hash, 11) + spread(word); };
  for (const int64_t word : call.words) mix(word);
  for (const std::span<const Array> arrays : {call.inputs, call.outputs}) {
    for (const Array& array : arrays) {
      mix(uint64_t(array.dtype));
      for (const int64_t extent : array.shape) mix(extent);
    }
  }
  return spread(hash);
}

class SiteTable {
 public:
  CallSite& find(MakeSite make, const EncodedCall& call, int64_t thread_count) {
    // XLA keeps a call's words in one place, so their address is a good guess that needs no hash.
    Slot*& guess = guesses_[spread(uintptr_t(call.words.data())) >> (64 - kGuessBits)];
    if (!guess || guess->make != make || !guess->site->try_bind(call, thread_count)) {
      guess = &find_by_hash(make, call, thread_count);
    }
    return *guess->site;
  }

 private:
  struct Slot {
    uint64_t hash = 0;
    MakeSite make = nullptr;
    std::unique_ptr<CallSite> site;
  };
  using Set = std::array<Slot, kSlotsPerSet>;

  [[gnu::noinline]] Slot& find_by_hash(MakeSite make, const EncodedCall& call,
                                       int64_t thread_count) {
    const uint64_t hash = hash_of(call);
    Set& set = sets_[hash >> (64 - kSetBits)];
    for (Slot& slot : set) {
      if (slot.hash == hash && slot.make == make && slot.site->try_bind(call, thread_count)) {
        return slot;
      }
    }
    return add(set, {hash, make, make(call, thread_count)});
  }

  // Room is made at random. Dropping the oldest site would make every call miss, in a loop that has
  // a few more sites than fit.
  Slot& add(Set& set, Slot added) {
    const size_t bytes = added.site->bytes();
    while (bytes_ > 0 && bytes_ + bytes > kMostBytes) {
      clear(draw(sets_[random_() % std::size(sets_)]));
    }
    const auto free = std::ranges::find_if(set, [](const Slot& slot) { return !slot.site; });
    Slot& slot = free != set.end() ? *free : draw(set);
    clear(slot);
    slot = std::move(added);
    bytes_ += bytes;
    return slot;
  }

  Slot& draw(Set& set) { return set[random_() % set.size()]; }

  void clear(Slot& slot) {
    if (slot.site) bytes_ -= slot.site->bytes();
    slot = {};
  }

  Set sets_[1 << kSetBits];
  Slot* guesses_[1 << kGuessBits] = {};
  size_t bytes_ = 0;
  std::minstd_rand random_;
};

}  // namespace

template <class Visit>
void CallSite::for_each_overlap(Visit visit) const {
  using enum Overlap;
  for (const ByteRange& written : std::span(ranges_).subspan(input_count_)) {
    for (const ByteRange& other : std::span(ranges_.data(), &written)) {
      visit(!written.overlaps(other) ? kNone : written == other ? kExact : kPartial);
    }
  }
}

CallSite::CallSite(const EncodedCall& call, int64_t thread_count)
    : words_(call.words.begin(), call.words.end()),
      input_count_(call.inputs.size()),
      thread_count_(thread_count) {
  arrays_.reserve(call.inputs.size() + call.outputs.size());
  arrays_.assign(call.inputs.begin(), call.inputs.end());
  arrays_.insert(arrays_.end(), call.outputs.begin(), call.outputs.end());
  for (const Array& array : arrays_) {
    extents_.insert(extents_.end(), array.shape.begin(), array.shape.end());
    ranges_.emplace_back(array);
  }
  const int64_t* extents = extents_.data();
  for (Array& array : arrays_) {
    array.shape = {extents, array.shape.size()};
    extents += array.shape.size();
  }
  for_each_overlap([&](Overlap overlap) { overlaps_.push_back(overlap); });
}

bool CallSite::try_bind(const EncodedCall& call, int64_t thread_count) {
  if (thread_count != thread_count_ || call.inputs.size() != input_count_ ||
      call.outputs.size() != arrays_.size() - input_count_ ||
      !std::ranges::equal(call.words, words_)) {
    return false;
  }
  Array* own = arrays_.data();
  ByteRange* range = ranges_.data();
  const auto bind = [&](const Array& array) {
    if (array.dtype != own->dtype || array.shape.size() != own->shape.size()) return false;
    for (size_t axis = 0; axis < array.shape.size(); ++axis) {
      if (array.shape[axis] != own->shape[axis]) return false;
    }
    (own++)->data = array.data;
    (range++)->start = reinterpret_cast<uintptr_t>(array.data);
    return true;
  };
  for (const Array& input : call.inputs) {
    if (!bind(input)) return false;
  }
  for (const Array& output : call.outputs) {
    if (!bind(output)) return false;
  }
  bool overlaps_alike = true;
  const Overlap* known = overlaps_.data();
  for_each_overlap([&](Overlap overlap) { overlaps_alike &= overlap == *known++; });
  return overlaps_alike;
}

size_t CallSite::bytes() const {
  return kBytesPerSite + kBytesPerArray * arrays_.size() + kBytesPerWord * words_.size();
}

CallSite& find_site(MakeSite make, const EncodedCall& call, int64_t thread_count) {
  return thread_scratch<SiteTable>().find(make, call, thread_count);
}

}  // namespace jax_ops::cpu
