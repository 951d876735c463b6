# CpuAcc's kernels are one source, compiled once for each instruction-set level into a namespace of that level.
# Levels.cpp chooses among them at run time, so the rest of the library is built for the plainest CPU.

function(ulna_add_kernels target name level)
  cmake_parse_arguments(PARSE_ARGV 3 ARG "" "" "SOURCES;OPTIONS")
  list(TRANSFORM ARG_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/src/backends/cpu/kernels/)
  add_library(${name} OBJECT ${ARG_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${name} PRIVATE ULNA_LEVEL=${level})
  # A short loop that straddles two cache lines takes twice as long, so its speed would depend on where it is linked.
  target_compile_options(${name} PRIVATE -ffp-contract=off -falign-loops=32 ${ARG_OPTIONS})
  # With its defaults, GCC keeps some of a tile's accumulators on the stack.
  target_compile_options(${name} PRIVATE "$<$<CXX_COMPILER_ID:GNU>:-fira-region=one;-fno-schedule-insns>")
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

# The arguments after the level are compiler options. With INTEGERS among them, the level also has integer kernels.
function(ulna_add_level target level)
  cmake_parse_arguments(PARSE_ARGV 2 ARG INTEGERS "" "")
  set(sources f32/Level.cpp)
  if(ARG_INTEGERS)
    list(APPEND sources int/Level.cpp int/BlockGemm.cpp)
  endif()
  ulna_add_vector_kernels(${target} ${level} "${sources}" ${ARG_UNPARSED_ARGUMENTS})
endfunction()

function(ulna_add_vector_kernels target level sources)
  ulna_add_kernels(${target} ulna_level_${level} ${level} SOURCES ${sources} OPTIONS ${ARGN})
  ulna_use_headers(ulna_level_${level} hwy/highway.h)
  # Without it, Highway takes a level only if the CPU also has AES, and otherwise silently uses a lower one.
  target_compile_definitions(ulna_level_${level} PRIVATE HWY_DISABLE_PCLMUL_AES)
  # Unoptimised or sanitized, its assertions would call its library, which is not linked.
  target_compile_definitions(ulna_level_${level} PRIVATE HWY_IS_DEBUG_BUILD=0)
endfunction()

# Each source in kernels/isa is one microkernel, named as the file is. Its opening comment has a line such as
# "// Build for x86_64 with: -mamx-int8". Levels.cpp pairs it with the kernels of a lower level.
function(ulna_add_microkernels target processor)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/backends/cpu/kernels/isa/*.cpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
  foreach(source IN LISTS sources)
    file(STRINGS ${source} line REGEX "^// Build for ${processor} with:")
    if(line MATCHES "with:(.*)")
      cmake_path(GET source STEM name)
      separate_arguments(options UNIX_COMMAND "${CMAKE_MATCH_1}")
      ulna_add_kernels(${target} ulna_microkernel_${name} isa SOURCES isa/${name}.cpp OPTIONS ${options})
      list(APPEND names ${name})
    endif()
  endforeach()
  list(JOIN names , names)
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/backends/cpu/dispatch/Levels.cpp
    PROPERTY COMPILE_DEFINITIONS ULNA_MICROKERNELS=${names})
endfunction()

# The kernels that use a dot product of bytes: depthwise, GEMM in blocks, and on x86 the int8 microkernel.
function(ulna_add_dot_kernels target level lanes)
  set(sources int/DotDepthwise.cpp int/BlockGemm.cpp)
  if(lanes GREATER 4)
    list(APPEND sources int/DotGemm.cpp)
  endif()
  ulna_add_vector_kernels(${target} ${level} "${sources}"
    -DHWY_COMPILE_ONLY_STATIC -DULNA_LANES=${lanes} -DULNA_HAS_DOT_PRODUCT ${ARGN})
endfunction()

function(ulna_add_native_levels target)
  ulna_add_level(${target} portable INTEGERS -DHWY_COMPILE_ONLY_EMU128)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    ulna_add_level(${target} x86_64_v2 INTEGERS -DHWY_COMPILE_ONLY_STATIC -DULNA_LANES=4 -march=x86-64-v2)
    ulna_add_level(${target} avx2 INTEGERS -DHWY_COMPILE_ONLY_STATIC -DULNA_LANES=8 -march=x86-64-v3)
    ulna_add_level(${target} avx512 INTEGERS -DHWY_COMPILE_ONLY_STATIC -DULNA_LANES=16 -march=x86-64-v4
      -DULNA_NARROWER_LEVEL=avx2)
    ulna_add_microkernels(${target} x86_64)
    ulna_add_dot_kernels(${target} avx_vnni 8 -march=x86-64-v3 -mavxvnni)
    ulna_add_dot_kernels(${target} avx512_vnni 16 -march=x86-64-v4 -mavx512vnni)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    ulna_add_level(${target} neon INTEGERS -DHWY_COMPILE_ONLY_STATIC -DULNA_LANES=4 -march=armv8-a)
    ulna_add_microkernels(${target} aarch64)
    ulna_add_kernels(${target} ulna_level_neon_fp16 neon_fp16 SOURCES f16/Level.cpp
      OPTIONS -DULNA_LANES=8 -march=armv8.2-a+fp16)
    ulna_add_dot_kernels(${target} neon_dot 4 -march=armv8.2-a+dotprod)
    ulna_add_vector_kernels(${target} neon_i8mm int/BlockGemm.cpp
      -DHWY_COMPILE_ONLY_STATIC -DULNA_LANES=4 -march=armv8.2-a+i8mm)
  endif()
endfunction()
