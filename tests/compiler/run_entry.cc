// Runs the function `entry` of compiled code, with no XLA or Python, and no kernels.
//
// Its arguments are the size of each array in bytes. It reads all the arrays from stdin, and writes
// them to stdout afterwards.
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "cpu/compiled/services.h"

using namespace jax_ops::cpu;

extern "C" {
void entry(Context* context, std::byte* const* arrays);

int jax_ops_run_nest(Context* context, Nest nest, const void* frame, int64_t tiles, int64_t parts,
                     int64_t bytes) {
  return run_nest(context, nest, frame, tiles, parts, bytes);
}
void jax_ops_clear_exact_sum(ExactSum* sum) { clear_exact_sum(sum); }
void jax_ops_add_exactly(ExactSum* sum, double term) { add_exactly(sum, term); }
double jax_ops_round_exact_sum(ExactSum* sum, int to_odd) { return round_exact_sum(sum, to_odd); }
void jax_ops_sum_columns_float(const float* terms, int64_t rows, int64_t lanes, float* sums) {
  sum_columns(terms, rows, lanes, sums);
}
void jax_ops_sum_columns_double(const double* terms, int64_t rows, int64_t lanes, double* sums) {
  sum_columns(terms, rows, lanes, sums);
}
}

int main(int argc, char** argv) {
  std::vector<std::vector<std::byte>> arrays;
  std::vector<std::byte*> addresses;
  for (int i = 1; i < argc; ++i) {
    auto& array = arrays.emplace_back(std::atoll(argv[i]));
    if (std::fread(array.data(), 1, array.size(), stdin) != array.size()) return 1;
    addresses.push_back(array.data());
  }
  const ThreadPool pool(1, nullptr);
  Context context{pool, nullptr};
  entry(&context, addresses.data());
  for (const auto& array : arrays) std::fwrite(array.data(), 1, array.size(), stdout);
  return context.failure ? 1 : 0;
}
