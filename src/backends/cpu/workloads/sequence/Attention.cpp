// Attention, one block of queries at a time: their scores are made, masked, normalised and used while they are in
// cache. Each thread packs the keys and values of the head that it is on, so no thread waits for another.
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/gemm/Macrokernel.hpp"
#include "backends/cpu/workloads/sequence/RowMath.hpp"

#include <cmath>

namespace ulna::cpu
{
namespace
{

// The axes of the queries, keys, values and output.
constexpr unsigned BatchAxis = 0;
constexpr unsigned PositionAxis = 1;
constexpr unsigned HeadAxis = 2;
constexpr unsigned DepthAxis = 3;

constexpr unsigned FirstMask = 3;
/// A multiple of the usual tiles' heights.
constexpr Size BlockRows = 24;
constexpr Size CacheLine = 16; ///< In floats.

/// Multiplies a block by the keys or the values of one head. As many panels as fill half of L1 meet all its rows.
void MultiplyHead(const Panels& panels, const void* packed, MatrixBlock block)
{
    const Size step = std::max<Size>(GetCpuModel().l1Bytes / 2 / panels.PanelBytes(), 1);
    Macrokernel macrokernel(panels);
    for (Size panel = 0; panel < panels.Count(); panel += step)
    {
        const PanelRange range = panels.Range(packed, panel, std::min(panel + step, panels.Count()));
        macrokernel.Multiply(block, range);
        block.output = static_cast<float*>(block.output) + range.columns;
    }
}

Size PackedSize(const Panels& panels) { return RoundUp(panels.TotalBytes() / FloatSize, CacheLine); }

class AttentionWorkload final : public CpuWorkload
{
public:
    explicit AttentionWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Layer(*setup.op.head.As<AttentionDescriptor>())
    {
        for (unsigned slot = FirstMask; slot < setup.op.slots.size(); ++slot)
            m_Masks.push_back({slot, setup.op.Input(slot).info.GetDataType() == DataType::Boolean});
    }

private:
    struct Mask
    {
        unsigned slot;
        bool isBoolean;
        ByteStrides strides = {}; ///< In elements, for [batch, head, query, key].
    };

    /// Some queries of one head.
    struct Block
    {
        Size batch;
        Size head;
        Size first;
        Size rows;
    };

    using Addresses = std::array<const void*, FirstMask + AttentionDescriptor::maxMasks>;

    bool Adapt(const Layer& layer) override
    {
        m_Shape = m_OutputInfo.GetShape();
        m_KeyShape = layer.GetInputs()[1].info.GetShape();
        m_Length = m_KeyShape[PositionAxis];
        // An odd number of cache lines, so that a tile's rows do not compete for one set.
        m_ScoreStride = (DivideUp(m_Length, CacheLine) | 1) * CacheLine;
        m_Keys = Panels(ChooseFloatMicrokernel(m_Kernels, m_Length), m_Length, m_KeyShape[DepthAxis]);
        m_Values = Panels(ChooseFloatMicrokernel(m_Kernels, m_Shape[DepthAxis]), m_Shape[DepthAxis], m_Length);
        ReserveThreadScratch((PackedSize(m_Keys) + PackedSize(m_Values) + BlockRows * m_ScoreStride) * FloatSize);
        return true;
    }

    void Configure() override
    {
        for (unsigned slot = 0; slot < FirstMask; ++slot)
            m_Strides[slot] = InputStrides(slot, FloatSize);
        m_OutputStrides = OutputStrides(FloatSize);
        for (Mask& mask : m_Masks)
            mask.strides = InputStrides(mask.slot, mask.isBoolean ? 1 : FloatSize);
    }

    void Apply(const Mask& mask, const void* elements, const Block& block, RowMath::Target scores) const
    {
        const ByteStrides& strides = mask.strides;
        const Size offset = block.batch * strides[0] + block.head * strides[1] + block.first * strides[2];
        if (!mask.isBoolean)
            return RowMath{m_Kernels, block.rows}.Binary(m_Kernels.binary.add, m_Length, scores,
                                                         {static_cast<const float*>(elements) + offset, strides[2]},
                                                         scores, {}, strides[3] == 0);
        for (Size r = 0; r < block.rows; ++r)
        {
            const auto* conditions = static_cast<const unsigned char*>(elements) + offset + r * strides[2];
            if (strides[3] != 0)
                m_Kernels.fillWhereFalse(scores[r], conditions, m_Length, m_Layer.fill);
            else if (*conditions == 0)
                std::fill_n(scores[r], m_Length, m_Layer.fill);
        }
    }

    /// Turns the scores into attention weights: scale, masks, softmax.
    void Weigh(const Addresses& inputs, const Block& block, RowMath::Target scores) const
    {
        const RowMath math = {m_Kernels, block.rows};
        if (!m_Masks.empty() && m_Layer.scale != 1)
            math.WithScalar(m_Kernels.binary.mul, m_Length, scores, m_Layer.scale, scores);
        for (const Mask& mask : m_Masks)
            Apply(mask, inputs[mask.slot], block, scores);
        math.Unary(m_Kernels.softmax, m_Length, scores, scores, m_Masks.empty() ? m_Layer.scale : 1);
        for (Size r = 0; m_Layer.zeroesNaN && r < block.rows; ++r)
        {
            // A row's weights are all NaN if any is.
            if (std::isnan(*scores[r]))
                std::fill_n(scores[r], m_Length, 0.0F);
        }
    }

    void RunBlock(const Addresses& inputs, float* output, const Block& block, unsigned thread) const
    {
        auto* keys = ThreadScratch<float>(thread);
        float* values = keys + PackedSize(m_Keys);
        float* scores = values + PackedSize(m_Values);
        const auto headOf = [&](unsigned slot, Size head) {
            return static_cast<const float*>(inputs[slot]) + block.batch * m_Strides[slot][BatchAxis] +
                   head * m_Strides[slot][HeadAxis];
        };

        const Size keyHead = block.head / (m_Shape[HeadAxis] / m_KeyShape[HeadAxis]);
        if (m_PackedHeads.Replace(thread, block.batch * m_KeyShape[HeadAxis] + keyHead))
        {
            m_Keys.Pack(keys, {.weights = headOf(1, keyHead), .columnStride = m_Strides[1][PositionAxis]}, 0,
                        m_Keys.Count());
            m_Values.Pack(values,
                          {.weights = headOf(2, keyHead), .columnStride = 1, .depthStride = m_Strides[2][PositionAxis]},
                          0, m_Values.Count());
        }

        const Size queryStride = m_Strides[0][PositionAxis];
        MultiplyHead(
            m_Keys, keys,
            {block.rows, headOf(0, block.head) + block.first * queryStride, queryStride, scores, m_ScoreStride});
        Weigh(inputs, block, {scores, m_ScoreStride});
        output += block.batch * m_OutputStrides[BatchAxis] + block.head * m_OutputStrides[HeadAxis] +
                  block.first * m_OutputStrides[PositionAxis];
        MultiplyHead(m_Values, values, {block.rows, scores, m_ScoreStride, output, m_OutputStrides[PositionAxis]});
    }

    void Run() const override
    {
        Addresses inputs = {};
        for (unsigned slot = 0; slot < m_Data.m_Inputs.size(); ++slot)
            inputs[slot] = Input<void>(slot);
        float* output = Output();
        m_PackedHeads.Forget(Threads());

        const Size queries = m_Shape[PositionAxis];
        const Size blocks = DivideUp(queries, BlockRows);
        const Size heads = m_Shape[HeadAxis];
        const auto runBlocks = [&](Size begin, Size end, unsigned thread) {
            for (Size index = begin; index < end; ++index)
            {
                const Size first = index % blocks * BlockRows;
                RunBlock(inputs, output,
                         {index / blocks / heads, index / blocks % heads, first, std::min(BlockRows, queries - first)},
                         thread);
            }
        };
        const double cyclesPerVector = 10 + (static_cast<double>(m_KeyShape[DepthAxis]) + m_Shape[DepthAxis]) / 2;
        const Size vectors = std::min(BlockRows, queries) * DivideUp(m_Length, m_Kernels.lanes);
        Split(m_Shape[BatchAxis] * heads * blocks, cyclesPerVector * static_cast<double>(vectors), runBlocks);
    }

    const AttentionDescriptor m_Layer;
    TensorShape m_Shape;
    TensorShape m_KeyShape;
    Size m_Length = 0; ///< Of the keys.
    Size m_ScoreStride = 0;
    Panels m_Keys;
    Panels m_Values;
    std::vector<Mask> m_Masks;
    std::array<ByteStrides, FirstMask> m_Strides = {};
    ByteStrides m_OutputStrides = {};
    mutable HeldBlocks m_PackedHeads;
};

const char* CheckAttention(const Query& query)
{
    if (query.op.head.GetKind() != LayerKind::Attention)
        return "it has no kernel for this kind of layer";
    return query.op.Input(1).info.GetNumElements() == 0 ? "its keys are empty" : nullptr;
}

} // namespace

const WorkloadType workload::attention = {.check = CheckAttention, .make = Make<AttentionWorkload>};
const WorkloadType workload::rotary = workload::attention;

} // namespace ulna::cpu
