// Quantized elements of either width, for workloads that serve both.
#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"
#include "backends/cpu/workloads/Quantized.hpp"

namespace ulna::cpu
{

/// Converts rows of a tensor's 8-bit or 16-bit quantized values to floats and back.
class Quantizer
{
public:
    Quantizer(const IntegerKernels& kernels, const TensorInfo& info);

    Size ElementSize() const { return m_Size; }
    /// For bytes.
    const ByteResult& Result() const { return m_Result; }

    /// Write() will also do the work of a Clamp that keeps the quantization.
    void Absorb(const Layer& clamp);

    /// Computes (q - zeroPoint) * scale. It also converts plain int32, with no scale.
    void Read(Size rows, Size length, Rows<float> to, Rows<const Byte> from, float scale = 1) const
    {
        m_Kernels.dequantize[m_Size / 2]({rows, length, to.first, to.stride, from.first, from.stride, scale, m_Result});
    }
    /// Computes round(x / scale) + zeroPoint, saturated. NaN becomes the zero point.
    void Write(Size rows, Size length, Rows<Byte> to, Rows<const float> from, float scale = 1) const
    {
        m_Kernels.quantize[m_Size / 2](
            {rows, length, to.first, to.stride, from.first, from.stride, scale, m_Result, m_Bounds[0], m_Bounds[1]});
    }

    /// Finds the first largest or smallest element of each line. The step and the stride count bytes.
    void FindExtremes(bool isMax, const PeakSearch<Byte>& search) const;

private:
    const IntegerKernels& m_Kernels;
    Size m_Size;
    ByteResult m_Result;
    std::array<std::int16_t, 2> m_Bounds = {INT16_MIN, INT16_MAX}; ///< For int16.
};

/// A Unary on int16, as CpuRef computes it. The whole table would take milliseconds, and most of it is never read, so
/// it is filled a block at a time as it is used. Only one thread may use it at a time.
class WideTable
{
public:
    WideTable(const UnaryDescriptor& function, TensorInfo from, TensorInfo to);

    std::int16_t operator()(std::int16_t x)
    {
        const auto index = static_cast<std::uint16_t>(x);
        if (!m_IsFilled[index / BlockLength]) [[unlikely]]
            Fill(index / BlockLength);
        return m_Entries[index];
    }

private:
    static constexpr unsigned Length = 1 << 16;
    static constexpr unsigned BlockLength = 8;

    void Fill(unsigned block);

    UnaryDescriptor m_Function;
    TensorInfo m_From;
    TensorInfo m_To;
    std::array<bool, Length / BlockLength> m_IsFilled = {};
    std::unique_ptr<std::int16_t[]> m_Entries;
};

} // namespace ulna::cpu
