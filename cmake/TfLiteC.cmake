# TensorFlow Lite's C API. Packages copy libtensorflowlite_c.so into folders of their own and load it by its path, so it
# is always shared, has no version in its name, and holds its own copy of libulna's code.

file(GLOB sources CONFIGURE_DEPENDS src/compat/tflite/c_api/*.cpp)
add_library(tensorflowlite_c SHARED ${sources})
add_library(Ulna::TfLiteC ALIAS tensorflowlite_c)
ulna_unite(tensorflowlite_c)
ulna_link_objects(tensorflowlite_c)
ulna_use_headers(tensorflowlite_c fmt/core.h)
ulna_limit_exports(tensorflowlite_c TfLiteExports.map)
# The headers have an include folder of their own. Beside Ulna's, they would hide TensorFlow's from a program that uses
# the delegate.
target_include_directories(tensorflowlite_c PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/ulna_tflite>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/ulna_tflite>)
set_target_properties(tensorflowlite_c PROPERTIES EXPORT_NAME TfLiteC)
install(TARGETS tensorflowlite_c EXPORT UlnaTargets)

# go-tflite's package for XNNPACK links with two more libraries. Each is a linker script here, in a folder of its own so
# that it hides no real one.
foreach(name tensorflowlite-delegate_xnnpack XNNPACK)
  set(script ${PROJECT_BINARY_DIR}/ulna_tflite/lib${name}.so)
  file(GENERATE OUTPUT ${script} CONTENT "INPUT(-ltensorflowlite_c)\n")
  install(FILES ${script} DESTINATION ${CMAKE_INSTALL_LIBDIR}/ulna_tflite)
endforeach()
