# CpuAcc's kernels are one source, compiled once for each instruction-set level into a namespace of that level.
# Levels.cpp chooses among them at run time, so the rest of the library is built for the plainest CPU.

# The arguments after the level are compiler options. With INTEGERS among them, the level also has integer kernels.
function(ulna_add_level target level)
  cmake_parse_arguments(PARSE_ARGV 2 ARG INTEGERS "" "")
  add_library(ulna_level_${level} OBJECT ${PROJECT_SOURCE_DIR}/src/backends/cpu/kernels/Level.cpp)
  if(ARG_INTEGERS)
    target_sources(ulna_level_${level} PRIVATE ${PROJECT_SOURCE_DIR}/src/backends/cpu/kernels/IntegerLevel.cpp)
  endif()
  target_include_directories(ulna_level_${level} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  ulna_use_headers(ulna_level_${level} hwy/highway.h)
  # Without the last, Highway takes a level only if the CPU also has AES, and otherwise silently uses a lower one.
  target_compile_definitions(ulna_level_${level} PRIVATE ULNA_LEVEL=${level} HWY_DISABLE_PCLMUL_AES)
  target_compile_options(ulna_level_${level} PRIVATE -ffp-contract=off ${ARG_UNPARSED_ARGUMENTS})
  # With its defaults, GCC keeps some of a register tile's sums on the stack.
  target_compile_options(ulna_level_${level} PRIVATE "$<$<CXX_COMPILER_ID:GNU>:-fira-region=one;-fno-schedule-insns>")
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:ulna_level_${level}>)
endfunction()

function(ulna_add_native_levels target)
  ulna_add_level(${target} portable INTEGERS -DHWY_COMPILE_ONLY_EMU128)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    ulna_add_level(${target} x86_64_v2 INTEGERS -DHWY_COMPILE_ONLY_STATIC -DULNA_LANES=4 -march=x86-64-v2)
    ulna_add_level(${target} avx2 INTEGERS -DHWY_COMPILE_ONLY_STATIC -DULNA_LANES=8 -march=x86-64-v3)
    ulna_add_level(${target} avx512 -DHWY_COMPILE_ONLY_STATIC -DULNA_LANES=16 -march=x86-64-v4)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    ulna_add_level(${target} neon INTEGERS -DHWY_COMPILE_ONLY_STATIC -DULNA_LANES=4 -march=armv8-a)
  endif()
endfunction()
