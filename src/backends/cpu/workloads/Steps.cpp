#include "backends/cpu/workloads/Steps.hpp"

#include "backends/reference/Kernels.hpp"

#include <algorithm>

namespace ulna::cpu
{

bool HasSteps(const TensorInfo& info)
{
    return IsQuantizedByte(info) || (info.GetDataType() == DataType::QSymmS16 && info.GetQuantizationOffset() == 0 &&
                                     !info.HasMultipleQuantizationScales());
}

Steps::Steps(const IntegerKernels& kernels, const TensorInfo& info)
    : m_Kernels(kernels), m_Size(GetDataTypeSize(info.GetDataType())), m_Offset(info.GetQuantizationOffset()),
      m_Result{CodingOf(info)}
{}

void Steps::Absorb(const Layer& clamp)
{
    if (m_Size == 1)
    {
        m_Result = AsClamp(TableOf(clamp), m_Result.coding).value_or(m_Result);
        return;
    }
    TensorInfo info = clamp.GetOutputs()[0].info;
    info.SetShape({2});
    const Tensor bounds(info, m_Bounds.data());
    reference::Compute(*clamp.As<UnaryDescriptor>(), {bounds}, {bounds});
}

void Steps::Read(Size rows, Size length, Rows<float> to, Rows<const Byte> from, float scale) const
{
    if (m_Size == 1)
        return m_Kernels.dequantize(
            {rows, length, to.first, to.stride, from.first, from.stride, scale, m_Result.coding});
    for (Size row = 0; row < rows; ++row)
    {
        const auto* stored = reinterpret_cast<const std::int16_t*>(from.first + row * from.stride);
        std::transform(stored, stored + length, to.first + row * to.stride,
                       [scale](std::int16_t x) { return static_cast<float>(x) * scale; });
    }
}

void Steps::Write(Size rows, Size length, Rows<Byte> to, Rows<const float> from, float scale) const
{
    if (m_Size == 1)
        return m_Kernels.quantize({rows, length, to.first, to.stride, from.first, from.stride, scale, m_Result});
    const auto store = [scale, low = +m_Bounds[0], high = +m_Bounds[1]](float x) {
        const float steps = x / scale;
        return static_cast<std::int16_t>(std::min(std::max(std::isnan(steps) ? 0 : NearestWhole(steps), low), high));
    };
    for (Size row = 0; row < rows; ++row)
    {
        const float* reals = from.first + row * from.stride;
        std::transform(reals, reals + length, reinterpret_cast<std::int16_t*>(to.first + row * to.stride), store);
    }
}

WideTable::WideTable(const UnaryDescriptor& function, TensorInfo from, TensorInfo to)
    : m_Function(function), m_From(std::move(from)), m_To(std::move(to)),
      m_Entries(std::make_unique_for_overwrite<std::int16_t[]>(Length))
{
    m_From.SetShape({BlockLength});
    m_To.SetShape({BlockLength});
}

void WideTable::Fill(unsigned block)
{
    const unsigned first = block * BlockLength;
    std::array<std::int16_t, BlockLength> arguments = {};
    for (unsigned k = 0; k < BlockLength; ++k)
        arguments[k] = static_cast<std::int16_t>(first + k);
    reference::Compute(m_Function, {ConstTensor(m_From, arguments.data())}, {Tensor(m_To, &m_Entries[first])});
    m_IsFilled[block] = true;
}

} // namespace ulna::cpu
