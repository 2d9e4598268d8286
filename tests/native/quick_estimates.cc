// Compares each estimate of math/quick/ with its op, on one input in STEP:
// `quick_estimates STEP SKEW [OP...]`. A SKEW of 1 or -1 puts the CPU's rough reciprocals at that
// end of their error bound. For each op it prints the number of wrong answers, one such input, and
// the share of ordinary inputs that are in doubt.
#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string_view>
#include <vector>

static float skew;

static __m512 skewed(__m512 real, auto exact) {
  return skew == 0 ? real : exact() * (1 + skew * 0x1.fep-15f);
}
#define _mm512_maskz_rcp14_ps(all, x) skewed(_mm512_maskz_rcp14_ps(all, x), [&] { return 1 / x; })
#define _mm512_maskz_rsqrt14_ps(all, x) \
  skewed(_mm512_maskz_rsqrt14_ps(all, x), [&] { return 1 / _mm512_maskz_sqrt_ps(all, x); })

#include "headers.h"  // The test writes this: those of math/quick/, and of their ops.

using namespace jax_ops::JAX_OPS_ISA;

namespace {

struct Tally {
  long wrong = 0, in_doubt = 0;
  float example = 0;
};

template <class TheOp, class... Operands>
[[gnu::flatten]] void compare(Tally& tally, F32 x, Operands... others) {
  const Quick y = TheOp::quick(x, others...)(x, others...);
  tally.in_doubt += count_of(~y.sure);
  if (!any(y.sure)) return;
  const F32 right = TheOp::apply(select(y.sure, x, 0.5), others...);
  const Mask32 differs = y.sure & (to_bits(y.value) != to_bits(right));
  tally.wrong += count_of(differs);
  if (any(differs)) tally.example = x.reg[std::countr_zero(differs.set)];
}

template <class TheOp>
void check(F32 x, Tally& tally) {
  if constexpr (TheOp::kArity == 1) {
    compare<TheOp>(tally, x);
  } else {  // The second operand is scrambled, and within 2^+-16 of the first.
    compare<TheOp>(tally, x, from_bits(to_bits(x) + (to_bits(x) * 0x9e3779b9u >> 4) - (1u << 27)));
  }
}

template <class TheOp>
void report(uint64_t step) {
  Tally all, ordinary;
  U32 offsets;
  for (int lane = 0; lane < kLanes; ++lane) offsets.reg[lane] = lane * step;
  for (uint64_t bits = 0; bits < 1ull << 32; bits += kLanes * step) {
    check<TheOp>(from_bits(offsets + uint32_t(bits)), all);
  }

  // Normal numbers, of which those outside the op's domain are drawn again.
  constexpr int kOrdinary = 1 << 16;
  std::mt19937 random;
  std::normal_distribution<float> normal(0, 2);
  std::vector<float> inputs;
  while (inputs.size() < kOrdinary) {
    const F32 x = normal(random);
    if constexpr (TheOp::kArity == 1) {
      if (any(isnan(TheOp::apply(x)))) continue;
    }
    inputs.push_back(x.reg[0]);
  }
  for (int i = 0; i < kOrdinary; i += kLanes) check<TheOp>(load<F32>(&inputs[i]), ordinary);
  std::printf("%s %ld %a %g\n", TheOp::kName, all.wrong + ordinary.wrong, all.example,
              double(ordinary.in_doubt) / kOrdinary);
  std::fflush(stdout);
}

template <class TheOp>
void report_if_chosen(uint64_t step, const std::vector<std::string_view>& chosen) {
  if constexpr (requires(F32 x) { TheOp::quick(x); } || requires(F32 x) { TheOp::quick(x, x); }) {
    if (chosen.empty() || std::ranges::count(chosen, TheOp::kName)) report<TheOp>(step);
  }
}

}  // namespace

int main(int count, char** arguments) {
  skew = std::atof(arguments[2]);
  const std::vector<std::string_view> chosen(arguments + 3, arguments + count);
  [&]<int... kCode>(std::integer_sequence<int, kCode...>) {
    using Report = void (*)(uint64_t, const std::vector<std::string_view>&);
    for (Report each : {report_if_chosen<Op<kCode>>...}) each(std::atoi(arguments[1]), chosen);
  }(std::make_integer_sequence<int, jax_ops::kOpCodeLimit>());
}
