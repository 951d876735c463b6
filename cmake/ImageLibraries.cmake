# The libraries that the tool decodes pictures with. They are linked statically, so that the tool runs where they are
# not installed. One that is missing is built from its release, which HeaderLibraries.cmake fetches.
include(ExternalProject)

# On both systems libjpeg-dev only depends on the real package, whose name differs.
if(EXISTS /usr/share/doc/libjpeg-turbo8-dev)
  set(package libjpeg-turbo8-dev) # Ubuntu
else()
  set(package libjpeg62-turbo-dev)
endif()
ulna_declare_release(jpeg ${package}
  https://github.com/libjpeg-turbo/libjpeg-turbo/archive/3.2.0.tar.gz
  980dd81f425082aa6d7c9e47fef27554ce7a9ffc8e2f6e863b97d263c5c50858)
ulna_declare_release(png libpng-dev
  https://downloads.sourceforge.net/project/libpng/libpng16/1.6.59/libpng-1.6.59.tar.gz
  86a3e4b501f7f50e392c4e456ea158893e9a595b1c63eb88c7bb9f6cf8772dad)
ulna_declare_release(zlib zlib1g-dev
  https://gnupg.org/ftp/gcrypt/zlib/zlib-1.3.2.tar.gz
  bb329a0a2cd0274d05519d61c667c062e06990d72e125ee2dfa8de64f0119d16)
ulna_declare_release(webp libwebp-dev
  https://storage.googleapis.com/downloads.webmproject.org/releases/webp/libwebp-1.6.0.tar.gz
  e4ab7009bf0629fd11982d4c2aa83964cf244cffba7347ecd39019a9e38c4564)
ulna_declare_release(exif libexif-dev
  https://github.com/libexif/libexif/releases/download/v0.6.26/libexif-0.6.26.tar.xz
  4a055ed6575e61ca46c3172be3c753cc16c9becd0f99ec71d58dd0e471476c0c)

# Makes the target ulna_LIBRARY, which gives the library's headers and archives. It also sets LIBRARY_includes and
# LIBRARY_archives.
#   HEADERS, ARCHIVES  what an installed copy must have; a shared library is taken only where there is no archive
#   OPTIONS            for the release's CMake build
#   PROJECT            a folder with a CMakeLists.txt, for a release that has none; it gets the variable RELEASE
#   DEPENDS            targets that the release's build needs
function(ulna_find_or_build library)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" PROJECT "HEADERS;ARCHIVES;OPTIONS;DEPENDS")
  set(includes "")
  set(archives "")
  set(installed TRUE)
  foreach(header IN LISTS _HEADERS)
    cmake_path(GET header STEM name)
    find_path(ULNA_INCLUDE_${library}_${name} ${header})
    list(APPEND includes ${ULNA_INCLUDE_${library}_${name}})
    if(NOT ULNA_INCLUDE_${library}_${name})
      set(installed FALSE)
    endif()
  endforeach()
  foreach(name IN LISTS _ARCHIVES)
    find_library(ULNA_LIBRARY_${name} NAMES lib${name}.a ${name})
    list(APPEND archives ${ULNA_LIBRARY_${name}})
    if(NOT ULNA_LIBRARY_${name})
      set(installed FALSE)
    endif()
  endforeach()

  add_library(ulna_${library} INTERFACE)
  if(NOT installed)
    ulna_fetch_release(${library} source)
    if(_PROJECT)
      list(APPEND _OPTIONS -DRELEASE=${source})
      set(source ${_PROJECT})
    endif()
    set(prefix ${PROJECT_BINARY_DIR}/fetched/${library})
    set(includes ${prefix}/include)
    list(TRANSFORM _ARCHIVES REPLACE ".+" "${prefix}/lib/lib\\0.a" OUTPUT_VARIABLE archives)
    ExternalProject_Add(ulna_${library}_release
      SOURCE_DIR ${source} PREFIX ${prefix} DEPENDS ${_DEPENDS} BUILD_BYPRODUCTS ${archives} EXCLUDE_FROM_ALL TRUE
      CMAKE_ARGS ${_OPTIONS} --no-warn-unused-cli -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF
        -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DCMAKE_INSTALL_PREFIX=${prefix} -DCMAKE_INSTALL_LIBDIR:PATH=lib
        -DCMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE} -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
      BUILD_COMMAND ${CMAKE_COMMAND} --build . --config Release
      INSTALL_COMMAND ${CMAKE_COMMAND} -E env --unset=DESTDIR ${CMAKE_COMMAND} --install . --config Release
      LOG_CONFIGURE TRUE LOG_BUILD TRUE LOG_INSTALL TRUE LOG_OUTPUT_ON_FAILURE TRUE)
    add_dependencies(ulna_${library} ulna_${library}_release)
  endif()
  target_include_directories(ulna_${library} SYSTEM INTERFACE ${includes})
  target_link_libraries(ulna_${library} INTERFACE ${archives} ${_DEPENDS})
  set(${library}_includes ${includes} PARENT_SCOPE)
  set(${library}_archives ${archives} PARENT_SCOPE)
endfunction()

ulna_find_or_build(jpeg HEADERS jpeglib.h jconfig.h ARCHIVES jpeg
  OPTIONS -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF -DWITH_TOOLS=OFF -DWITH_TESTS=OFF)
ulna_find_or_build(zlib HEADERS zlib.h ARCHIVES z OPTIONS -DZLIB_BUILD_SHARED=OFF -DZLIB_BUILD_TESTING=OFF)
ulna_find_or_build(png HEADERS png.h ARCHIVES png16 DEPENDS ulna_zlib
  OPTIONS -DPNG_SHARED=OFF -DPNG_TESTS=OFF -DPNG_TOOLS=OFF -DZLIB_INCLUDE_DIR=${zlib_includes}
    -DZLIB_LIBRARY=${zlib_archives})
set(webp_parts ANIM_UTILS CWEBP DWEBP EXTRAS GIF2WEBP IMG2WEBP LIBWEBPMUX VWEBP WEBPINFO WEBPMUX)
list(TRANSFORM webp_parts REPLACE ".+" "-DWEBP_BUILD_\\0=OFF")
ulna_find_or_build(webp HEADERS webp/demux.h ARCHIVES webpdemux webp OPTIONS ${webp_parts})
target_link_libraries(ulna_webp INTERFACE Threads::Threads)
ulna_find_or_build(exif HEADERS libexif/exif-data.h ARCHIVES exif PROJECT ${CMAKE_CURRENT_LIST_DIR}/libexif)
