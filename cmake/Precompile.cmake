# Parsing the standard library takes longer than compiling most of Ulna's files, so each large target does it once.
# clang-tidy reads the sources without this, and so still finds a missing include.

function(ulna_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <cmath> <cstring> <functional> <limits> <map> <memory> <mutex> <numeric> <optional> <span>
    <stdexcept> <string> <string_view> <unordered_map> <utility> <variant> <vector> ${ARGN})
  # ccache needs this to cache what uses a precompiled header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endfunction()
