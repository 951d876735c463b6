// The workload of Attention and DecoderAttention. It finds the keys that count for each query, and leaves the
// arithmetic to the cheaper of the methods in AttentionMethods.hpp.
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/sequence/AttentionMethods.hpp"

namespace ulna::cpu
{
namespace
{

static_assert(MaxMasks == AttentionDescriptor::maxMasks);

class AttentionWorkload final : public CpuWorkload
{
public:
    explicit AttentionWorkload(const Setup& setup) : CpuWorkload(setup)
    {
        const auto* decoder = setup.op.head.As<DecoderAttentionDescriptor>();
        m_HasLengths = decoder != nullptr;
        m_Layer = decoder ? *decoder : DecoderAttentionDescriptor{*setup.op.head.As<AttentionDescriptor>(), false};
        m_FirstMask = decoder ? At::FirstMask(m_Layer) : At::positions;
        const auto masks = static_cast<Size>(setup.op.slots.size() - m_FirstMask);
        const AttentionDescriptor& shared = m_Layer.layer;
        // The bounds keep the scale normal and finite when the kernel changes its base.
        const bool isPlain =
            masks == 0 && !(m_Layer.softcap > 0) && !m_Layer.hasSinks && shared.scale > 1e-30F && shared.scale < 1e30F;
        m_Run.rules = {shared.scale, m_Layer.softcap, shared.fill, shared.zeroesNaN, isPlain, 0, masks};
        for (unsigned k = 0; k < masks; ++k)
            m_Run.masks[k].isBoolean = setup.op.Input(m_FirstMask + k).info.GetDataType() == DataType::Boolean;
    }

private:
    using At = DecoderAttentionInputs;

    bool Adapt(const Layer& layer) override
    {
        const TensorShape& output = m_OutputInfo.GetShape();
        const TensorShape& keys = layer.GetInputs()[1].info.GetShape();
        if (keys.GetNumElements() == 0)
            return false;
        m_Sizes = {.batch = output[0],
                   .queries = output[1],
                   .keys = keys[1],
                   .keyHeads = keys[2],
                   .group = output[2] / keys[2],
                   .depth = keys[3],
                   .width = output[3]};
        m_Streamed = StreamedAttention(m_Kernels, m_Sizes);
        m_Packed = PackedAttention(m_Kernels, m_Sizes);
        // Only the GEMM sums a very deep product in blocks.
        m_Streams = m_Sizes.depth <= LongSum && m_Streamed.CyclesPerKey() < m_Packed.CyclesPerKey();
        m_KernelName = m_Streams ? "streamed attention" : "packed attention";

        // The threads' scratch is followed by the ranges, and then by what the method shares between its threads.
        const Size each = m_Streams ? m_Streamed.ThreadScratchBytes() : m_Packed.ThreadScratchBytes();
        m_Run.threadScratchBytes = RoundUp(each, CacheLineBytes);
        m_RangesOffset = Threads() * m_Run.threadScratchBytes;
        m_SharedOffset = m_RangesOffset + RoundUp(CountQueries() * Size{sizeof(KeyRange)}, CacheLineBytes);
        m_ScratchBytes = m_SharedOffset + (m_Streams ? m_Streamed.SharedScratchBytes() : 0);
        return true;
    }

    void Configure() override
    {
        const auto lay = [](auto& tensor, const ByteStrides& strides) {
            tensor = {nullptr, strides[0], strides[1], strides[2]};
        };
        lay(m_Run.queries, InputStrides(0, FloatSize));
        lay(m_Run.keys, InputStrides(1, FloatSize));
        lay(m_Run.values, InputStrides(2, FloatSize));
        lay(m_Run.output, OutputStrides(FloatSize));
        m_Run.valueStride = m_Sizes.width == 1 ? 1 : InputStrides(2, FloatSize)[3];
        m_MaskHeads = 0;
        m_MasksVaryByQuery = false;
        for (unsigned k = 0; k < m_Run.rules.maskCount; ++k)
        {
            AttentionMask& mask = m_Run.masks[k];
            mask.strides = InputStrides(m_FirstMask + k, mask.isBoolean ? 1 : FloatSize);
            m_MaskHeads = std::max(m_MaskHeads, mask.strides[AttentionMask::Heads] == 0 ? 1 : m_Sizes.Heads());
            m_MasksVaryByQuery |= mask.strides[AttentionMask::Queries] != 0;
        }
        for (unsigned k = 0; m_HasLengths && k < m_CountStrides.size(); ++k)
            m_CountStrides[k] = InputStrides(At::positions + k, sizeof(std::int32_t))[0];
    }

    Size CountQueries() const { return m_Sizes.batch * m_Sizes.queries; }

    /// What the descriptor lets a query see, before the masks. The counts are the positions and the lengths.
    KeyRange FindSeen(const std::array<const std::int32_t*, 2>& counts, Size sample, Size query) const
    {
        if (!m_HasLengths)
            return {0, m_Sizes.keys};
        const Size next = counts[0][sample * m_CountStrides[0]] + query + 1;
        const Size length = std::min<Size>(counts[1][sample * m_CountStrides[1]], m_Sizes.keys);
        const KeyRange seen = {m_Layer.window > 0 ? std::max<Size>(next - m_Layer.window, 0) : 0,
                               m_Layer.causal ? std::min(length, next) : length};
        return seen.begin < seen.end ? seen : KeyRange{};
    }

    /// Leaves out the keys at either end that the masks hide from every head.
    KeyRange Trim(const AttentionRun& run, KeyRange seen, Size sample, Size query) const
    {
        KeyRange kept = {};
        for (Size head = 0; head < m_MaskHeads && kept.end - kept.begin < seen.end - seen.begin; ++head)
        {
            std::array<MaskRows, MaxMasks> masks = {};
            for (Size k = 0; k < run.rules.maskCount; ++k)
                masks[k] = run.masks[k].From(sample, head, query, AttentionMask::Heads);
            kept = Hull(kept, m_Kernels.attention->trimHidden(run.rules, masks.data(), seen));
        }
        return kept;
    }

    void FindRanges(const AttentionRun& run, KeyRange* ranges) const
    {
        std::array<const std::int32_t*, 2> counts = {};
        if (m_HasLengths)
            counts = {Input<std::int32_t>(At::positions), Input<std::int32_t>(At::lengths)};
        const bool varies = m_MasksVaryByQuery || m_Layer.causal || m_Layer.window > 0;
        const KernelCost cost = {.startCycles = 10, .cyclesPerStep = 2};
        const Size steps = varies ? m_MaskHeads * DivideUp(m_Sizes.keys, m_Kernels.lanes) : 0;
        Split(CountQueries(), cost.Of(steps), [&](Size begin, Size end, unsigned) {
            for (Size index = begin; index < end; ++index)
            {
                const Size sample = index / m_Sizes.queries;
                const Size query = index % m_Sizes.queries;
                if (!varies && query > 0 && index > begin)
                    ranges[index] = ranges[index - 1];
                else if (const KeyRange seen = FindSeen(counts, sample, query); m_MaskHeads == 0)
                    ranges[index] = seen;
                else
                    ranges[index] = Trim(run, seen, sample, query);
            }
        });
    }

    void Run() const override
    {
        if (m_OutputInfo.GetNumElements() == 0)
            return;
        AttentionRun run = m_Run;
        run.queries.first = Input(0);
        run.keys.first = Input(1);
        run.values.first = Input(2);
        run.output.first = Output();
        run.sinks = m_Layer.hasSinks ? Input(At::sinks) : nullptr;
        for (unsigned k = 0; k < run.rules.maskCount; ++k)
            run.masks[k].elements = Input<void>(m_FirstMask + k);
        run.threadScratch = m_Scratch;
        run.sharedScratch = m_Scratch + m_SharedOffset;

        auto* ranges = reinterpret_cast<KeyRange*>(m_Scratch + m_RangesOffset);
        FindRanges(run, ranges);
        run.ranges = ranges;
        for (Size index = 0; index < CountQueries(); ++index)
            run.longestRange = std::max(run.longestRange, ranges[index].end - ranges[index].begin);
        m_Streams ? m_Streamed.Run(*this, run) : m_Packed.Run(*this, run, m_PackedHeads);
    }

    DecoderAttentionDescriptor m_Layer; ///< For a plain Attention it has no limits.
    bool m_HasLengths = false;
    unsigned m_FirstMask = 0;

    AttentionSizes m_Sizes = {};
    StreamedAttention m_Streamed;
    PackedAttention m_Packed;
    bool m_Streams = false;
    Size m_RangesOffset = 0;
    Size m_SharedOffset = 0;

    AttentionRun m_Run = {}; ///< All but the addresses and the ranges.
    std::array<Size, 2> m_CountStrides = {};
    Size m_MaskHeads = 0; ///< How many heads have masks of their own: none, one for all, or each.
    bool m_MasksVaryByQuery = false;
    mutable HeldBlocks m_PackedHeads;
};

const char* CheckAttention(const Query& query)
{
    return query.op.Input(1).info.GetNumElements() == 0 ? "its keys are empty" : nullptr;
}

} // namespace

const WorkloadType workload::attention = {.check = CheckAttention, .make = Make<AttentionWorkload>};

} // namespace ulna::cpu
