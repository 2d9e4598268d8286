// Compares a float32 estimate with its op, on one input in STEP: `estimates STEP`. The build names
// them in ESTIMATE and CODE, and includes both headers. It prints the number of wrong answers, one
// such input, and the share of typical inputs that are in doubt.
#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <random>

using namespace jax_ops::JAX_OPS_ISA;

namespace {

struct Tally {
  long wrong = 0, in_doubt = 0;
  float example = 0;
};

[[gnu::flatten]] void check(const float (&inputs)[kLanes], Tally& tally) {
  const F32 x = std::bit_cast<F32>(inputs);
  auto [value, doubtful] = ESTIMATE(x);
  const F32 sure = select(doubtful, 0.0, x), right = Op<CODE>::apply(sure);
  const Mask32 differs = ~doubtful & (to_bits(value) != to_bits(right));
  if (!any(differs | doubtful)) return;
  using Lanes = std::array<float, kLanes>;
  const auto marks = std::bit_cast<Lanes>(select(differs, 2.0, select(doubtful, F32(1.0), 0.0)));
  for (int lane = 0; lane < kLanes; ++lane) {
    tally.in_doubt += marks[lane] == 1;
    if (marks[lane] == 2) ++tally.wrong, tally.example = inputs[lane];
  }
}

}  // namespace

int main(int, char** arguments) {
  const uint64_t step = std::atoi(arguments[1]);
  float inputs[kLanes];
  Tally all, typical;
  for (uint64_t bits = 0; bits < 1ull << 32;) {
    for (float& x : inputs) x = std::bit_cast<float>(uint32_t(bits)), bits += step;
    check(inputs, all);
  }
  constexpr int kTypical = 1 << 20;
  std::mt19937 random;
  std::normal_distribution<float> normal(0, 2);
  for (int count = 0; count < kTypical; count += kLanes) {
    for (float& x : inputs) x = IS_POSITIVE ? std::abs(normal(random)) : normal(random);
    check(inputs, typical);
  }
  std::printf("%ld %a %g\n", all.wrong + typical.wrong, all.example,
              double(typical.in_doubt) / kTypical);
}
