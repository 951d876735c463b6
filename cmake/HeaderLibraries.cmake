# Every dependency is used through its headers alone, so a cross build takes the host's copies and links nothing.

set(ULNA_PACKAGE_fmt libfmt-dev)
set(ULNA_PACKAGE_flatbuffers libflatbuffers-dev)
set(ULNA_PACKAGE_protozero libprotozero-dev)
set(ULNA_PACKAGE_hwy libhwy-dev)
set(ULNA_PACKAGE_simde libsimde-dev)
set(ULNA_PACKAGE_CLI libcli11-dev)
set(ULNA_PACKAGE_nlohmann nlohmann-json3-dev)
set(ULNA_PACKAGE_stb libstb-dev)

function(ulna_use_headers target)
  foreach(header IN LISTS ARGN)
    cmake_path(GET header PARENT_PATH library)
    find_path(ULNA_INCLUDE_${library} ${header} NO_CMAKE_FIND_ROOT_PATH)
    if(NOT ULNA_INCLUDE_${library})
      message(FATAL_ERROR "Cannot find ${header}. On Debian and Ubuntu it is in ${ULNA_PACKAGE_${library}}, "
                          "which `make setup` installs.")
    endif()
    target_include_directories(${target} SYSTEM PRIVATE ${ULNA_INCLUDE_${library}})
  endforeach()
endfunction()
