# The GpuAcc plug-in. It sees only the public headers, and opens the OpenCL library when it is first asked for a device,
# so it builds wherever OpenCL's C headers are found.

find_path(ULNA_INCLUDE_CL CL/cl.h NO_CMAKE_FIND_ROOT_PATH)
if(NOT BUILD_SHARED_LIBS OR NOT ULNA_INCLUDE_CL)
  message(STATUS "GpuAcc is not built: it needs a shared libulna and CL/cl.h (opencl-c-headers)")
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/backends/opencl/*.cpp)
add_library(ulna_gpu MODULE ${sources})
target_include_directories(ulna_gpu PRIVATE src/backends/opencl)
target_compile_definitions(ulna_gpu PRIVATE CL_TARGET_OPENCL_VERSION=120 ULNA_VERSION="${PROJECT_VERSION}")
target_compile_options(ulna_gpu PRIVATE -ffp-contract=off)
ulna_use_headers(ulna_gpu fmt/core.h xxhash.h CL/cl.h)
ulna_precompile(ulna_gpu <fmt/core.h>)
# Each layer's source gives the parts of its kernel the same names.
list(FILTER sources INCLUDE REGEX "/opencl/layers/")
ulna_unite(ulna_gpu src/backends/opencl/Text.cpp ${sources})
target_link_libraries(ulna_gpu PRIVATE ulna ${CMAKE_DL_LIBS})
set_target_properties(ulna_gpu PROPERTIES
  PREFIX "" OUTPUT_NAME Ulna_GpuAcc_backend INSTALL_RPATH "$ORIGIN")
add_dependencies(ulna_plugins ulna_gpu)
install(TARGETS ulna_gpu LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})

if(ULNA_BUILD_BENCHMARKS)
  find_library(ULNA_CLBLAST clblast)
  find_package(OpenCL QUIET)
  if(ULNA_CLBLAST AND OpenCL_FOUND)
    add_executable(ulna_gpu_bench bench/GpuGemm.cpp)
    target_compile_definitions(ulna_gpu_bench PRIVATE CL_TARGET_OPENCL_VERSION=120)
    target_link_libraries(ulna_gpu_bench PRIVATE ulna ${ULNA_CLBLAST} OpenCL::OpenCL)
    add_dependencies(ulna_gpu_bench ulna_gpu)
  endif()
endif()
