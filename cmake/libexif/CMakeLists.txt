# Builds the libexif release in the folder RELEASE, which has no CMake build of its own.
cmake_minimum_required(VERSION 3.25)
project(Exif LANGUAGES C)

# Its own build makes these two headers. The first only turns on translations and chooses among system functions.
file(CONFIGURE OUTPUT config.h CONTENT "#define GETTEXT_PACKAGE \"libexif\"\n")
file(CONFIGURE OUTPUT libexif/_stdint.h CONTENT "#include <stdint.h>\n")

file(GLOB_RECURSE sources ${RELEASE}/libexif/*.c)
add_library(exif STATIC ${sources})
target_include_directories(exif PRIVATE ${RELEASE} ${PROJECT_BINARY_DIR})

install(TARGETS exif)
install(DIRECTORY ${PROJECT_BINARY_DIR}/libexif ${RELEASE}/libexif TYPE INCLUDE FILES_MATCHING PATTERN *.h)
