// Gather is one copy for each picked slice, between tensors of any strides.
#include "backends/common/Picker.hpp"
#include "backends/cpu/workloads/CpuWorkload.hpp"

namespace ulna::cpu
{
namespace
{

/// The offset of each index of the axes [begin, end), in order.
std::vector<Size> ListOffsets(const TensorShape& shape, const ByteStrides& strides, unsigned begin, unsigned end)
{
    std::vector<Size> offsets = {0};
    for (unsigned axis = begin; axis < end; ++axis)
    {
        std::vector<Size> finer;
        finer.reserve(offsets.size() * shape[axis]);
        for (const Size offset : offsets)
        {
            for (Size index = 0; index < shape[axis]; ++index)
                finer.push_back(offset + index * strides[axis]);
        }
        offsets = std::move(finer);
    }
    return offsets;
}

class GatherWorkload final : public CpuWorkload
{
public:
    explicit GatherWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Addressing(m_Data.m_Operation.As<GatherDescriptor>()->addressing),
          m_Table(setup.info.m_InputTensorInfos[0]), m_Indices(setup.info.m_InputTensorInfos[1]),
          m_Output(setup.info.m_OutputTensorInfos[0].GetShape()), m_Picker(m_Addressing, m_Table.GetShape(), m_Indices),
          m_ElementSize(GetDataTypeSize(m_Table.GetDataType()))
    {
        m_KernelName = "gather";
        m_ScratchBytes = m_Picker.Batches() * m_Picker.Positions() * Size{sizeof(Size)};
    }

private:
    void Configure() override
    {
        const unsigned axis = m_Addressing.axis;
        const unsigned innerRank = m_Table.GetNumDimensions() - axis - m_Picker.Depth();
        const unsigned firstInner = m_Output.GetNumDimensions() - innerRank;
        const unsigned tupleAxis = m_Indices.GetNumDimensions() - 1;
        m_TableStrides = InputStrides(0);
        m_IndexStep = InputStrides(1)[tupleAxis];
        m_Tuples = ListOffsets(m_Indices.GetShape(), InputStrides(1), 0, tupleAxis);
        m_BlocksFrom = ListOffsets(m_Table.GetShape(), m_TableStrides, 0, axis);
        m_BlocksTo = ListOffsets(m_Output, OutputStrides(), 0, axis);
        m_PositionsTo = ListOffsets(m_Output, OutputStrides(), axis, firstInner);

        ByteStrides to = OutputStrides();
        ByteStrides from = m_TableStrides;
        std::shift_left(to.begin(), to.end(), firstInner);
        std::shift_left(from.begin(), from.end(), axis + m_Picker.Depth());
        const TensorShape slice(innerRank, m_Output.begin() + firstInner);
        m_Copy = LoopNest(slice, {to, from});
        m_Clear = LoopNest(slice, {to, ByteStrides{}});
        const bool isRun =
            m_Copy.Rows() == 1 && m_Copy.ElementStride(0) == m_ElementSize && m_Copy.ElementStride(1) == m_ElementSize;
        m_RunBytes = isRun || m_Picker.Inner() == 1 ? m_Picker.Inner() * m_ElementSize : 0;
    }

    void CopySlice(std::byte* to, const std::byte* from) const
    {
        // A size that the compiler knows needs no call, which single floats and indices would spend most time in.
        if (m_RunBytes == FloatSize)
            std::memcpy(to, from, FloatSize);
        else if (m_RunBytes > 0)
            std::memcpy(to, from, static_cast<std::size_t>(m_RunBytes));
        else
            CopyRows(m_Copy, m_ElementSize, to, from, 0, m_Copy.Rows(), 0, m_Copy.RowLength());
    }

    void Run() const override
    {
        // Every index is checked before the threads start, and only once.
        auto* picks = reinterpret_cast<Size*>(m_Scratch);
        const auto* indices = Input<std::byte>(1);
        for (std::size_t k = 0; k < m_Tuples.size(); ++k)
            picks[k] = m_Picker.Locate(indices + m_Tuples[k], m_IndexStep, m_TableStrides);

        const auto* table = Input<std::byte>(0);
        auto* output = Output<std::byte>();
        const Size positions = m_Picker.Positions();
        const auto copy = [&](Size begin, Size end, unsigned /*thread*/) {
            constexpr std::uint64_t zero = 0;
            for (Size block = begin / positions; block * positions < end; ++block)
            {
                const Size* pick = picks + block / m_Picker.Outer() * positions;
                const Size last = std::min(end - block * positions, positions);
                for (Size k = std::max<Size>(begin - block * positions, 0); k < last; ++k)
                {
                    std::byte* to = output + m_BlocksTo[block] + m_PositionsTo[k];
                    if (pick[k] == Picker::Skipped)
                        CopyRows(m_Clear, m_ElementSize, to, &zero, 0, m_Clear.Rows(), 0, m_Clear.RowLength());
                    else
                        CopySlice(to, table + m_BlocksFrom[block] + pick[k]);
                }
            }
        };
        Split(std::ssize(m_BlocksTo) * positions, 4 + static_cast<double>(m_Picker.Inner() * m_ElementSize) / 16, copy);
    }

    const Addressing m_Addressing;
    const TensorInfo m_Table;
    const TensorInfo m_Indices;
    const TensorShape m_Output;
    const Picker m_Picker;
    const Size m_ElementSize;

    ByteStrides m_TableStrides = {};
    Size m_IndexStep = 0;
    std::vector<Size> m_Tuples;
    // A block is one index of the batch and outer axes.
    std::vector<Size> m_BlocksFrom;
    std::vector<Size> m_BlocksTo;
    std::vector<Size> m_PositionsTo;
    LoopNest m_Copy;
    LoopNest m_Clear;
    Size m_RunBytes = 0; ///< Of a slice, or 0 if it has gaps on either side.
};

} // namespace

Offer OfferGather(const Chain& chain)
{
    if (chain.head.GetOperation().As<GatherDescriptor>()->dequantize)
        return {.refusal = "it gathers bytes, and does not dequantize them"};
    return OfferOf<GatherWorkload>;
}

} // namespace ulna::cpu
