cmake_minimum_required(VERSION 3.24)
project(jax_ops LANGUAGES CXX)

option(JAX_OPS_WERROR "Treat warnings as errors" OFF)
option(JAX_OPS_NATIVE_TESTS "Build tests/native in place of the extension" OFF)
option(JAX_OPS_EMULATE_AVX512 "For tests: run the AVX-512 lanes on AVX2" OFF)

# On macOS the target may differ from the host. A build for two architectures gets the baseline.
set(architecture "${CMAKE_SYSTEM_PROCESSOR}")
if(CMAKE_OSX_ARCHITECTURES)
  set(architecture "${CMAKE_OSX_ARCHITECTURES}")
endif()
if(architecture MATCHES "^(x86_64|AMD64|amd64)$")
  set(all_isas baseline avx2 avx512)
elseif(architecture MATCHES "^(aarch64|arm64)$")
  set(all_isas baseline neon)
else()
  set(all_isas baseline)
endif()
set(JAX_OPS_ISAS "${all_isas}" CACHE STRING "Instruction sets to build, from baseline to the widest")
set(neon_flags -DJAX_OPS_USE_NEON)
set(avx2_flags -DJAX_OPS_USE_AVX2 -mavx2 -mfma -mf16c)
set(avx512_flags -DJAX_OPS_USE_AVX512 -mfma -mf16c -mavx512f -mavx512dq -mavx512bw -mavx512vl)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # A register that is copied through memory in pieces stalls the load that follows.
  list(APPEND avx2_flags -mmove-max=256 -mstore-max=256)
  list(APPEND avx512_flags -mmove-max=512 -mstore-max=512)
endif()
if(JAX_OPS_EMULATE_AVX512)
  set(JAX_OPS_ISAS baseline avx512)
  set(avx512_flags -DJAX_OPS_USE_AVX512 -mavx2 -mfma -mf16c -Wno-psabi
    -I${PROJECT_SOURCE_DIR}/tests/avx512_emulation)
  set_source_files_properties(xla_ffi/cpu/runtime/dispatch.cc PROPERTIES
    COMPILE_OPTIONS "-D__builtin_cpu_supports(feature)=true")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF) # It could carry wide instructions into baseline code.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

set(sources ${PROJECT_SOURCE_DIR}/xla_ffi)
set(generated ${PROJECT_BINARY_DIR}/generated)
include_directories(${sources} ${generated})
add_compile_options(
  -Wall -Wextra $<$<BOOL:${JAX_OPS_WERROR}>:-Werror>
  # The same bits everywhere. GCC's vectoriser contracts complex products whatever the first flag says.
  -ffp-contract=off -fno-tree-vectorize -fno-math-errno
  -fmacro-prefix-map=${sources}/=
  # GCC otherwise keeps a struct of several vectors in memory, and copies it there in halves.
  $<$<CXX_COMPILER_ID:GNU>:--param=sra-max-scalarization-size-Ospeed=4096>
  # Clang's `flatten` reaches one level only.
  "$<$<CXX_COMPILER_ID:Clang,AppleClang>:SHELL:-mllvm -inline-threshold=20000>")

# Most folders of math/ are a family of ops, so a new header needs no mention anywhere.
function(write_includes name)
  list(TRANSFORM ARGN REPLACE "(.+)" "#include \"\\1\"\n")
  list(JOIN ARGN "" text)
  file(CONFIGURE OUTPUT ${generated}/families/${name}.h CONTENT "${text}")
endfunction()

file(GLOB op_headers RELATIVE ${sources} CONFIGURE_DEPENDS ${sources}/math/*/*.h)
list(FILTER op_headers EXCLUDE REGEX "^math/(common|constants|estimates|quick|rows)/")
write_includes(all ${op_headers})
file(GLOB quick_headers RELATIVE ${sources} CONFIGURE_DEPENDS ${sources}/math/quick/*.h)
write_includes(quick ${quick_headers})
list(TRANSFORM op_headers REPLACE "^math/([^/]+)/.*" "\\1" OUTPUT_VARIABLE families)
list(REMOVE_DUPLICATES families)
foreach(family IN LISTS families)
  set(headers ${op_headers})
  list(FILTER headers INCLUDE REGEX "^math/${family}/")
  write_includes(${family} ${headers})
endforeach()

# Each source named *.simd.cc is compiled for each instruction set too.
file(GLOB_RECURSE simd_sources CONFIGURE_DEPENDS ${sources}/cpu/*.simd.cc)
set(family_source ${sources}/cpu/elementwise/kernels.cc)

# The baseline comes first, so the linker keeps its copy of any inline function that is shared.
file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS ${sources}/calls/*.cc ${sources}/cpu/*.cc)
list(REMOVE_ITEM engine_sources ${simd_sources} ${family_source})
add_library(engine STATIC ${engine_sources})
foreach(isa IN LISTS JAX_OPS_ISAS)
  foreach(family IN LISTS families)
    add_library(${isa}_${family} OBJECT ${family_source})
    target_compile_options(${isa}_${family} PRIVATE ${${isa}_flags})
    target_compile_definitions(${isa}_${family} PRIVATE
      JAX_OPS_FAMILY=${family} JAX_OPS_FAMILY_HEADER="families/${family}.h")
    target_sources(engine PRIVATE $<TARGET_OBJECTS:${isa}_${family}>)
    string(APPEND kernel_sets "JAX_OPS_KERNEL_SET(${isa}, ${family})\n")
  endforeach()
  foreach(source IN LISTS simd_sources)
    cmake_path(GET source STEM name)
    add_library(${isa}_${name} OBJECT ${source})
    target_compile_options(${isa}_${name} PRIVATE ${${isa}_flags})
    target_sources(engine PRIVATE $<TARGET_OBJECTS:${isa}_${name}>)
  endforeach()
  string(APPEND each_isa " X(${isa}, __VA_ARGS__)")
endforeach()
file(CONFIGURE OUTPUT ${generated}/isas.h CONTENT "#define JAX_OPS_EACH_ISA(X, ...)${each_isa}\n")
file(CONFIGURE OUTPUT ${generated}/families/kernel_sets.inc CONTENT "${kernel_sets}")

if(JAX_OPS_NATIVE_TESTS)
  add_subdirectory(tests/native)
  return()
endif()

# The CUDA backend needs no toolkit to build: it carries its kernels as source, for NVRTC.
file(GLOB device_headers RELATIVE ${sources} CONFIGURE_DEPENDS
  ${sources}/core/*.h ${sources}/lanes/*.h ${sources}/math/*/*.h ${sources}/cuda/device/*.h
  ${sources}/cuda/device/*/*.h)
list(FILTER device_headers EXCLUDE REGEX "quick|avx")
list(TRANSFORM device_headers PREPEND ${sources}/ OUTPUT_VARIABLE device_header_files)
add_custom_command(OUTPUT ${generated}/device_headers.cc
  COMMAND ${CMAKE_COMMAND} "-DHEADERS=${device_headers}" -DOUTPUT=${generated}/device_headers.cc
    -P cuda/runtime/embed_headers.cmake
  DEPENDS ${device_header_files} ${sources}/cuda/runtime/embed_headers.cmake
  WORKING_DIRECTORY ${sources} VERBATIM)
file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS ${sources}/cuda/*.cc)
add_library(cuda_backend STATIC ${generated}/device_headers.cc ${cuda_sources})
find_package(Threads REQUIRED)
target_link_libraries(cuda_backend PUBLIC engine Threads::Threads ${CMAKE_DL_LIBS})

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
    "import importlib.util as u; print(u.find_spec('jaxlib').submodule_search_locations[0])"
  OUTPUT_VARIABLE jaxlib OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(JAX_OPS_XLA_INCLUDE ${jaxlib}/include CACHE PATH "XLA's FFI headers")

pybind11_add_module(_native xla_ffi/ffi/module.cc)
target_include_directories(_native SYSTEM PRIVATE ${JAX_OPS_XLA_INCLUDE})
target_link_libraries(_native PRIVATE cuda_backend engine)
install(TARGETS _native LIBRARY DESTINATION jax_ops)
