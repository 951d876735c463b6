cmake_minimum_required(VERSION 3.25)
project(Ulna VERSION 0.1.0 LANGUAGES CXX)

option(BUILD_SHARED_LIBS "Build libulna as a shared library, which plug-ins need" ON)
option(ULNA_BUILD_TESTS "Build the tests, which need GoogleTest" OFF)
option(ULNA_WERROR "Make warnings errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
# The kernels are unrolled by hand, so -O3 would only add code and build time.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wno-psabi $<$<BOOL:${ULNA_WERROR}>:-Werror>)

include(GNUInstallDirs)
include(cmake/HeaderLibraries.cmake)
include(cmake/KernelLevels.cmake)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/src/backends/cpu/kernels/")
add_library(ulna ${sources})
add_library(Ulna::Ulna ALIAS ulna)
target_include_directories(ulna
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE src)
target_compile_features(ulna PUBLIC cxx_std_17)
target_compile_definitions(ulna PRIVATE ULNA_VERSION="${PROJECT_VERSION}" $<$<BOOL:${BUILD_SHARED_LIBS}>:ULNA_SHARED>)
# Results must not depend on whether the compiler fuses a multiply and an add. Kernels ask for that by name.
target_compile_options(ulna PRIVATE -ffp-contract=off -fno-semantic-interposition)
ulna_use_headers(ulna fmt/core.h flatbuffers/flatbuffers.h)
target_link_libraries(ulna PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(ulna PROPERTIES EXPORT_NAME Ulna VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
if(BUILD_SHARED_LIBS)
  target_link_options(ulna PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/Exports.map LINKER:-Bsymbolic-functions)
endif()
ulna_add_native_levels(ulna)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(ulna_cli ${sources})
ulna_use_headers(ulna_cli fmt/core.h CLI/CLI.hpp nlohmann/json.hpp)
target_link_libraries(ulna_cli PRIVATE ulna)
file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(ulna_cli PROPERTIES OUTPUT_NAME ulna INSTALL_RPATH "$ORIGIN/${libraries}")
install(TARGETS ulna_cli)

include(cmake/Install.cmake)

if(ULNA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
