#include "cpu/compiled/services.h"

#include <cmath>
#include <vector>

#include "cpu/runtime/scratch.h"

namespace jax_ops::cpu {
namespace {

// A thread that is held up leaves the rest of its share to the others.
constexpr int kPartsPerThread = 4;

struct alignas(64) CacheLine {
  std::byte bytes[64];
};

std::byte* local_memory(int64_t bytes) {
  auto& lines = thread_scratch<std::vector<CacheLine>>();
  const size_t count = bytes / sizeof(CacheLine) + 1;
  if (lines.size() < count) lines.resize(count);
  return lines.data()->bytes;
}

template <class Run>
int keep_failure(Context* context, const Run& run) {
  try {
    run();
    return 1;
  } catch (...) {
    context->failure = std::current_exception();
    return 0;
  }
}

template <class T>
T sum_column(const T* terms, int64_t rows, int64_t stride) {
  // One lane in doubt brings all its neighbours here, and an estimate settles most of them.
  double hi = terms[0], lo = 0, lost = 0;
  for (int64_t row = 1; row < rows; ++row) {
    const double term = terms[row * stride], sum = hi + term, part = sum - hi;
    const double error = (hi - (sum - part)) + (term - part);
    hi = sum, lo += error, lost += std::abs(error);
  }
  if (lost == 0) return T(hi);
  constexpr bool kRoundsTwice = sizeof(T) < sizeof(double);
  const double slack = lost * 0x1p-45 + (kRoundsTwice ? std::abs(hi) * 0x1p-51 : 0);
  const T low = T(hi + (lo - slack)), high = T(hi + (lo + slack));
  if (low == high && low != 0) return low;

  LongAccumulator total{};
  for (int64_t row = 0; row < rows; ++row) total.add(double(terms[row * stride]));
  return T(total.round(1, kRoundsTwice));
}

}  // namespace

int run_nest(Context* context, Nest nest, const void* frame, int64_t tiles, int64_t most_parts,
             int64_t local_bytes) noexcept {
  const int64_t threads = context->pool.size();
  const int64_t parts = threads == 1 ? 1 : std::min(most_parts, threads * kPartsPerThread);
  return keep_failure(context, [&] {
    context->pool.for_each_range(tiles, parts, [&](int64_t begin, int64_t end) {
      nest(frame, begin, end, local_memory(local_bytes));
    });
  });
}

int call_engine(Context* context, const int64_t* description, std::byte* const* arrays) noexcept {
  return keep_failure(context, [&] {
    const auto next_list = [&] {
      const std::span list(description + 1, description[0]);
      description = list.data() + list.size();
      return list;
    };
    const int64_t target = *description++;
    const std::span words = next_list();
    const int64_t inputs = *description++, outputs = *description++;
    auto& list = thread_scratch<std::vector<Array>>();
    list.clear();
    for (int64_t i = 0; i < inputs + outputs; ++i) {
      const auto dtype = DType(*description++);
      list.push_back({arrays[i], dtype, next_list()});
    }
    const std::span<const Array> all(list);
    context->run_call(target, {words, all.first(inputs), all.subspan(inputs)}, context->pool);
  });
}

void clear_exact_sum(ExactSum* sum) noexcept { *sum = {}; }

void add_exactly(ExactSum* sum, double term) noexcept {
  sum->total.add(term);
  if (++sum->adds_since_carry < LongAccumulator::kAddsPerCarry) return;
  sum->total.carry();
  sum->adds_since_carry = 0;
}

double round_exact_sum(ExactSum* sum, int to_odd) noexcept { return sum->total.round(1, to_odd); }

template <class T>
void sum_columns(const T* terms, int64_t rows, int64_t lanes, T* sums) noexcept {
  for (int64_t lane = 0; lane < lanes; ++lane) sums[lane] = sum_column(terms + lane, rows, lanes);
}

template void sum_columns(const float*, int64_t, int64_t, float*) noexcept;
template void sum_columns(const double*, int64_t, int64_t, double*) noexcept;

}  // namespace jax_ops::cpu
