# Builds under Clang's sanitizers. `address` adds UBSan and libFuzzer's coverage, so one build serves tests and fuzzers.

set(ULNA_SANITIZE "" CACHE STRING "Build under Clang's sanitizers: address or thread")
if(ULNA_SANITIZE STREQUAL address)
  # ASan finds most of what the three checks that are left out would, and they cost the most to compile.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr,object-size,function -fno-sanitize-recover=all)
  # Neither sanitizer sees an index past the end of a std::array within an object, or an empty std::optional.
  add_compile_definitions(_GLIBCXX_ASSERTIONS ULNA_ADDRESS_SANITIZER)
  # For the code whose branches guide the fuzzers. They spend their time there, so it alone is optimised.
  set(ULNA_FUZZED_OPTIONS -O1 -fsanitize-coverage=inline-8bit-counters,pc-table)
elseif(ULNA_SANITIZE STREQUAL thread)
  set(sanitizers -fsanitize=thread)
elseif(ULNA_SANITIZE)
  message(FATAL_ERROR "ULNA_SANITIZE is '${ULNA_SANITIZE}', but must be address or thread")
else()
  return()
endif()
add_compile_options(${sanitizers} -gline-tables-only -fno-omit-frame-pointer)
add_link_options(${sanitizers})
# Clang's hold their folder and their time, so ccache would serve nothing that uses one to another checkout.
set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
