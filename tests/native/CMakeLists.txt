# The CPU handlers without XLA or Python, for cross-compilers, sanitizers and fuzzers.
include_directories(SYSTEM ${JAX_OPS_XLA_INCLUDE})
find_package(Threads REQUIRED)

add_library(tap MODULE tap.cc)

add_library(runtime STATIC runtime.cc targets.cc)
target_link_libraries(runtime PUBLIC engine Threads::Threads)

foreach(program fuzz replay serve starve)
  add_executable(${program} ${program}.cc)
  target_link_libraries(${program} PRIVATE runtime)
endforeach()

add_executable(libfuzzer EXCLUDE_FROM_ALL fuzz.cc)
target_compile_definitions(libfuzzer PRIVATE JAX_OPS_LIBFUZZER)
target_link_libraries(libfuzzer PRIVATE runtime -fsanitize=fuzzer)
