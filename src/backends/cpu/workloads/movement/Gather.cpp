// Gather is one copy for each picked slice, between tensors of any strides.
#include "backends/common/Picker.hpp"
#include "backends/cpu/workloads/Workloads.hpp"

namespace ulna::cpu
{
namespace
{

/// The offset of each index of the axes [begin, end), in order. A list of them would take more memory than most
/// gathers' tensors, so it keeps one only if they are not evenly spaced.
class AxisOffsets
{
public:
    AxisOffsets() = default;
    AxisOffsets(const TensorShape& shape, const ByteStrides& strides, unsigned begin, unsigned end)
    {
        bool isEven = true;
        for (unsigned axis = end; axis-- > begin; m_Count *= shape[axis])
        {
            if (m_Count == 1)
                m_Step = strides[axis];
            isEven = isEven && (shape[axis] == 1 || strides[axis] == m_Step * m_Count);
        }
        if (isEven)
            return;
        m_List = {0};
        for (unsigned axis = begin; axis < end; ++axis)
        {
            std::vector<Size> finer;
            finer.reserve(m_List.size() * shape[axis]);
            for (const Size offset : m_List)
            {
                for (Size index = 0; index < shape[axis]; ++index)
                    finer.push_back(offset + index * strides[axis]);
            }
            m_List = std::move(finer);
        }
    }

    Size Count() const { return m_Count; }
    Size operator[](Size k) const { return m_List.empty() ? k * m_Step : m_List[static_cast<std::size_t>(k)]; }

private:
    Size m_Count = 1;
    Size m_Step = 0;
    std::vector<Size> m_List;
};

class GatherWorkload final : public CpuWorkload
{
public:
    explicit GatherWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Addressing(m_Data.m_Operation.As<GatherDescriptor>()->addressing),
          m_Table(setup.info.m_InputTensorInfos[0]), m_Indices(setup.info.m_InputTensorInfos[1]),
          m_Output(setup.info.m_OutputTensorInfos[0].GetShape()), m_Picker(m_Addressing, m_Table.GetShape(), m_Indices),
          m_ElementSize(GetDataTypeSize(m_Table.GetDataType()))
    {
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
        m_Tuples = AxisOffsets(m_Indices.GetShape(), InputStrides(1), 0, tupleAxis);
        m_BlocksFrom = AxisOffsets(m_Table.GetShape(), m_TableStrides, 0, axis);
        m_BlocksTo = AxisOffsets(m_Output, OutputStrides(), 0, axis);
        m_PositionsTo = AxisOffsets(m_Output, OutputStrides(), axis, firstInner);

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
        for (Size k = 0; k < m_Tuples.Count(); ++k)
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
        Split(m_BlocksTo.Count() * positions, 4 + static_cast<double>(m_Picker.Inner() * m_ElementSize) / 16, copy);
    }

    const Addressing m_Addressing;
    const TensorInfo m_Table;
    const TensorInfo m_Indices;
    const TensorShape m_Output;
    const Picker m_Picker;
    const Size m_ElementSize;

    ByteStrides m_TableStrides = {};
    Size m_IndexStep = 0;
    AxisOffsets m_Tuples;
    // A block is one index of the batch and outer axes.
    AxisOffsets m_BlocksFrom;
    AxisOffsets m_BlocksTo;
    AxisOffsets m_PositionsTo;
    LoopNest m_Copy;
    LoopNest m_Clear;
    Size m_RunBytes = 0; ///< Of a slice, or 0 if it has gaps on either side.
};

/// Widens only the slices that it picks, from a table of bytes or nibbles. All its tensors are dense.
class DequantizingGatherWorkload final : public CpuWorkload
{
public:
    explicit DequantizingGatherWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Table(setup.info.m_InputTensorInfos[0]),
          m_Addressing(m_Data.m_Operation.As<GatherDescriptor>()->addressing),
          m_Picker(m_Addressing, m_Table.GetShape(), setup.info.m_InputTensorInfos[1]),
          m_Strides(DenseStrides(m_Table.GetShape(), 1)), m_Scales(m_Table.GetQuantizationScales()),
          m_ScaleRun(m_Scales.size() > 1 ? m_Strides[m_Table.GetQuantizationDim().value_or(0)]
                                         : static_cast<Size>(m_Table.GetNumElements())),
          m_IndexSize(GetDataTypeSize(setup.info.m_InputTensorInfos[1].GetDataType()))
    {
        m_ScratchBytes = m_Picker.Batches() * m_Picker.Positions() * Size{sizeof(Size)};
    }

private:
    void Configure() override { m_Blocks = AxisOffsets(m_Table.GetShape(), m_Strides, 0, m_Addressing.axis); }

    template <typename Load>
    void Widen(float* to, Size from, const Load& load) const
    {
        const int offset = m_Table.GetQuantizationOffset();
        for (const Size end = from + m_Picker.Inner(); from < end;)
        {
            const Size run = from / m_ScaleRun;
            const float scale = m_Scales[static_cast<std::size_t>(run) % m_Scales.size()];
            for (const Size stop = std::min(end, (run + 1) * m_ScaleRun); from < stop; ++from)
                *to++ = static_cast<float>(load(from) - offset) * scale;
        }
    }

    void WidenSlice(float* to, Size from) const
    {
        const auto* table = Input<std::uint8_t>(0);
        if (m_Table.GetDataType() == DataType::QSymmS4)
            Widen(to, from, [table](Size k) { return ((table[k / 2] >> k % 2 * 4 & 15) ^ 8) - 8; });
        else if (m_Table.GetDataType() == DataType::QAsymmU8)
            Widen(to, from, [table](Size k) { return table[k]; });
        else
            Widen(to, from, [table](Size k) { return static_cast<std::int8_t>(table[k]); });
    }

    void Run() const override
    {
        auto* picks = reinterpret_cast<Size*>(m_Scratch);
        const Size positions = m_Picker.Positions();
        for (Size k = 0; k < m_Picker.Batches() * positions; ++k)
            picks[k] =
                m_Picker.Locate(Input<std::byte>(1) + k * m_Picker.Depth() * m_IndexSize, m_IndexSize, m_Strides);
        const Size inner = m_Picker.Inner();
        Split(m_Blocks.Count() * positions, static_cast<double>(30 + inner), [&](Size begin, Size end, unsigned) {
            for (Size slice = begin; slice < end; ++slice)
            {
                const Size block = slice / positions;
                const Size pick = picks[block / m_Picker.Outer() * positions + slice % positions];
                if (pick == Picker::Skipped)
                    std::fill_n(Output() + slice * inner, inner, 0.0F);
                else
                    WidenSlice(Output() + slice * inner, m_Blocks[block] + pick);
            }
        });
    }

    const TensorInfo m_Table;
    const Addressing m_Addressing;
    const Picker m_Picker;
    const ByteStrides m_Strides; ///< In elements.
    const std::vector<float> m_Scales;
    const Size m_ScaleRun; ///< How many elements in a row share a scale.
    const Size m_IndexSize;
    AxisOffsets m_Blocks;
};

} // namespace

WorkloadPtr MakeGather(const Setup& setup) { return std::make_unique<GatherWorkload>(setup); }

const char* CheckDequantizingGather(const Query& query)
{
    const TensorInfo& table = query.op.Input(0).info;
    const bool isNarrow = table.IsQuantized() && GetDataTypeSize(table.GetDataType()) == 1;
    return query.op.head.As<GatherDescriptor>()->dequantize && isNarrow ? nullptr
                                                                        : "it dequantizes only tables of 8 or 4 bits";
}

WorkloadPtr MakeDequantizingGather(const Setup& setup) { return std::make_unique<DequantizingGatherWorkload>(setup); }

} // namespace ulna::cpu
