// Helpers for the C structs through which a TFLite interpreter talks to a delegate. The interpreter may be older or
// newer than our headers, since TFLite only appends members.
#pragma once

#include <tensorflow/lite/builtin_ops.h>
#include <tensorflow/lite/c/common.h>

#include <cstdint>
#include <span>

namespace ulna::tflite_abi
{

/// Empty for null.
inline std::span<const int> View(const TfLiteIntArray* array)
{
    return array ? std::span(array->data, static_cast<std::size_t>(array->size)) : std::span<const int>();
}

inline std::span<const float> View(const TfLiteFloatArray* array)
{
    return array ? std::span(array->data, static_cast<std::size_t>(array->size)) : std::span<const float>();
}

/// A struct that we allocate and the interpreter reads. It has zeros for the members that later releases add, which are
/// all optional.
template <typename Struct>
struct Padded
{
    Struct known = {};
    std::uint64_t later[16] = {};
};

} // namespace ulna::tflite_abi
