# Most of a small file's build goes to the standard library: parsing its headers, and then instantiating and optimising
# the same containers as in the next file. These two functions each do one of those once.

function(ulna_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <cmath> <cstring> <functional> <limits> <map> <memory> <mutex> <numeric> <optional> <span>
    <stdexcept> <string> <string_view> <unordered_map> <utility> <variant> <vector> ${ARGN})
  # ccache needs this to cache what uses a precompiled header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endfunction()

# Compiles the sources of each folder as one unit, so their private names must differ. The arguments are sources that
# stay apart: those that compile a header library, or whose names clash.
function(ulna_unite target)
  if(NOT ULNA_UNITY)
    return()
  endif()
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
  endforeach()
  set_property(SOURCE ${ARGN} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # A unit includes its sources by their full paths, which in __FILE__ would keep ccache from serving another checkout.
  target_compile_options(${target} PRIVATE -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # GCC takes an included source for a header, and warns of its private types. Its false alarms in std::optional and
    # std::vector depend on inlining, and so would come and go in one source as its neighbours change.
    target_compile_options(${target} PRIVATE -Wno-subobject-linkage -Wno-maybe-uninitialized -Wno-array-bounds)
  endif()
endfunction()
