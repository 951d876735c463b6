// Gather is one copy for each picked slice, between tensors of any strides.
#include "backends/common/Picker.hpp"
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/movement/ShortCopies.hpp"

namespace ulna::cpu
{
namespace
{

/// The offset of each index of the axes [begin, end), in order. A list of offsets would take more memory than the
/// tensors of most gathers, so there is one only if they are not evenly spaced.
class AxisOffsets
{
public:
    void Set(const TensorShape& shape, ByteStrides strides, unsigned begin, unsigned end)
    {
        std::shift_left(strides.begin(), strides.end(), begin);
        const LoopNest loops(TensorShape(end - begin, shape.begin() + begin), {strides});
        m_Count = loops.Rows() * loops.RowLength();
        m_Step = loops.ElementStride(0);
        m_List.clear();
        for (Size k = 0; loops.Rows() > 1 && k < m_Count; ++k)
            m_List.push_back(loops.OffsetsOfRow(k / loops.RowLength())[0] + k % loops.RowLength() * m_Step);
    }

    Size Count() const { return m_Count; }
    bool IsEven() const { return m_List.empty(); }
    Size Step() const { return m_Step; } ///< If they are even.
    Size operator[](Size k) const { return m_List.empty() ? k * m_Step : m_List[static_cast<std::size_t>(k)]; }

private:
    Size m_Count = 1;
    Size m_Step = 0;
    std::vector<Size> m_List;
};

/// A dequantizing gather converts only the slices that it picks. Its table is dense, and may hold nibbles, so offsets
/// in it count elements and not bytes.
class GatherWorkload final : public CpuWorkload
{
public:
    explicit GatherWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Picker(m_Layer.addressing, m_Table, setup.op.Input(1).info)
    {}

private:
    bool Adapt(const Layer& layer) override
    {
        const TensorInfo& indices = layer.GetInputs()[1].info;
        m_Indices = indices.GetShape();
        m_Picker = Picker(m_Layer.addressing, m_Table, indices);
        m_ScratchBytes = m_Picker.Batches() * m_Picker.Positions() * Size{sizeof(Size)};
        return true;
    }

    void Configure() override
    {
        const unsigned axis = m_Layer.addressing.axis;
        const unsigned innerRank = m_Table.GetNumDimensions() - axis - m_Picker.Depth();
        const unsigned firstInner = m_Output.GetNumDimensions() - innerRank;
        const unsigned tupleAxis = m_Indices.GetNumDimensions() - 1;
        m_TableStrides = m_Layer.dequantize ? DenseStrides(m_Table, 1) : InputStrides(0);
        m_ScaleRun = m_Scales.size() > 1 ? m_TableStrides[m_InputInfo.GetQuantizationDim().value_or(0)]
                                         : static_cast<Size>(m_Table.GetNumElements());
        const ByteStrides indexStrides = InputStrides(1);
        ByteStrides to = OutputStrides();
        m_IndexStep = indexStrides[tupleAxis];
        m_Tuples.Set(m_Indices, indexStrides, 0, tupleAxis);
        m_BlocksFrom.Set(m_Table, m_TableStrides, 0, axis);
        m_BlocksTo.Set(m_Output, to, 0, axis);
        m_PositionsTo.Set(m_Output, to, axis, firstInner);

        ByteStrides from = m_TableStrides;
        std::shift_left(to.begin(), to.end(), firstInner);
        std::shift_left(from.begin(), from.end(), axis + m_Picker.Depth());
        const TensorShape slice(innerRank, m_Output.begin() + firstInner);
        m_Copy = LoopNest(slice, {to, from});
        m_Clear = LoopNest(slice, {to, ByteStrides{}});
        const bool isRun =
            m_Copy.Rows() == 1 && m_Copy.ElementStride(0) == m_ElementSize && m_Copy.ElementStride(1) == m_ElementSize;
        m_RunBytes = !m_Layer.dequantize && (isRun || m_Picker.Inner() == 1) ? m_Picker.Inner() * m_ElementSize : 0;
        m_CopyShort = m_PositionsTo.IsEven() ? FindShortCopy(m_RunBytes) : nullptr;
    }

    template <typename Load>
    void Dequantize(float* to, Size from, const Load& load) const
    {
        const int offset = m_InputInfo.GetQuantizationOffset();
        for (const Size end = from + m_Picker.Inner(); from < end;)
        {
            const Size run = from / m_ScaleRun;
            const float scale = m_Scales[static_cast<std::size_t>(run) % m_Scales.size()];
            for (const Size stop = std::min(end, (run + 1) * m_ScaleRun); from < stop; ++from)
                *to++ = static_cast<float>(load(from) - offset) * scale;
        }
    }

    void DequantizeSlice(float* to, Size from) const
    {
        const auto* table = Input<std::uint8_t>(0);
        if (m_InputInfo.GetDataType() == DataType::QSymmS4)
            Dequantize(to, from, [table](Size k) { return ((table[k / 2] >> k % 2 * 4 & 15) ^ 8) - 8; });
        else if (m_InputInfo.GetDataType() == DataType::QAsymmU8)
            Dequantize(to, from, [table](Size k) { return table[k]; });
        else
            Dequantize(to, from, [table](Size k) { return static_cast<std::int8_t>(table[k]); });
    }

    /// For slices of four bytes whose indices each serve once. Listing their offsets would take longer than the copies.
    void GatherWords() const
    {
        const auto* table = Input<std::byte>(0);
        const auto* indices = Input<std::byte>(1);
        auto* output = Output<std::byte>();
        const Size positions = m_Picker.Positions();
        Split(m_Tuples.Count(), 3, [&](Size begin, Size end, unsigned /*thread*/) {
            for (Size count = 0; begin < end; begin += count)
            {
                const Size first = begin % positions;
                count = std::min(positions - first, end - begin);
                const auto copy = [to = output + m_BlocksTo[begin / positions] + m_PositionsTo[first],
                                   step = m_PositionsTo.Step(), from = table + m_BlocksFrom[begin / positions]](
                                      Size k, Size pick) { CopyShortSlices<4>(to + k * step, 0, from, &pick, 1); };
                m_Picker.ForEachTuple(indices + m_Tuples[begin], count, m_Tuples.Step(), m_IndexStep, m_TableStrides,
                                      copy);
            }
        });
    }

    void Run() const override
    {
        if (m_RunBytes == 4 && m_CopyShort && m_Picker.Outer() == 1 && m_Tuples.IsEven())
            return GatherWords();
        // Every index is checked before the threads start, and only once.
        auto* picks = reinterpret_cast<Size*>(m_Scratch);
        const auto* indices = Input<std::byte>(1);
        if (m_Tuples.IsEven())
            m_Picker.LocateAll(indices, m_Tuples.Count(), m_Tuples.Step(), m_IndexStep, m_TableStrides, picks);
        for (Size k = 0; !m_Tuples.IsEven() && k < m_Tuples.Count(); ++k)
            picks[k] = m_Picker.Locate(indices + m_Tuples[k], m_IndexStep, m_TableStrides);

        const auto* table = Input<std::byte>(0);
        auto* output = Output<std::byte>();
        const Size positions = m_Picker.Positions();
        const auto copy = [&](Size begin, Size end, unsigned /*thread*/) {
            constexpr std::uint64_t zero = 0;
            const Size runBytes = m_RunBytes;
            for (Size block = begin / positions; block * positions < end; ++block)
            {
                const Size* pick = picks + block / m_Picker.Outer() * positions;
                const Size last = std::min(end - block * positions, positions);
                std::byte* const blockTo = output + m_BlocksTo[block];
                const Size from = m_BlocksFrom[block];
                const Size first = std::max<Size>(begin - block * positions, 0);
                if (m_CopyShort)
                    m_CopyShort(blockTo + m_PositionsTo[first], m_PositionsTo.Step(), table + from, pick + first,
                                last - first);
                for (Size k = first; !m_CopyShort && k < last; ++k)
                {
                    std::byte* to = blockTo + m_PositionsTo[k];
                    if (pick[k] == Picker::Skipped)
                        CopyRows(m_Clear, m_ElementSize, to, &zero, 0, m_Clear.Rows(), 0, m_Clear.RowLength());
                    else if (runBytes > 0)
                        std::memcpy(to, table + from + pick[k], static_cast<std::size_t>(runBytes));
                    else if (m_Layer.dequantize)
                        DequantizeSlice(reinterpret_cast<float*>(to), from + pick[k]);
                    else
                        CopyRows(m_Copy, m_ElementSize, to, table + from + pick[k], 0, m_Copy.Rows(), 0,
                                 m_Copy.RowLength());
                }
            }
        };
        const KernelCost cost =
            m_Layer.dequantize ? KernelCost{.startCycles = 30, .cyclesPerStep = 1.0 / FloatSize}
                               : KernelCost{.startCycles = 4, .cyclesPerStep = 1 / GetCpuModel().copyBytesPerCycle};
        Split(m_BlocksTo.Count() * positions, cost.Of(m_Picker.Inner() * m_ElementSize), copy);
    }

    const GatherDescriptor& m_Layer = *m_Operation.As<GatherDescriptor>();
    const TensorShape& m_Table = m_InputInfo.GetShape();
    const TensorShape& m_Output = m_OutputInfo.GetShape();
    TensorShape m_Indices;
    Picker m_Picker;
    const Size m_ElementSize = GetDataTypeSize(m_OutputInfo.GetDataType());
    const std::vector<float> m_Scales = m_InputInfo.GetQuantizationScales();
    Size m_ScaleRun = 0; ///< How many elements in a row share a scale.

    ByteStrides m_TableStrides = {};
    Size m_IndexStep = 0;
    AxisOffsets m_Tuples;
    // A block is one index of the batch and outer axes.
    AxisOffsets m_BlocksFrom;
    AxisOffsets m_BlocksTo;
    AxisOffsets m_PositionsTo;
    LoopNest m_Copy;
    LoopNest m_Clear;
    Size m_RunBytes = 0; ///< Of a slice, or 0 if it is dequantized, or strided on either side.
    ShortCopy m_CopyShort = nullptr;
};

const char* CheckDequantizingGather(const Query& query)
{
    const TensorInfo& table = query.op.Input(0).info;
    const bool isNarrow = table.IsQuantized() && GetDataTypeSize(table.GetDataType()) == 1;
    return query.op.head.As<GatherDescriptor>()->dequantize && isNarrow ? nullptr
                                                                        : "it dequantizes only tables of 8 or 4 bits";
}

} // namespace

const WorkloadType workload::gather = {.make = Make<GatherWorkload>};
const WorkloadType workload::dequantizingGather = {.check = CheckDequantizingGather, .make = Make<GatherWorkload>};

} // namespace ulna::cpu
