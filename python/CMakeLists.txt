# The `ulna` Python package. It is laid out in python/ of the build folder, where it can be imported as it stands, and
# the install component `python` is the content of the wheel.

if(NOT BUILD_SHARED_LIBS)
  message(FATAL_ERROR "The Python package shares libulna with the tool and the plug-ins: set BUILD_SHARED_LIBS=ON.")
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# nanobind's own sources are compiled in this folder, and their warnings are not ours.
get_directory_property(warnings COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(ulna_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_compile_options(ulna_python PRIVATE ${warnings})
ulna_use_interface(ulna_python)
ulna_unite(ulna_python)
target_link_libraries(ulna_python PRIVATE ulna Python::NumPy)

set(package ${CMAKE_CURRENT_BINARY_DIR}/ulna)
set_target_properties(ulna_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")
file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/ulna ${package}/bin/ulna SYMBOLIC)
set(originals ${CMAKE_CURRENT_SOURCE_DIR}/ulna)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${originals} ulna/*.py ulna/*.pyi ulna/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${originals}/${module} ${package}/${module} SYMBOLIC)
endforeach()

get_property(plugins TARGET ulna_plugins PROPERTY MANUALLY_ADDED_DEPENDENCIES)
add_custom_target(ulna_wheel_content)
add_dependencies(ulna_wheel_content ulna_python ulna_cli ulna_plugins)

set(wheel COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS ulna_python DESTINATION ulna ${wheel})
install(TARGETS ulna_cli DESTINATION ulna/bin ${wheel})
# Plug-ins are found because they lie beside the library.
install(TARGETS ${plugins} DESTINATION ulna/${CMAKE_INSTALL_LIBDIR} ${wheel})
# A wheel cannot hold links, so the library's one copy has the name that the loader asks for.
install(PROGRAMS $<TARGET_FILE:ulna>
  DESTINATION ulna/${CMAKE_INSTALL_LIBDIR} RENAME $<TARGET_SONAME_FILE_NAME:ulna> ${wheel})
ulna_install_licences(DESTINATION ulna/licenses ${wheel})
# Debian's copyright files name these two licences without repeating their text.
install(FILES /usr/share/common-licenses/Apache-2.0 /usr/share/common-licenses/LGPL-2.1 OPTIONAL
  DESTINATION ulna/licenses ${wheel})
