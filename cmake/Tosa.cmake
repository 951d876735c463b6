# The TosaRef plug-in. It sees only the public headers, and looks for the reference model when it is used.

if(NOT BUILD_SHARED_LIBS)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS src/backends/tosa/*.cpp)
add_library(ulna_tosa MODULE ${sources})
# Its time goes into another process, so its own code is built for a quick build.
target_compile_options(ulna_tosa PRIVATE -ffp-contract=off -O1)
ulna_use_headers(ulna_tosa flatbuffers/flatbuffers.h)
ulna_precompile(ulna_tosa)
ulna_unite(ulna_tosa)
target_link_libraries(ulna_tosa PRIVATE ulna)
target_link_options(ulna_tosa PRIVATE LINKER:--no-undefined)
set_target_properties(ulna_tosa PROPERTIES
  PREFIX "" OUTPUT_NAME Ulna_TosaRef_backend INSTALL_RPATH "$ORIGIN")
add_dependencies(ulna_plugins ulna_tosa)
install(TARGETS ulna_tosa LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
