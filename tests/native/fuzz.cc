// Mutates the calls of the recording $JAX_OPS_SEEDS. Each must be refused, or give a result that
// depends on neither the number of threads nor what its outputs held before.
//
// With JAX_OPS_LIBFUZZER this is a target for libFuzzer. Without, `fuzz COUNT` is a seeded run.
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <set>

#include "mutate.h"
#include "runtime.h"
#include "targets.h"

namespace jax_ops::testing {
namespace {

std::map<std::string, std::vector<Record>> seeds;  // By target, and without their data.

void load_seeds() {
  FILE* recording = open_recording(std::getenv("JAX_OPS_SEEDS"));
  std::set<std::string> seen;
  while (std::optional<Record> record = read_record(recording)) {
    for (Buffer& buffer : record->inputs) buffer.bytes = std::vector<unsigned char>();
    for (Buffer& buffer : record->outputs) buffer.bytes = std::vector<unsigned char>();
    if (seen.insert(describe(*record)).second) seeds[record->target].push_back(*record);
  }
  for (const Target& target : all_targets()) {
    if (!seeds.contains(target.name)) fail({target.name, {}, {}, {}}, "no such call is recorded");
  }
}

Record draw_seed(Mutator& mutator) {
  const auto& records = std::next(seeds.begin(), mutator.below(seeds.size()))->second;
  return records[mutator.below(records.size())];
}

// Keeps to what XLA can pass: a size that int64 holds, and outputs apart from each other.
bool make_possible(Record& record) {
  std::set<int> overwritten;
  for (auto* side : {&record.inputs, &record.outputs}) {
    for (Buffer& buffer : *side) {
      double count = 1;
      for (const int64_t extent : buffer.shape) {
        if ((count *= extent) * size_of(buffer.dtype) >= 0x1p63) return false;
      }
      const bool is_input = side == &record.inputs;
      const int earlier = is_input ? &buffer - side->data() : record.inputs.size();
      if (buffer.shares < 0) continue;
      if (buffer.shares >= earlier || record.inputs[buffer.shares].shares >= 0 ||
          record.inputs[buffer.shares].byte_count() != buffer.byte_count() ||
          record.inputs[buffer.shares].dtype != buffer.dtype ||
          (!is_input && !overwritten.insert(buffer.shares).second)) {
        buffer.shares = -1;
      }
    }
  }
  return true;
}

// Nothing, if the decoder refuses. It needs no memory, so the call may be of any size.
std::optional<double> steps_of(const Record& record) {
  std::vector<Array> inputs, outputs;
  uintptr_t address = 64;
  const auto array = [&](const Buffer& buffer) {
    auto* data = reinterpret_cast<std::byte*>(address);
    address += uintptr_t(buffer.byte_count()) + 64;
    return Array{buffer.shares < 0 ? data : inputs[buffer.shares].data, buffer.dtype, buffer.shape};
  };
  for (const Buffer& buffer : record.inputs) inputs.push_back(array(buffer));
  for (const Buffer& buffer : record.outputs) outputs.push_back(array(buffer));
  try {
    return find_target(record.target).steps({record.words, inputs, outputs});
  } catch (const std::invalid_argument&) {
    return {};
  }
}

void fill(Buffer& buffer, std::mt19937_64& random) {
  buffer.bytes.resize(buffer.byte_count());
  const bool is_id = buffer.dtype == DType::kInt32 || buffer.dtype == DType::kInt64;
  uint64_t mask = buffer.dtype == DType::kBool ? 0x0101010101010101 : ~uint64_t{0};
  if (is_id && random() % 4) mask = buffer.dtype == DType::kInt32 ? 0x700000007 : 7;
  for (size_t at = 0; at < buffer.bytes.size(); at += 8) {
    const uint64_t bits = random() & mask;
    std::memcpy(&buffer.bytes[at], &bits, std::min<size_t>(8, buffer.bytes.size() - at));
  }
}

enum Verdict { kImpossible, kRefused, kOnlyDecoded, kRan };

Verdict check(Record record) {
  if (!make_possible(record)) return kImpossible;
  const std::optional<double> steps = steps_of(record);
  if (!steps) return kRefused;

  // Few calls may be long enough for threads, or the run would be spent on them.
  std::mt19937_64 random(std::hash<std::string>()(describe(record)));
  double cost = *steps;
  for (const Buffer& buffer : record.inputs) cost += buffer.byte_count() / 16;
  for (const Buffer& buffer : record.outputs) cost += buffer.byte_count() / 16;
  if (cost > 1 << 21 || cost * (1 + random() % 256) > 1 << 22) return kOnlyDecoded;

  for (Buffer& buffer : record.inputs) fill(buffer, random);
  static Pool one(1), several(5);
  const Record first = run(record, one, 0x00);
  if (first.status != XLA_FFI_Error_Code_OK) fail(record, "it decodes, but: " + first.message);
  expect_same(run(record, several, 0x11), first);
  return kRan;
}

}  // namespace
}  // namespace jax_ops::testing

using namespace jax_ops::testing;

#ifdef JAX_OPS_LIBFUZZER

namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

// Every input comes from the mutator below, but for the empty ones that libFuzzer starts with.
std::optional<Record> parse(const uint8_t* data, size_t size) {
  if (size < 8) return {};
  return read_record(File(fmemopen(const_cast<uint8_t*>(data), size, "rb"), fclose).get());
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" int LLVMFuzzerInitialize(int*, char***) {
  load_seeds();
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  Mutator mutator(seed);
  std::optional<Record> record = parse(data, size);
  if (!record || mutator.below(8) == 0) record = draw_seed(mutator);
  mutator.mutate(*record);
  char* bytes;
  size_t new_size;
  write_record(File(open_memstream(&bytes, &new_size), fclose).get(), *record);
  if (new_size <= room) std::memcpy(data, bytes, size = new_size);
  free(bytes);
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (const std::optional<Record> record = parse(data, size)) check(*record);
  return 0;
}
#pragma GCC visibility pop

#else

int main(int argc, char** argv) {
  load_seeds();
  Mutator mutator(0);
  int counts[kRan + 1] = {};
  Record last_valid = draw_seed(mutator);
  for (int left = argc > 1 ? std::atoi(argv[1]) : 0; left > 0; --left) {
    if (mutator.below(16) == 0) last_valid = draw_seed(mutator);
    Record record = last_valid;
    mutator.mutate(record);
    if (std::getenv("JAX_OPS_SHOW_CALLS")) fprintf(stderr, "%s\n", describe(record).c_str());
    const Verdict verdict = check(record);
    if (verdict >= kOnlyDecoded) last_valid = record;
    ++counts[verdict];
  }
  printf("%d mutated calls were refused, %d only decoded, and %d run.\n", counts[kRefused],
         counts[kOnlyDecoded], counts[kRan]);
  return counts[kRefused] == 0 || counts[kRan] == 0;
}

#endif
