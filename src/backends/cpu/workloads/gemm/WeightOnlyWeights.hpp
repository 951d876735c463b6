#pragma once

#include "backends/cpu/fusion/Fusion.hpp"

namespace ulna::cpu
{

/// The integers and scales behind a product's float weights, which reach a backend as a lazy constant that dequantizes
/// them and perhaps rearranges the result.
class WeightOnlyWeights
{
public:
    /// Dense, in the order of the float weights.
    struct Integers
    {
        std::shared_ptr<const void> memory;
        bool areNibbles;
    };

    /// For a convolution or a MatMul. Nothing if its weights are stored another way, have scales that vary by anything
    /// but the output channel, or are too few to gain by staying narrow. By default that is as many as
    /// would fit, as floats, in the scratch into which narrow weights are widened.
    static std::optional<WeightOnlyWeights> Find(const Layer& product, std::uint64_t leastWeights = 32769);

    Size Bits() const { return m_HasNibbles ? 4 : 8; }
    /// A stored byte xor this is an int8, of which Offset() stands for zero.
    unsigned char Flip() const { return m_Flip; }
    int Offset() const { return m_Offset; }
    float Scale(Size channel) const { return m_Scales[m_Scales.size() > 1 ? static_cast<std::size_t>(channel) : 0]; }

    /// It gives nibbles where the model has them in this order.
    Integers Read() const;
    Integers ReadBytes() const;

private:
    WeightOnlyWeights() = default;
    bool Trace(const Constant& constant);

    ConstantPtr m_Weights;
    ConstantPtr m_Nibbles; ///< If they are in the weights' order.
    bool m_HasNibbles = false;
    unsigned char m_Flip = 0;
    int m_Offset = 0;
    std::vector<float> m_Scales;
    Size m_ScaleStride = 0; ///< So many elements in a row share each of several scales, which then start over.
};

} // namespace ulna::cpu
