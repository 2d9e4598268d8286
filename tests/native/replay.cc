// replay RECORDING [CALLERS]: each call must give its recorded result.
//
// The callers share one pool. All make each call at once, so they race for whatever it sets up.
#include <barrier>
#include <cstdlib>

#include "cpu/runtime/dispatch.h"
#include "runtime.h"

int main(int argc, char** argv) {
  using namespace jax_ops::testing;
  FILE* recording = open_recording(argv[1]);
  const int caller_count = argc > 2 ? std::atoi(argv[2]) : 1;
  Pool pool(5);
  std::optional<Record> record;
  int count = 0;
  std::barrier next(caller_count,
                    [&]() noexcept { count += bool(record = read_record(recording)); });
  std::vector<std::thread> callers;
  for (int i = 0; i < caller_count; ++i) {
    callers.emplace_back([&] {
      while (next.arrive_and_wait(), record) expect_same(run(*record, pool), *record);
    });
  }
  for (std::thread& caller : callers) caller.join();
  printf("%d calls match, with %s.\n", count, std::string(jax_ops::cpu::active_isa()).c_str());
}
