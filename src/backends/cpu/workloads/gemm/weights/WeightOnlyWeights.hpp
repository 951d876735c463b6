#pragma once

#include "backends/cpu/fusion/Fusion.hpp"

#include <ulna/backends/WeightOnly.hpp>

namespace ulna::cpu
{

/// The quantized weights of a weight-only layer, in the forms that the GEMM has microkernels for: 8 bits with one zero
/// point, or signed 4 bits with none, and at most one scale for each output channel.
class WeightOnlyWeights
{
public:
    /// Fewer weights would fit, as floats, in the scratch into which the GEMM dequantizes them.
    static constexpr std::uint64_t LeastWeights = 32769;
    /// Fewer output channels in a group would leave most of a packed panel empty.
    static constexpr unsigned LeastChannels = 32;

    /// `head` is a FusedOp's: a convolution or a MatMul. Nothing if its weights are floats, are quantized in another
    /// form, or are too few to gain by staying quantized.
    static std::optional<WeightOnlyWeights> Find(const Layer& head, std::uint64_t leastWeights = LeastWeights);

    /// 4 or 8. Integers of 2 bits, and those of 4 that are unsigned or have a zero point, are held as bytes.
    Size Bits() const { return GetQuantization().bits == 4 && Flip() == 0 && m_Offset == 0 ? 4 : 8; }
    /// A stored byte xor this is an int8, of which Offset() stands for zero.
    unsigned char Flip() const { return GetQuantization().isSigned ? 0 : 0x80; }
    int Offset() const { return m_Offset; }
    float Scale(Size channel) const { return m_Scales[m_Scales.size() > 1 ? static_cast<std::size_t>(channel) : 0]; }

    /// The integers, dense and in the order of the float weights. They may be read as nibbles if Bits() is 4.
    std::shared_ptr<const void> Read(bool asNibbles) const
    {
        return asNibbles ? m_Weights->GetPacked().Read() : m_Weights->ReadBytes();
    }

private:
    WeightOnlyWeights() = default;
    const WeightQuantization& GetQuantization() const { return m_Weights->GetQuantization(); }

    std::shared_ptr<const DequantizedWeights> m_Weights;
    int m_Offset = 0;
    Span<float> m_Scales;
    std::shared_ptr<const void> m_ScaleMemory;
};

} // namespace ulna::cpu
