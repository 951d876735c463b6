# `cmake --install`: the library, its headers, the package behind find_package(Ulna), and the files for pkg-config.
include(CMakePackageConfigHelpers)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Ulna)
install(TARGETS ulna EXPORT UlnaTargets)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT UlnaTargets NAMESPACE Ulna:: DESTINATION ${package})
write_basic_package_version_file(UlnaConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/UlnaConfig.cmake ${PROJECT_BINARY_DIR}/UlnaConfigVersion.cmake DESTINATION ${package})

# The files for pkg-config find the prefix from their own place, so an installed tree can be moved.
file(RELATIVE_PATH includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(system_libraries "")
if(NOT BUILD_SHARED_LIBS)
  list(TRANSFORM CMAKE_DL_LIBS PREPEND " -l" OUTPUT_VARIABLE system_libraries)
  string(APPEND system_libraries " -pthread")
endif()
foreach(name ulna armnn tensorflowlite_c)
  configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
