# Everything is compiled with hidden visibility, so a shared library exports only what ULNA_API marks.
# In a static build nothing is hidden from the linker, and these functions have little to do.

# For each library that programs link with. The standard library's templates ignore hidden visibility, so a version
# script drops those too. A use of a symbol that no library exports fails here, and not when a program starts.
function(ulna_limit_exports target map)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL STATIC_LIBRARY)
    return()
  endif()
  set(script ${PROJECT_SOURCE_DIR}/cmake/${map})
  target_link_options(${target} PRIVATE LINKER:--version-script=${script} LINKER:-Bsymbolic-functions)
  target_link_options(${target} PRIVATE LINKER:--build-id) # It tells a cache of packed weights which code wrote it.
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
  if(NOT ULNA_SANITIZE) # A sanitizer's runtime is linked only into programs.
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

# For the Arm NN libraries and the Python extension, which use src/internal/Interface.hpp and the stateless helpers.
function(ulna_use_interface target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  ulna_use_headers(${target} fmt/core.h)
  if(BUILD_SHARED_LIBS)
    target_link_libraries(${target} PRIVATE ulna_stateless)
  endif()
endfunction()

# Links libulna's object files in place of the library, so the target has its own copy and nothing is compiled twice.
function(ulna_link_objects target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  if(NOT BUILD_SHARED_LIBS)
    target_link_libraries(${target} PRIVATE ulna)
    return()
  endif()
  get_target_property(objects ulna SOURCES)
  list(FILTER objects INCLUDE REGEX "^\\$<TARGET_OBJECTS:")
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:ulna> ${objects})
  target_link_libraries(${target} PRIVATE $<TARGET_PROPERTY:ulna,LINK_LIBRARIES>)
endfunction()

# For a test or a benchmark that uses libulna's hidden functions.
function(ulna_link_internals program)
  ulna_link_objects(${program})
  if(NOT BUILD_SHARED_LIBS)
    return()
  endif()
  # The program also takes the library's soname, and exports what the library does. The loader then binds a plug-in to
  # the program, and never loads libulna beside it, which would give the process two copies of all global state.
  set_target_properties(${program} PROPERTIES ENABLE_EXPORTS ON)
  target_link_options(${program} PRIVATE LINKER:-soname,$<TARGET_SONAME_FILE_NAME:ulna>)
endfunction()
