# `cmake --install`: the library, its headers, and the package behind find_package(Ulna).
include(CMakePackageConfigHelpers)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Ulna)
install(TARGETS ulna EXPORT UlnaTargets)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT UlnaTargets NAMESPACE Ulna:: DESTINATION ${package})
write_basic_package_version_file(UlnaConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/UlnaConfig.cmake ${PROJECT_BINARY_DIR}/UlnaConfigVersion.cmake DESTINATION ${package})
