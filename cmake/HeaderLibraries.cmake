# Third-party libraries: an installed copy is used if there is one, and a pinned release is downloaded otherwise.
# Those here are used through their headers alone, so a cross build takes the host's copies. The tool also links to the
# ones in ImageLibraries.cmake.
include(FetchContent)

# `package` is Debian's name for the library. Fetching the archive only unpacks it.
macro(ulna_declare_release library package url sha256)
  list(APPEND ULNA_THIRD_PARTY ${library})
  set(ULNA_PACKAGE_${library} ${package})
  FetchContent_Declare(ulna_${library} URL ${url} URL_HASH SHA256=${sha256} SOURCE_SUBDIR unpack-only)
endmacro()

# `library` is the folder that its headers are included from, or the name of its one header without the extension.
# `headers` is the folder that holds them in the archive.
macro(ulna_declare_headers library package headers url sha256)
  ulna_declare_release(${library} ${package} ${url} ${sha256})
  set(ULNA_RELEASE_HEADERS_${library} ${headers})
endmacro()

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
ulna_declare_headers(xxhash libxxhash-dev .
  https://github.com/Cyan4973/xxHash/archive/v0.8.3.tar.gz
  aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80)
ulna_declare_headers(kissfft libkissfft-dev .
  https://github.com/mborgerding/kissfft/archive/refs/tags/131.1.0.tar.gz
  76c1aac87ddb7258f34b08a13f0eebf9e53afa299857568346aa5c82bcafaf1a)

# Gives the folder of the unpacked release.
function(ulna_fetch_release library result)
  string(TOLOWER ulna_${library} name)
  FetchContent_GetProperties(${name})
  if(NOT ${name}_POPULATED)
    message(NOTICE "Taking ${library} from a release, as it is not installed (on Debian: ${ULNA_PACKAGE_${library}})")
    FetchContent_MakeAvailable(${name})
  endif()
  set(${result} ${${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

function(ulna_use_headers target)
  foreach(header IN LISTS ARGN)
    string(REGEX MATCH "^[^/.]+" library ${header})
    string(REGEX MATCH "^[^/]+" entry ${header})
    find_path(ULNA_INCLUDE_${library} ${header} NO_CMAKE_FIND_ROOT_PATH)
    set(folder ${ULNA_INCLUDE_${library}})
    if(NOT folder AND ULNA_RELEASE_HEADERS_${library})
      # The include path gets a folder with one link, to the release's folder of headers or to its one header.
      ulna_fetch_release(${library} release)
      set(linked ${release}/${ULNA_RELEASE_HEADERS_${library}})
      if(entry STREQUAL header)
        string(APPEND linked /${header})
      endif()
      set(folder ${PROJECT_BINARY_DIR}/fetched/${library})
      file(MAKE_DIRECTORY ${folder})
      file(CREATE_LINK ${linked} ${folder}/${entry} SYMBOLIC)
    elseif(NOT folder)
      message(FATAL_ERROR "Cannot find ${header}. On Debian and Ubuntu it is in ${ULNA_PACKAGE_${library}}.")
    endif()
    target_include_directories(${target} SYSTEM PRIVATE ${folder})
  endforeach()
endfunction()

# The binaries hold code of these libraries, whose licences must go with it. The arguments are those of install(FILES).
function(ulna_install_licences)
  foreach(library IN LISTS ULNA_THIRD_PARTY)
    string(TOLOWER ulna_${library} name)
    FetchContent_GetProperties(${name} SOURCE_DIR release)
    if(release)
      file(GLOB files LIST_DIRECTORIES false
        ${release}/LICENSE* ${release}/LICENSES/* ${release}/COPYING* ${release}/README.ijg)
      foreach(file IN LISTS files)
        cmake_path(GET file FILENAME suffix)
        install(FILES ${file} RENAME copyright.${library}.${suffix} ${ARGN})
      endforeach()
    else()
      install(FILES /usr/share/doc/${ULNA_PACKAGE_${library}}/copyright OPTIONAL RENAME copyright.${library} ${ARGN})
    endif()
  endforeach()
endfunction()
