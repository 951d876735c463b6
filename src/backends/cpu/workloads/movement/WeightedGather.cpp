// A Gather of a table's rows, a Mul by a weight for each row, and a Reduce that sums some of them, in one pass. That is
// how GridSample, RoiAlign and DeformConv interpolate.
#include "backends/common/Picker.hpp"
#include "backends/cpu/workloads/Workloads.hpp"

namespace ulna::cpu
{
namespace
{

class WeightedGatherWorkload final : public CpuWorkload
{
public:
    explicit WeightedGatherWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Addressing(setup.op.head.As<GatherDescriptor>()->addressing),
          m_Picker(m_Addressing, m_InputInfo.GetShape(), setup.op.Input(1).info), m_TableSlot(setup.op.Slot(0)),
          m_IndexSlot(setup.op.Slot(1)), m_WeightSlot(setup.op.weightSlot.value()),
          m_IndexBytes(GetDataTypeSize(setup.op.Input(1).info.GetDataType()))
    {}

private:
    bool Adapt(const Layer& layer) override
    {
        const std::vector<Layer>& parts = layer.GetParts();
        const TensorInfo& indices = parts[0].GetInputs()[1].info;
        m_Indices = indices.GetShape();
        m_Picker = Picker(m_Addressing, m_InputInfo.GetShape(), indices);
        m_ScratchBytes = m_Picker.Positions() * Size{sizeof(Size)};
        return IsWeightedGather(parts[0], parts[1], parts[2]);
    }

    void Configure() override
    {
        TensorShape points = m_OutputInfo.GetShape();
        points[points.GetNumDimensions() - 1] = 1;
        const ByteStrides indices = DenseStrides(m_Indices, 1);
        m_Points = LoopNest(points, {OutputStrides(FloatSize), indices});
        const LoopNest terms(ReducedShape(m_Indices, points), {indices});
        m_Terms.clear();
        for (Size k = 0; k < terms.Rows() * terms.RowLength(); ++k)
            m_Terms.push_back(terms.OffsetsOfRow(k / terms.RowLength())[0] +
                              k % terms.RowLength() * terms.ElementStride(0));
    }

    void Run() const override
    {
        const Size channels = m_InputInfo.GetShape()[1];
        auto* picks = reinterpret_cast<Size*>(m_Scratch);
        m_Picker.LocateAll(Input<std::byte>(m_IndexSlot), m_Picker.Positions(), m_IndexBytes, m_IndexBytes,
                           {channels, 1}, picks);
        const float* table = Input(m_TableSlot);
        const float* weights = Input(m_WeightSlot);
        float* output = Output();
        const auto cycles = static_cast<double>(std::ssize(m_Terms) * (2 + DivideUp(channels, m_Kernels.lanes)));
        SplitLoops(m_Points, cycles, [&](Size begin, Size end, Size first, Size count) {
            for (Size row = begin; row < end; ++row)
            {
                const LoopNest::Offsets at = m_Points.OffsetsOfRow(row);
                const Size index = at[1] + first * m_Points.ElementStride(1);
                GetKernels(channels).sumPicks({.table = table,
                                               .picks = picks + index,
                                               .weights = weights + index,
                                               .terms = m_Terms.data(),
                                               .termCount = std::ssize(m_Terms),
                                               .points = count,
                                               .pointStep = m_Points.ElementStride(1),
                                               .output = output + at[0] + first * m_Points.ElementStride(0),
                                               .outputStride = m_Points.ElementStride(0),
                                               .channels = channels});
            }
        });
    }

    const Addressing m_Addressing;
    Picker m_Picker;
    const unsigned m_TableSlot;
    const unsigned m_IndexSlot;
    const unsigned m_WeightSlot;
    const Size m_IndexBytes;
    TensorShape m_Indices;
    LoopNest m_Points;         ///< Over the output and the indices, in elements.
    std::vector<Size> m_Terms; ///< Among the indices, from a point's first.
};

} // namespace

const WorkloadType workload::weightedGather = {.make = Make<WeightedGatherWorkload>};

} // namespace ulna::cpu
