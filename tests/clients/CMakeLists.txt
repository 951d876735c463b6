# A project of its own, as one that uses Arm NN would have.
cmake_minimum_required(VERSION 3.25)
project(Client LANGUAGES CXX)

find_package(Armnn 33 REQUIRED)

add_executable(newest_style newest_style.cpp)
target_link_libraries(newest_style PRIVATE Armnn::Armnn Armnn::armnnOnnxParser Armnn::armnnTfLiteParser)
