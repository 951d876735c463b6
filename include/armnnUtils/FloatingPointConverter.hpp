#pragma once

#include <ulna/Export.hpp>

#include <cstddef>

namespace armnnUtils
{

/// Narrowing rounds to nearest, with ties to even. A null pointer throws InvalidArgumentException.
class ULNA_API FloatingPointConverter
{
public:
    static void ConvertFloat32To16(const float* from, std::size_t count, void* to);
    static void ConvertFloat16To32(const void* from, std::size_t count, float* to);
    static void ConvertFloat32ToBFloat16(const float* from, std::size_t count, void* to);
    static void ConvertBFloat16ToFloat32(const void* from, std::size_t count, float* to);
};

} // namespace armnnUtils
