# Arm NN's API: four libraries over libulna, and the package behind find_package(Armnn).
include(CMakePackageConfigHelpers)

function(ulna_add_armnn_library target exported)
  add_library(${target} ${ARGN})
  add_library(Armnn::${exported} ALIAS ${target})
  ulna_use_interface(${target})
  ulna_limit_exports(${target} ArmnnExports.map)
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-semantic-interposition)
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${exported} VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH "$ORIGIN")
  install(TARGETS ${target} EXPORT ArmnnTargets)
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/compat/armnn/*.cpp)
list(FILTER sources EXCLUDE REGEX "/parsers/[A-Za-z]+Parser.cpp$")
ulna_add_armnn_library(armnn Armnn ${sources})
ulna_precompile(armnn <chrono> <set> <sstream> <unordered_set> <fmt/core.h>)
ulna_unite(armnn)
ulna_use_headers(armnn flatbuffers/flatbuffers.h)
target_link_libraries(armnn PUBLIC ulna PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

foreach(parser TfLiteParser OnnxParser)
  ulna_add_armnn_library(armnn${parser} armnn${parser} src/compat/armnn/parsers/${parser}.cpp)
  target_link_libraries(armnn${parser} PUBLIC armnn)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS src/compat/tflite/*.cpp)
ulna_add_armnn_library(armnnDelegate armnnDelegate ${sources})
ulna_use_headers(armnnDelegate flatbuffers/flatbuffers.h)
target_include_directories(armnnDelegate PRIVATE include/ulna_tflite)
ulna_unite(armnnDelegate)
target_link_libraries(armnnDelegate PUBLIC armnn)

# Programs link with -larmnn alone, but its value types are libulna's, and a linker does not look for symbols in the
# libraries that a library needs. So the file that it finds is a script that names both. Arm NN's libraries for its files
# and its utilities are part of the same library here, so they are the same script.
set_target_properties(armnn PROPERTIES OUTPUT_NAME ulna_armnn)
foreach(name armnn armnnDeserializer armnnSerializer armnnUtils)
  set(script ${PROJECT_BINARY_DIR}/lib${name}$<TARGET_LINKER_FILE_SUFFIX:armnn>)
  file(GENERATE OUTPUT ${script}
    CONTENT "INPUT($<TARGET_LINKER_FILE_NAME:armnn> $<TARGET_LINKER_FILE_NAME:ulna>)\n")
  install(FILES ${script} TYPE LIB)
  if(NOT TARGET ${name})
    add_library(${name} INTERFACE)
    add_library(Armnn::${name} ALIAS ${name})
    target_link_libraries(${name} INTERFACE armnn)
    install(TARGETS ${name} EXPORT ArmnnTargets)
  endif()
endforeach()

# The package has the version of the API, since that is what programs ask for.
file(STRINGS include/armnn/Version.hpp armnn_version REGEX "#define ARMNN_VERSION ")
string(REGEX MATCH "[0-9.]+" armnn_version "${armnn_version}")
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Armnn)
install(EXPORT ArmnnTargets NAMESPACE Armnn:: DESTINATION ${package})
write_basic_package_version_file(ArmnnConfigVersion.cmake VERSION ${armnn_version} COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ArmnnDelegateConfig.cmake DESTINATION ${package}Delegate)
install(FILES cmake/ArmnnConfig.cmake ${PROJECT_BINARY_DIR}/ArmnnConfigVersion.cmake DESTINATION ${package})
