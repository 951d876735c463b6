add_library(ulna_fuzzing OBJECT Fuzzing.cpp)
target_link_libraries(ulna_fuzzing PUBLIC ulna)
target_link_options(ulna_fuzzing INTERFACE -fsanitize=fuzzer)

add_library(ulna_fuzzed_cli OBJECT ../../cli/io/Elements.cpp ../../cli/report/Text.cpp)
target_include_directories(ulna_fuzzed_cli PUBLIC ${PROJECT_SOURCE_DIR}/cli)
target_link_libraries(ulna_fuzzed_cli PUBLIC ulna)
target_link_options(ulna_fuzzed_cli INTERFACE -fsanitize=fuzzer)
target_compile_options(ulna_fuzzed_cli PRIVATE ${ULNA_FUZZED_OPTIONS})
ulna_use_headers(ulna_fuzzed_cli fmt/core.h)

# These two differ only in their seeds.
foreach(kind tflite armnn)
  add_executable(ulna_fuzz_${kind} FlatBufferFuzzer.cpp)
  target_link_libraries(ulna_fuzz_${kind} PRIVATE ulna_fuzzing)
endforeach()

add_executable(ulna_fuzz_onnx OnnxFuzzer.cpp)
target_link_libraries(ulna_fuzz_onnx PRIVATE ulna_fuzzing)
ulna_use_headers(ulna_fuzz_onnx protozero/pbf_reader.hpp)

add_executable(ulna_fuzz_npy NpyFuzzer.cpp)
target_link_libraries(ulna_fuzz_npy PRIVATE ulna_fuzzed_cli)
ulna_use_headers(ulna_fuzz_npy protozero/pbf_writer.hpp)

add_custom_target(ulna_fuzzers DEPENDS ulna_fuzz_tflite ulna_fuzz_armnn ulna_fuzz_onnx ulna_fuzz_npy)
