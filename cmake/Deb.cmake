# `cpack`: one Debian package of all that `cmake --install` gives, and the licences.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME ulna)
set(CPACK_PACKAGE_CONTACT "The Ulna authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "The ulna tool, the C++ library with its headers and plug-ins, and the\nlibraries that give it Arm NN's API and TensorFlow Lite's C API.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# GpuAcc opens the OpenCL library by name, so dpkg-shlibdeps does not see it.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ocl-icd-libopencl1, opencl-icd")
# They have headers of the same names.
set(CPACK_DEBIAN_PACKAGE_CONFLICTS
  "libarmnn-dev, libarmnnonnxparser-dev, libarmnntfliteparser-dev, libarm-compute-dev")
include(CPack)

install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/ulna RENAME copyright)
ulna_install_licences(DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/ulna)
