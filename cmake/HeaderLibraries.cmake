# Every dependency is used through its headers alone, so a cross build takes the host's copies and links nothing.
include(FetchContent)

# `library` is the folder that its headers are included from, and `package` is Debian's. If it is not installed, it is
# taken from the folder `headers` of an archive. The archive's own build is never run.
function(ulna_declare_headers library package headers url sha256)
  set(ULNA_HEADER_LIBRARIES ${ULNA_HEADER_LIBRARIES} ${library} PARENT_SCOPE)
  set(ULNA_PACKAGE_${library} ${package} PARENT_SCOPE)
  set(ULNA_RELEASE_HEADERS_${library} ${headers} PARENT_SCOPE)
  FetchContent_Declare(ulna_${library} URL ${url} URL_HASH SHA256=${sha256} SOURCE_SUBDIR headers-only)
endfunction()

ulna_declare_headers(hwy libhwy-dev hwy
  https://github.com/google/highway/archive/refs/tags/1.4.0.tar.gz
  e72241ac9524bb653ae52ced768b508045d4438726a303f10181a38f764a453c)
ulna_declare_headers(flatbuffers libflatbuffers-dev include/flatbuffers
  https://github.com/google/flatbuffers/archive/v25.12.19.tar.gz
  f81c3162b1046fe8b84b9a0dbdd383e24fdbcf88583b9cb6028f90d04d90696a)
ulna_declare_headers(protozero libprotozero-dev include/protozero
  https://github.com/mapbox/protozero/archive/refs/tags/v1.7.1.tar.gz
  27e0017d5b3ba06d646a3ec6391d5ccc8500db821be480aefd2e4ddc3de5ff99)
ulna_declare_headers(fmt libfmt-dev include/fmt
  https://github.com/fmtlib/fmt/archive/12.2.0.tar.gz
  8b852bb5aa6e7d8564f9e81394055395dd1d1936d38dfd3a17792a02bebd7af0)
ulna_declare_headers(CLI libcli11-dev include/CLI
  https://github.com/CLIUtils/CLI11/archive/v2.7.2.tar.gz
  46eef3101da70852ec7af026e09d485ccee81813331c8c6052d39344443b83da)
ulna_declare_headers(nlohmann nlohmann-json3-dev include/nlohmann
  https://github.com/nlohmann/json/archive/v3.12.0.tar.gz
  4b92eb0c06d10683f7447ce9406cb97cd4b453be18d7279320f7b2f025c10187)
ulna_declare_headers(stb libstb-dev .
  https://github.com/nothings/stb/archive/5736b15f7ea0ffb08dd38af21067c314d6a3aae9.tar.gz
  d00921d49b06af62aa6bfb97c1b136bec661dd11dd4eecbcb0da1f6da7cedb4c)
# Only the tests use it, and they need installed packages anyway.
set(ULNA_PACKAGE_simde libsimde-dev)

# Gives a folder that holds a link to the release's headers, under the name that they are included by.
function(ulna_fetch_headers library result)
  string(TOLOWER ulna_${library} name)
  FetchContent_GetProperties(${name})
  if(NOT ${name}_POPULATED)
    message(NOTICE "Taking ${library} from a release, as it is not installed (on Debian: ${ULNA_PACKAGE_${library}})")
    FetchContent_MakeAvailable(${name})
  endif()
  set(folder ${PROJECT_BINARY_DIR}/fetched/${library})
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${${name}_SOURCE_DIR}/${ULNA_RELEASE_HEADERS_${library}} ${folder}/${library} SYMBOLIC)
  set(${result} ${folder} PARENT_SCOPE)
endfunction()

function(ulna_use_headers target)
  foreach(header IN LISTS ARGN)
    cmake_path(GET header PARENT_PATH library)
    find_path(ULNA_INCLUDE_${library} ${header} NO_CMAKE_FIND_ROOT_PATH)
    set(folder ${ULNA_INCLUDE_${library}})
    if(NOT folder AND ULNA_RELEASE_HEADERS_${library})
      ulna_fetch_headers(${library} folder)
    elseif(NOT folder)
      message(FATAL_ERROR "Cannot find ${header}. On Debian and Ubuntu it is in ${ULNA_PACKAGE_${library}}.")
    endif()
    target_include_directories(${target} SYSTEM PRIVATE ${folder})
  endforeach()
endfunction()
