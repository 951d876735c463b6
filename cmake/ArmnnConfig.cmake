include(CMakeFindDependencyMacro)
find_dependency(Ulna HINTS ${CMAKE_CURRENT_LIST_DIR}/../Ulna)
include(${CMAKE_CURRENT_LIST_DIR}/ArmnnTargets.cmake)
set(ARMNN_LIBRARIES Armnn::Armnn)
