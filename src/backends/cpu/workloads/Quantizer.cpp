#include "backends/cpu/workloads/Quantizer.hpp"

#include "backends/reference/Kernels.hpp"

#include <utility>

namespace ulna::cpu
{
namespace
{

constexpr Size FewBytes = 4;

/// A line of a few bytes is quicker without vectors. The low bits of a key rank the earlier of equals higher.
template <Size Length>
void FindPeaksOfFew(const PeakSearch<Byte> search, Byte flip)
{
    for (Size line = 0; line < search.lines; ++line)
    {
        Size best = 0;
#pragma GCC unroll 4
        for (Size i = 0; i < Length; ++i)
            best = std::max(best, (search.input[line * search.lineStride + i * search.step] ^ flip) * FewBytes +
                                      FewBytes - 1 - i);
        search.indices[line] = static_cast<int>(~best & (FewBytes - 1));
    }
}

} // namespace

Quantizer::Quantizer(const IntegerKernels& kernels, const TensorInfo& info)
    : m_Kernels(kernels), m_Size(GetDataTypeSize(info.GetDataType())), m_Result{CodingOf(info)}
{}

void Quantizer::Absorb(const Layer& clamp)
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

void Quantizer::FindExtremes(bool isMax, const PeakSearch<Byte>& search) const
{
    // Inverting every bit reverses the order.
    const int reversal = isMax ? 0 : ~0;
    const auto byteFlip = static_cast<Byte>(m_Result.coding.flip ^ reversal);
    if (m_Size == 1 && search.length >= 2 && search.length <= FewBytes)
        return std::array{FindPeaksOfFew<2>, FindPeaksOfFew<3>, FindPeaksOfFew<4>}[search.length - 2](search, byteFlip);
    if (m_Size == 1 && search.step == 1)
        return m_Kernels.findPeaks(search, byteFlip);
    const auto scan = [&]<typename T>(T, int flip) {
        for (Size line = 0; line < search.lines; ++line)
        {
            const Byte* at = search.input + line * search.lineStride;
            for (int i = 0, most = INT32_MIN; i < search.length; ++i, at += search.step)
            {
                if (const int x = *reinterpret_cast<const T*>(at) ^ flip; x > most) [[unlikely]]
                {
                    most = x;
                    search.indices[line] = i;
                }
            }
        }
    };
    m_Size == 1 ? scan(Byte{}, byteFlip) : scan(std::int16_t{}, reversal);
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
