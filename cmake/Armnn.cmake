# Arm NN's API, as a library of its own over libulna.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/armnn/*.cpp)
add_library(armnn ${sources})
add_library(Armnn::Armnn ALIAS armnn)
target_include_directories(armnn PRIVATE src)
ulna_use_headers(armnn fmt/core.h)
ulna_precompile(armnn <chrono> <set> <sstream> <unordered_set> <fmt/core.h>)
target_compile_options(armnn PRIVATE -ffp-contract=off -fno-semantic-interposition)
target_link_libraries(armnn PUBLIC ulna)
set_target_properties(armnn PROPERTIES
  EXPORT_NAME Armnn VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH "$ORIGIN")
install(TARGETS armnn EXPORT ArmnnTargets)
