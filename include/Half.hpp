// Arm NN keeps this header in its source tree, but backends and tools include it by name.
#pragma once

#include <armnnUtils/FloatingPointConverter.hpp>

#include <cstdint>

// Arm NN's Half is the class of the "half" library, which a program that has that library may count on.
#if __has_include(<half/half.hpp>)
#ifndef HALF_ROUND_STYLE
#define HALF_ROUND_STYLE 1 // To nearest.
#endif
#ifndef HALF_ROUND_TIES_TO_EVEN
#define HALF_ROUND_TIES_TO_EVEN 1
#endif
#include <half/half.hpp>

namespace armnn
{
using Half = half_float::half;
}
#else
namespace armnn
{

/// An element of a Float16 tensor. Arithmetic on it is in float.
class Half
{
public:
    Half() = default;
    explicit Half(float value) { *this = value; }

    Half& operator=(float value)
    {
        armnnUtils::FloatingPointConverter::ConvertFloat32To16(&value, 1, &m_Bits);
        return *this;
    }
    operator float() const
    {
        float value = 0;
        armnnUtils::FloatingPointConverter::ConvertFloat16To32(&m_Bits, 1, &value);
        return value;
    }

private:
    std::uint16_t m_Bits = 0;
};

} // namespace armnn
#endif
