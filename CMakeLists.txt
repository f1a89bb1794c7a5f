cmake_minimum_required(VERSION 3.24)
project(ordfast LANGUAGES CXX)

set(ORDFAST_NVCC "" CACHE FILEPATH "The CUDA compiler, or empty to build for the CPU alone")
set(ORDFAST_NO_CUDA_BECAUSE "CMake was given no ORDFAST_NVCC" CACHE STRING "What users are told if so")
set(ORDFAST_CUDA_ARCHS "" CACHE STRING "CUDA targets such as 90-real, or empty for all from sm_75")
option(ORDFAST_NATIVE "Build only the instruction sets that this processor has" OFF)
option(ORDFAST_PORTABLE "Build only the portable kernels, for a test that runs none" OFF)
option(ORDFAST_EMULATE_CUDA "Build the CUDA code for the tests' host emulator" OFF)
option(ORDFAST_SANITIZE "Build under AddressSanitizer and UBSan, with the C++ tests" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF) # It would mix the instruction sets' code.
find_package(Threads REQUIRED)
include_directories(csrc)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>")
if(ORDFAST_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g1)
  add_compile_definitions(ORDFAST_SANITIZE)
  add_link_options(-fsanitize=address,undefined)
endif()

add_library(core STATIC csrc/common/tree.cpp csrc/common/weights.cpp csrc/cpu/buffer.cpp
                        csrc/cpu/dispatch.cpp csrc/cpu/linear.cpp csrc/cpu/team.cpp
                        csrc/cpu/decoder/decoder.cpp csrc/cpu/decoder/pass.cpp)
foreach(part attention block convolution embedding encoder feed_forward pooling stem winograd)
  target_sources(core PRIVATE csrc/cpu/encoder/${part}.cpp)
endforeach()
target_sources(core PRIVATE csrc/images/png.cpp csrc/images/resize.cpp csrc/images/samples.cpp
                            csrc/images/survey.cpp)
target_link_libraries(core PUBLIC Threads::Threads)

if(ORDFAST_NATIVE)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -march=native -dM -E -x c++ /dev/null
                  OUTPUT_VARIABLE host_macros ERROR_QUIET)
endif()

# What follows `amx` is the compiler's flags. Each has a macro: -mavx2 defines __AVX2__.
function(add_instruction_set name bits vnni bf16 amx)
  foreach(flag ${ARGN})
    string(REGEX REPLACE "^-m(.*)" "__\\1__" macro ${flag})
    string(REPLACE "-" "_" macro ${macro})
    string(TOUPPER ${macro} macro)
    if(ORDFAST_PORTABLE OR (host_macros AND NOT host_macros MATCHES ${macro}))
      return()
    endif()
  endforeach()
  add_library(${name} OBJECT csrc/cpu/kernels/table.cpp)
  target_compile_definitions(${name} PRIVATE ORDFAST_ISA=${name} ORDFAST_BITS=${bits}
                                             ORDFAST_VNNI=${vnni} ORDFAST_BF16=${bf16} ORDFAST_AMX=${amx})
  target_compile_options(${name} PRIVATE -ffp-contract=fast -fno-math-errno)
  if(ORDFAST_SANITIZE AND (vnni OR bits EQUAL 512))
    # The tests' model of the intrinsics, in plain C++, stands in for those that a CPU may lack.
    target_include_directories(${name} PRIVATE csrc/tests/x86_model)
    target_compile_options(${name} PRIVATE -Wno-psabi)
  else()
    target_compile_options(${name} PRIVATE ${ARGN})
  endif()
  target_sources(core PRIVATE $<TARGET_OBJECTS:${name}>)
  string(TOUPPER ${name} capitals)
  set_property(SOURCE csrc/cpu/dispatch.cpp APPEND PROPERTY COMPILE_DEFINITIONS ORDFAST_${capitals})
endfunction()

add_instruction_set(portable 128 0 0 0)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx512 -mavx2 -mfma -mavx512f -mavx512bw -mavx512vl)
  add_instruction_set(avx2 256 0 0 0 -mavx2 -mfma)
  add_instruction_set(avx512 512 0 0 0 ${avx512})
  add_instruction_set(avx512_vnni 512 1 0 0 ${avx512} -mavx512vnni)
  add_instruction_set(avx512_bf16 512 1 1 0 ${avx512} -mavx512vnni -mavx512bf16)
  include(CheckCXXSourceCompiles)
  check_cxx_source_compiles("int main() { return __builtin_cpu_supports(\"avxvnni\"); }" AVX2_VNNI)
  if(AVX2_VNNI)
    add_instruction_set(avx2_vnni 256 1 0 0 -mavx2 -mfma -mavxvnni)
  endif()
  check_cxx_source_compiles("int main() { return __builtin_cpu_supports(\"amx-bf16\"); }" AMX)
  if(AMX AND CMAKE_SYSTEM_NAME STREQUAL Linux)
    add_instruction_set(amx 512 1 1 1 ${avx512} -mavx512vnni -mavx512bf16 -mamx-tile -mamx-int8 -mamx-bf16)
  endif()
endif()

if(ORDFAST_SANITIZE)
  add_executable(native_tests csrc/tests/native_tests.cpp)
  target_link_libraries(native_tests PRIVATE core)
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_native csrc/bindings/module.cpp csrc/bindings/encoder.cpp
                            csrc/bindings/images.cpp)
# The bindings do no arithmetic, and pybind11's templates are much of the compile time. So they are
# hardly optimised, and the CPU's are compiled as one file.
target_compile_options(_native PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-O1>")
set_target_properties(_native PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(csrc/bindings/module.cpp csrc/bindings/encoder.cpp
                            csrc/bindings/images.cpp PROPERTIES UNITY_GROUP bindings)
target_link_libraries(_native PRIVATE core)
set(cuda_host_sources csrc/cuda/decoder.cpp csrc/cuda/packing.cpp csrc/cuda/runtime.cpp
                      csrc/cuda/tiling.cpp)
set_source_files_properties(${cuda_host_sources} PROPERTIES COMPILE_OPTIONS -O3)
list(APPEND cuda_host_sources csrc/bindings/cuda.cpp)

if(ORDFAST_EMULATE_CUDA)
  # A GPU faults on a load that isn't aligned to its size, so the emulator does too.
  set_source_files_properties(csrc/cuda/decode_kernel.cu PROPERTIES LANGUAGE CXX
                              COMPILE_OPTIONS "-O2;-fsanitize=alignment;-fsanitize-undefined-trap-on-error")
  target_sources(_native PRIVATE ${cuda_host_sources} csrc/cuda/decode_kernel.cu
                                 csrc/tests/emulator/grid.cpp csrc/tests/emulator/runtime.cpp)
  target_include_directories(_native BEFORE PRIVATE csrc/tests/emulator)
  target_compile_definitions(_native PRIVATE ORDFAST_CUDA_TARGETS="emulated")
  # Fortified longjmp refuses to move between the fibers' stacks.
  target_compile_options(_native PRIVATE -march=native -U_FORTIFY_SOURCE -Wno-unknown-pragmas)
elseif(ORDFAST_NVCC)
  set(CMAKE_CUDA_COMPILER ${ORDFAST_NVCC})
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  set(CMAKE_CUDA_ARCHITECTURES 75)
  # nvcc's wheel keeps the runtime in lib, and nvcc looks in lib64.
  cmake_path(SET libraries NORMALIZE "${ORDFAST_NVCC}/../../lib")
  if(EXISTS "${libraries}/libcudart_static.a")
    set(CMAKE_CUDA_FLAGS_INIT "-L\"${libraries}\"")
    target_link_directories(_native PRIVATE "${libraries}")
  endif()
  enable_language(CUDA)
  if(NOT ORDFAST_CUDA_ARCHS)
    # Each major version needs code of its own. The PTX is for later cards.
    set(ORDFAST_CUDA_ARCHS 75-real 80-real 86-real 89-real 90)
    if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
      list(APPEND ORDFAST_CUDA_ARCHS 87-real) # Jetson Orin runs no other card's code.
    endif()
    if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
      list(APPEND ORDFAST_CUDA_ARCHS 100-real 120-real)
    endif()
  endif()
  list(JOIN ORDFAST_CUDA_ARCHS " " targets)
  target_sources(_native PRIVATE ${cuda_host_sources} csrc/cuda/decode_kernel.cu)
  set_target_properties(_native PROPERTIES CUDA_ARCHITECTURES "${ORDFAST_CUDA_ARCHS}")
  target_compile_options(_native PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--threads=0;--resource-usage>")
  target_compile_definitions(_native PRIVATE ORDFAST_CUDA_TARGETS="${targets}")
  target_include_directories(_native SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
else()
  target_compile_definitions(_native PRIVATE
                             "ORDFAST_NO_CUDA_BECAUSE=R\"reason(${ORDFAST_NO_CUDA_BECAUSE})reason\"")
endif()
