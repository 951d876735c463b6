// Arm NN keeps this header in its source tree, but backends and tools include it by name.
#pragma once

#include <armnnUtils/FloatingPointConverter.hpp>

#include <cstdint>

namespace armnn
{

/// An element of a BFloat16 tensor. Arithmetic on it is in float.
class BFloat16
{
public:
    BFloat16() = default;
    explicit BFloat16(std::uint16_t bits) : m_Bits(bits) {}
    explicit BFloat16(float value) { *this = value; }

    BFloat16& operator=(float value)
    {
        armnnUtils::FloatingPointConverter::ConvertFloat32ToBFloat16(&value, 1, &m_Bits);
        return *this;
    }
    operator float() const
    {
        float value = 0;
        armnnUtils::FloatingPointConverter::ConvertBFloat16ToFloat32(&m_Bits, 1, &value);
        return value;
    }

    static BFloat16 Float32ToBFloat16(float value) { return BFloat16(value); }
    float ToFloat32() const { return *this; }
    std::uint16_t Val() const { return m_Bits; }

    static BFloat16 Max() { return BFloat16(std::uint16_t{0x7F7F}); }
    static BFloat16 Inf() { return BFloat16(std::uint16_t{0x7F80}); }
    static BFloat16 Nan() { return BFloat16(std::uint16_t{0x7FC0}); }

private:
    std::uint16_t m_Bits = 0;
};

} // namespace armnn
