#include "backends/reference/RowSums.hpp"

#include "backends/reference/Elements.hpp"

namespace ulna::reference
{
namespace
{

/// Compilers vectorise a loop that has a fixed length and uses the narrowest types that hold its values.
template <int Length, typename Input, typename Weight>
std::int64_t DotBlock(const Input* x, std::int32_t zeroX, const Weight* w, std::int32_t zeroW)
{
    using Difference = std::conditional_t<sizeof(Input) + sizeof(Weight) == 2, std::int16_t, std::int32_t>;
    using Sum = std::conditional_t<sizeof(Input) + sizeof(Weight) == 4, std::int64_t, std::int32_t>;
    static_assert(Length <= 128, "more products of 16 by 8 bits could overflow 32 bits");
    Sum sum = 0;
    for (int k = 0; k < Length; ++k)
        sum += static_cast<Sum>(static_cast<Difference>(x[k] - zeroX)) * static_cast<Difference>(w[k] - zeroW);
    return sum;
}

template <typename Input, typename Weight>
std::int64_t Dot(const Input* x, std::int32_t zeroX, const Weight* w, std::int32_t zeroW, std::int64_t depth,
                 std::int64_t stride)
{
    std::int64_t sum = 0;
    std::int64_t k = 0;
    for (; stride == 1 && k + 64 <= depth; k += 64)
        sum += DotBlock<64>(x + k, zeroX, w + k, zeroW);
    for (; stride == 1 && k + 16 <= depth; k += 16)
        sum += DotBlock<16>(x + k, zeroX, w + k, zeroW);
    for (; k < depth; ++k)
        sum += std::int64_t{x[k] - zeroX} * (w[k * stride] - zeroW);
    return sum;
}

template <typename Real>
double Dot(const Real* x, const Real* w, std::int64_t depth, std::int64_t stride)
{
    double sum = 0;
    for (std::int64_t k = 0; k < depth; ++k)
        sum += static_cast<double>(x[k]) * w[k * stride];
    return sum;
}

} // namespace

template <typename Input, typename Weight>
void RowSums::AddAs(std::int64_t input, std::int64_t weights)
{
    const auto [depth, depthStride, channelStride, groups] = m_Layout;
    const std::int64_t perGroup = m_Channels / groups;
    const Input* x = Data<Input>(m_Inputs[0]) + input + m_First / perGroup * depth;
    const Weight* w = Data<Weight>(m_Inputs[1]) + weights + m_First * channelStride;
    std::int64_t leftInGroup = perGroup - m_First % perGroup;
    for (std::int64_t k = 0; k < m_Count; ++k)
    {
        if constexpr (std::is_floating_point_v<Input>)
            m_Reals[k] += Dot(x, w + k * channelStride, depth, depthStride);
        else
            m_Integers[k] += Dot(x, m_DataOffset, w + k * channelStride, m_WeightOffsets[k], depth, depthStride);
        if (--leftInGroup == 0)
        {
            leftInGroup = perGroup;
            x += depth;
        }
    }
}

template <typename Input>
RowSums::Adder RowSums::ChooseAdder(DataType weights)
{
    switch (weights)
    {
        case DataType::Unsigned8:
        case DataType::QAsymmU8: return &RowSums::AddAs<Input, std::uint8_t>;
        case DataType::QSymmS16: return &RowSums::AddAs<Input, std::int16_t>;
        default: return &RowSums::AddAs<Input, std::int8_t>;
    }
}

RowSums::RowSums(Inputs inputs, const Tensor& output, const WeightLayout& layout)
    : m_Inputs(inputs), m_Output(output), m_Layout(layout), m_Channels(output.GetShape()[output.GetNumDimensions() - 1])
{
    const DataType weights = inputs[1].GetDataType();
    switch (inputs[0].GetDataType())
    {
        case DataType::Float32: m_Add = &RowSums::AddAs<float, float>; break;
        case DataType::Float64: m_Add = &RowSums::AddAs<double, double>; break;
        case DataType::Unsigned8:
        case DataType::QAsymmU8: m_Add = ChooseAdder<std::uint8_t>(weights); break;
        case DataType::QSymmS16: m_Add = ChooseAdder<std::int16_t>(weights); break;
        default: m_Add = ChooseAdder<std::int8_t>(weights);
    }
    m_DataOffset = inputs.size() == 4 ? static_cast<std::int32_t>(LoadInteger(inputs[2], 0))
                                      : inputs[0].GetInfo().GetQuantizationOffset();
    m_WeightOffsets.fill(inputs[1].GetInfo().GetQuantizationOffset());
}

void RowSums::StartBlock()
{
    for (std::int64_t k = 0; m_Inputs.size() == 4 && k < m_Count; ++k)
    {
        const std::int64_t channel = m_Inputs[3].GetNumDimensions() == 0 ? 0 : m_First + k;
        m_WeightOffsets[k] = static_cast<std::int32_t>(LoadInteger(m_Inputs[3], channel));
    }
    if (m_Inputs.size() != 3)
    {
        std::fill_n(m_Reals.begin(), m_Count, 0);
        std::fill_n(m_Integers.begin(), m_Count, 0);
    }
    else if (m_Inputs[2].GetDataType() == DataType::Float32)
        std::copy_n(Data<float>(m_Inputs[2]) + m_First, m_Count, m_Reals.begin());
    else if (m_Inputs[2].GetDataType() == DataType::Float64)
        std::copy_n(Data<double>(m_Inputs[2]) + m_First, m_Count, m_Reals.begin());
    else if (m_Inputs[2].GetDataType() == DataType::Signed32)
        std::copy_n(Data<std::int32_t>(m_Inputs[2]) + m_First, m_Count, m_Integers.begin());
    else
    {
        // Half of the range is left for the products, so that no file can make a sum overflow.
        constexpr std::int64_t limit = std::int64_t{1} << 62;
        for (std::int64_t k = 0; k < m_Count; ++k)
            m_Integers[k] = std::clamp(Data<std::int64_t>(m_Inputs[2])[m_First + k], -limit, limit);
    }
}

void RowSums::Store()
{
    const std::int64_t offset = m_Written;
    m_Written += m_Count;
    const TensorInfo& info = m_Output.GetInfo();
    if (info.GetDataType() == DataType::Signed32)
    {
        for (std::int64_t k = 0; k < m_Count; ++k)
            Data<std::int32_t>(m_Output)[offset + k] = static_cast<std::int32_t>(m_Integers[k]);
        return;
    }
    if (info.GetDataType() == DataType::Float64)
    {
        std::copy_n(m_Reals.begin(), m_Count, Data<double>(m_Output) + offset);
        return;
    }
    if (!info.IsQuantized())
    {
        for (std::int64_t k = 0; k < m_Count; ++k)
            Data<float>(m_Output)[offset + k] = static_cast<float>(m_Reals[k]);
        return;
    }
    const auto requantize = [&]<typename T>(T) {
        for (std::int64_t k = 0; k < m_Count; ++k)
        {
            const float weightScale = m_Inputs[1].GetInfo().GetQuantizationScale(static_cast<unsigned>(m_First + k));
            const float factor =
                m_Inputs[0].GetInfo().GetQuantizationScale() * weightScale / info.GetQuantizationScale();
            const double scaled = std::rint(static_cast<float>(m_Integers[k]) * factor);
            Data<T>(m_Output)[offset + k] = Saturate<T>(scaled + info.GetQuantizationOffset());
        }
    };
    switch (info.GetDataType())
    {
        case DataType::QAsymmU8: return requantize(std::uint8_t{});
        case DataType::QSymmS16: return requantize(std::int16_t{});
        default: return requantize(std::int8_t{});
    }
}

} // namespace ulna::reference
