# A project of its own, which takes Ulna from an installed package or, given ULNA_SOURCE, builds it as a part of itself.
cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES CXX)

if(ULNA_SOURCE)
  include(FetchContent)
  FetchContent_Declare(ulna SOURCE_DIR ${ULNA_SOURCE})
  FetchContent_MakeAvailable(ulna)
else()
  find_package(Ulna 0.1 REQUIRED)
  find_package(Armnn REQUIRED)
endif()

add_executable(with_ulna WithUlna.cpp)
target_link_libraries(with_ulna PRIVATE Ulna::Ulna)

add_executable(with_armnn WithArmnn.cpp)
target_link_libraries(with_armnn PRIVATE Armnn::Armnn Armnn::armnnTfLiteParser)

add_executable(with_tflite_c WithTfLiteC.cpp)
target_link_libraries(with_tflite_c PRIVATE Ulna::TfLiteC)
