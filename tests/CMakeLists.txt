if(CMAKE_CROSSCOMPILING)
  # Debian's googletest package holds the sources.
  set(ULNA_GOOGLETEST_SOURCE /usr/src/googletest CACHE PATH "GoogleTest's sources, for a cross build")
  set(INSTALL_GTEST OFF)
  set(BUILD_GMOCK OFF CACHE BOOL "")
  add_subdirectory(${ULNA_GOOGLETEST_SOURCE} googletest EXCLUDE_FROM_ALL SYSTEM)
else()
  find_package(GTest REQUIRED)
endif()

# Tests spend their time in the library, and compile much faster unoptimised.
add_compile_options(-O0)

function(ulna_add_test_program name)
  add_executable(${name} ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/support/PinCaches.cpp)
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  ulna_use_headers(${name} fmt/core.h)
  ulna_precompile(${name} <fmt/core.h> <gtest/gtest.h> <random>)
  ulna_unite(${name})
  target_link_libraries(${name} PRIVATE GTest::gtest GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

# These tests hold the library's code themselves, so no plug-in lies beside it. They are told where to look.
function(ulna_add_tests name)
  ulna_add_test_program(${name} ${ARGN})
  ulna_link_internals(${name})
  if(ULNA_SANITIZE STREQUAL thread)
    # TSan's operator new then wins over the tests', whose atomic counters would order the threads and so hide races.
    target_link_options(${name} PRIVATE LINKER:--allow-multiple-definition)
  endif()
endfunction()

set_source_files_properties(support/Plugins.cpp PROPERTIES COMPILE_DEFINITIONS ULNA_PLUGIN_FOLDER="${PROJECT_BINARY_DIR}")

# The kernel tests stand apart, since they also run under emulation.
file(GLOB_RECURSE kernel_tests CONFIGURE_DEPENDS kernels/*.cpp)
ulna_add_tests(ulna_kernel_tests ${kernel_tests}
  support/Allocations.cpp support/CallerBuffer.cpp support/Models.cpp support/Plugins.cpp)
if(NOT ULNA_SANITIZE)
  set(optimised -Og) # With a sanitizer's checks in them, these levels would take minutes to optimise.
endif()
ulna_add_level(ulna_kernel_tests wide
  -I${CMAKE_CURRENT_SOURCE_DIR} -DULNA_VECTOR_HEADER="kernels/WideVector.hpp" ${optimised})
ulna_add_kernels(ulna_kernel_tests ulna_emulated_float16 emulated_fp16 SOURCES f16/Level.cpp
  OPTIONS -I${CMAKE_CURRENT_SOURCE_DIR} -DULNA_VECTOR_HEADER="kernels/EmulatedFloat16.hpp" ${optimised})
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  ulna_add_kernels(ulna_kernel_tests ulna_emulated_microkernels emulated SOURCES isa/AmxInt8.cpp
    OPTIONS -I${CMAKE_CURRENT_SOURCE_DIR} -DULNA_AMX_HEADER="kernels/EmulatedAmx.hpp" ${optimised})
  set(emulation -I${CMAKE_CURRENT_SOURCE_DIR} -DULNA_DOT_PRODUCT_HEADER="kernels/EmulatedDotProduct.hpp" ${optimised})
  ulna_add_dot_kernels(ulna_kernel_tests emulated_avxvnni 8 -march=x86-64-v3 ${emulation})
  ulna_add_dot_kernels(ulna_kernel_tests emulated_avx512vnni 16 -march=x86-64-v4 ${emulation})
endif()

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS
  support/*.cpp tensor/*.cpp graph/*.cpp compiler/*.cpp backends/*.cpp runtime/*.cpp)
ulna_add_tests(ulna_tests ${unit_tests})
set_source_files_properties(runtime/BorrowedBytesTest.cpp runtime/FrameConverterTest.cpp runtime/SafetyTest.cpp
  PROPERTIES COMPILE_DEFINITIONS ULNA_DEMO_MODEL="${PROJECT_SOURCE_DIR}/examples/demo/fashion.tflite")

file(GLOB armnn_tests CONFIGURE_DEPENDS armnn/*.cpp)
ulna_add_test_program(ulna_armnn_tests ${armnn_tests} support/Allocations.cpp)
target_link_libraries(ulna_armnn_tests PRIVATE armnn armnnTfLiteParser)
target_compile_definitions(ulna_armnn_tests PRIVATE ULNA_DEMO_MODEL="${PROJECT_SOURCE_DIR}/examples/demo/fashion.tflite")

# The Python tests of state need several calls on one engine, which the tool does not make.
add_executable(ulna_calls programs/Calls.cpp)
target_link_libraries(ulna_calls PRIVATE ulna)

add_executable(ulna_lengths programs/Lengths.cpp)
target_link_libraries(ulna_lengths PRIVATE ulna)

add_executable(ulna_operators programs/Operators.cpp)
ulna_link_internals(ulna_operators)

add_executable(ulna_armnn_layers programs/ArmnnLayers.cpp)
target_link_libraries(ulna_armnn_layers PRIVATE armnn)
target_compile_definitions(ulna_armnn_layers PRIVATE ULNA_MIRROR_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/mirror")

add_executable(ulna_armnn_convert clients/convert.cpp)
target_link_libraries(ulna_armnn_convert PRIVATE armnnTfLiteParser armnnOnnxParser)

if(BUILD_SHARED_LIBS)
  add_library(ulna_mirror MODULE clients/mirror_backend.cpp)
  target_link_libraries(ulna_mirror PRIVATE armnn)
  set_target_properties(ulna_mirror PROPERTIES PREFIX "" OUTPUT_NAME Test_Mirror_backend LIBRARY_OUTPUT_DIRECTORY mirror
    CXX_VISIBILITY_PRESET default)
  add_dependencies(ulna_armnn_layers ulna_mirror)
endif()

if(ULNA_SANITIZE STREQUAL address)
  add_subdirectory(fuzz)
elseif(ULNA_SANITIZE STREQUAL thread)
  file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
  ulna_add_tests(ulna_thread_tests ${support} backends/ThreadPoolTest.cpp runtime/EngineTest.cpp runtime/SafetyTest.cpp
    runtime/OutputPoolTest.cpp)
endif()
