// Answers the calls on its standard input: the engine for `tap.py --engine`.
#include "cpu/runtime/dispatch.h"
#include "runtime.h"

int main() {
  using namespace jax_ops::testing;
  Pool pool(3);
  int count = 0;
  for (; const std::optional<Record> record = read_record(stdin); ++count) {
    Record answer = run(*record, pool);
    write_record(stdout, answer);
  }
  fprintf(stderr, "%d calls served, with %s.\n", count,
          std::string(jax_ops::cpu::active_isa()).c_str());
}
