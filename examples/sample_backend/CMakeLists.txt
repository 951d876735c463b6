# A project of its own, built against an installed Ulna:
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
#   ulna run MODEL -i INPUT --backend-path build --backends SampleDynamic,CpuAcc
cmake_minimum_required(VERSION 3.25)
project(SampleDynamic LANGUAGES CXX)

find_package(Ulna 0.1 REQUIRED)

add_library(Ulna_SampleDynamic_backend MODULE SampleDynamic.cpp)
target_link_libraries(Ulna_SampleDynamic_backend PRIVATE Ulna::Ulna)
# The loader looks for Vendor_Name_backend.so, and needs only the three functions that Plugin.hpp marks as visible.
set_target_properties(Ulna_SampleDynamic_backend PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
