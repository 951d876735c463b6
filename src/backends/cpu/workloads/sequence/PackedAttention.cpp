#include "backends/cpu/workloads/gemm/Macrokernel.hpp"
#include "backends/cpu/workloads/sequence/AttentionMethods.hpp"

#include <bit>
#include <cmath>

namespace ulna::cpu
{
namespace
{

/// A multiple of the usual tiles' heights.
constexpr Size BlockRows = 24;
constexpr Size CacheLine = CacheLineBytes / FloatSize;

Size PackedSize(const Panels& panels) { return RoundUp(panels.TotalBytes() / FloatSize, CacheLine); }

KeyRange HullOf(const KeyRange* ranges, Size count)
{
    KeyRange hull = {};
    for (Size k = 0; k < count; ++k)
        hull = Hull(hull, ranges[k]);
    return hull;
}

/// Asks for some rows of one head to be brought into L2. GCC drops a call of a function that only prefetches, so this
/// and its caller are inlined.
template <typename Float>
[[gnu::always_inline]] inline void PrefetchRows(const HeadTensor<Float>& tensor, Size sample, Size head, KeyRange rows,
                                                Size length)
{
    for (Size row = rows.begin; row < rows.end; ++row)
    {
        for (Size column = 0; column < length; column += CacheLine)
            __builtin_prefetch(tensor.At(sample, row, head) + column, 0, 2);
    }
}

} // namespace

/// Some queries of one head.
struct PackedAttention::Block
{
    Size sample;
    Size head;
    Size first;
    Size rows;
    /// Whether to prefetch the same rows of the next head. A head's rows lie too far apart for the core to do that.
    bool prefetches = false;
};

/// Each has room for all the keys, though only those that count are written.
struct PackedAttention::Buffers
{
    float* keys;
    float* values;
    float* scores;
};

PackedAttention::PackedAttention(const Kernels& kernels, const AttentionSizes& sizes)
    : m_Kernels(&kernels), m_Sizes(sizes),
      // An odd number of cache lines, so that a tile's rows do not compete for one set.
      m_ScoreStride((DivideUp(sizes.keys + kernels.lanes, CacheLine) | 1) * CacheLine),
      m_Keys(ChooseFloatMicrokernel(kernels, sizes.keys), sizes.keys, sizes.depth),
      m_Values(ChooseFloatMicrokernel(kernels, sizes.width), sizes.width, sizes.keys)
{}

/// In multiply-adds of whole vectors, which are about a cycle each.
double PackedAttention::CyclesPerScore() const
{
    const Size lanes = m_Kernels->lanes;
    return static_cast<double>(SoftmaxCycles + m_Sizes.depth + RoundUp(m_Sizes.width, lanes)) /
           static_cast<double>(lanes);
}

double PackedAttention::CyclesPerKey() const
{
    // Packing transposes a key and copies a value. To measure it, profile 1,000 keys with 8 and with 24 queries, and
    // extend the line to none. A tile of one row waits for its loads as long as two would take.
    constexpr double cyclesPerKeyElement = 1.25;
    constexpr double cyclesPerValueElement = 0.5;
    return cyclesPerKeyElement * static_cast<double>(m_Sizes.depth) +
           cyclesPerValueElement * static_cast<double>(m_Sizes.width) +
           CyclesPerScore() * static_cast<double>(m_Sizes.group * std::max<Size>(m_Sizes.queries, 2));
}

Size PackedAttention::ThreadScratchBytes() const
{
    return (PackedSize(m_Keys) + PackedSize(m_Values) + BlockRows * m_ScoreStride) * FloatSize;
}

PackedAttention::Buffers PackedAttention::BuffersAt(float* scratch) const
{
    return {scratch, scratch + PackedSize(m_Keys), scratch + PackedSize(m_Keys) + PackedSize(m_Values)};
}

/// Calls use(panel, address, firstColumn) for each panel of the values, cut down to some keys. A panel starts with a
/// row of biases, so the row before the first key is 0 meanwhile.
template <typename Use>
void PackedAttention::WithValues(float* packed, KeyRange keys, const Use& use) const
{
    const Microkernel& kernel = m_Values.Kernel();
    for (Size column = 0; column < m_Sizes.width; column += kernel.nr, packed += m_Values.PanelBytes() / FloatSize)
    {
        const Size columns = std::min(kernel.nr, m_Sizes.width - column);
        const Size width = RoundUp(columns, kernel.unit);
        float* biases = packed + keys.begin * width;
        std::array<float, MaxTileVectors * MaxLanes> saved; // Only what is written is read.
        const Size borrowed = keys.begin > 0 ? width : 0;
        std::copy_n(biases, borrowed, saved.begin());
        std::fill_n(biases, width, 0.0F);
        use(Panels(kernel, columns, keys.end - keys.begin), biases, column);
        std::copy_n(saved.begin(), borrowed, biases);
    }
}

void PackedAttention::Pack(const AttentionRun& run, const Block& block, const Buffers& buffers) const
{
    const KeyRange keys = HullOf(run.ranges + block.sample * m_Sizes.queries, m_Sizes.queries);
    if (keys.end == 0)
        return;
    const Size keyHead = block.head / m_Sizes.group;
    const Size nr = m_Keys.Kernel().nr;
    m_Keys.Pack(buffers.keys + keys.begin / nr * m_Keys.PanelBytes() / FloatSize,
                {.weights = run.keys.At(block.sample, 0, keyHead), .columnStride = run.keys.positionStride},
                keys.begin / nr, DivideUp(keys.end, nr));
    const float* values = run.values.At(block.sample, keys.begin, keyHead);
    WithValues(buffers.values, keys, [&](const Panels& panel, float* to, Size column) {
        panel.Pack(to,
                   {.weights = values + column * run.valueStride,
                    .columnStride = run.valueStride,
                    .depthStride = run.values.positionStride},
                   0, 1);
    });
}

/// Returns whether all the results are finite.
bool PackedAttention::TryBlock(const AttentionRun& run, const Block& block, const Buffers& buffers) const
{
    const KeyRange* ranges = run.ranges + block.sample * m_Sizes.queries + block.first;
    const KeyRange keys = HullOf(ranges, block.rows);
    float* output = run.output.At(block.sample, block.first, block.head);
    const Size outputStride = run.output.positionStride;
    if (keys.end == 0)
    {
        for (Size r = 0; r < block.rows; ++r)
            std::fill_n(output + r * outputStride, m_Sizes.width, 0.0F);
        return true;
    }

    // The prefetches are spread over the steps below, so that each step hides some of them.
    const bool isLastHead = block.head + 1 == m_Sizes.Heads();
    const auto prefetch = [&](const auto& tensor, Size group, Size positions,
                              Size length) __attribute__((always_inline)) {
        const Size head = isLastHead ? 0 : block.head + 1;
        if (block.prefetches && head % group == 0)
            PrefetchRows(tensor, block.sample + isLastHead, head / group,
                         {block.first, std::min(block.first + block.rows, positions)}, length);
    };
    prefetch(run.keys, m_Sizes.group, keys.end, m_Sizes.depth);

    // As many panels of keys as fill half of L1 meet all the rows.
    const Size nr = m_Keys.Kernel().nr;
    const Size step = std::max<Size>(GetCpuModel().l1Bytes / 2 / m_Keys.PanelBytes(), 1);
    const float* queries = run.queries.At(block.sample, block.first, block.head);
    {
        Macrokernel macrokernel(m_Keys);
        for (Size panel = keys.begin / nr, end = DivideUp(keys.end, nr); panel < end; panel += step)
        {
            PanelRange range = m_Keys.Range(buffers.keys, panel, std::min(panel + step, end));
            // The scores have room for whole vectors, which are quicker to store.
            range.columns = RoundUp(range.columns, m_Kernels->lanes);
            macrokernel.Multiply(
                {block.rows, queries, run.queries.positionStride, buffers.scores + panel * nr, m_ScoreStride}, range);
        }
    }

    prefetch(run.values, m_Sizes.group, keys.end, run.valueStride == 1 ? m_Sizes.width : 0);
    std::array<TermTotal, BlockRows> totals; // Only what is written is read.
    ScoreRows scores = {block.rows, buffers.scores + keys.begin, m_ScoreStride, keys, ranges, {}, totals.data()};
    for (Size k = 0; k < run.rules.maskCount; ++k)
        scores.masks[k] = run.masks[k].From(block.sample, block.head, block.first, AttentionMask::Queries);
    m_Kernels->attention->weigh(run.rules, scores);

    prefetch(run.queries, 1, m_Sizes.queries, m_Sizes.depth);
    prefetch(run.output, 1, m_Sizes.queries, m_Sizes.width);
    WithValues(buffers.values, keys, [&](const Panels& panel, const float* packed, Size column) {
        Macrokernel(panel).Multiply({block.rows, scores.scores, m_ScoreStride, output + column, outputStride},
                                    panel.All(packed));
    });
    return m_Kernels->attention->divide(run.rules, {.rows = block.rows,
                                                    .parts = 1,
                                                    .width = m_Sizes.width,
                                                    .totals = totals.data(),
                                                    .sums = output,
                                                    .sumStride = outputStride,
                                                    .output = output,
                                                    .outputStride = outputStride,
                                                    .sinks = run.sinks ? run.sinks + block.head : nullptr,
                                                    .sinkStride = 0});
}

/// A row has terms of 0 for the keys that only its neighbours see. That is harmless unless their values are not finite,
/// or the row sees no key at all. Both show in the results, and the rows are then computed one by one.
void PackedAttention::RunBlock(const AttentionRun& run, const Block& block, const Buffers& buffers) const
{
    if (TryBlock(run, block, buffers))
        return;
    const KeyRange* ranges = run.ranges + block.sample * m_Sizes.queries + block.first;
    const KeyRange all = HullOf(ranges, block.rows);
    for (Size r = 0; r < block.rows; ++r)
    {
        const float* result = run.output.At(block.sample, block.first + r, block.head);
        const bool seesAll = ranges[r].begin == all.begin && ranges[r].end == all.end;
        if (!seesAll && !std::all_of(result, result + m_Sizes.width, [](float x) { return std::isfinite(x); }))
            TryBlock(run, {block.sample, block.head, block.first + r, 1}, buffers);
    }
}

void PackedAttention::Run(const CpuWorkload& workload, const AttentionRun& argument, HeldBlocks& packedHeads) const
{
    AttentionRun run = argument;
    run.rules.headroom = static_cast<float>(std::bit_width(static_cast<std::uint64_t>(run.longestRange)));
    packedHeads.Forget(workload.Threads());
    const Size blocks = DivideUp(m_Sizes.queries, BlockRows);
    const Size heads = m_Sizes.Heads();
    // Operands that fit in L2 are likely to be there still, since the layers before have just written them.
    const Size operandBytes = m_Sizes.batch * FloatSize * (m_Sizes.depth + m_Sizes.width) *
                              (m_Sizes.queries * heads + m_Sizes.keys * m_Sizes.keyHeads);
    const Size prefetchingHeads = operandBytes > GetCpuModel().l2Bytes ? m_Sizes.batch * heads - 1 : 0;
    const auto runBlocks = [&](Size begin, Size end, unsigned thread) {
        const Buffers buffers = BuffersAt(run.ScratchOf<float>(thread));
        for (Size index = begin; index < end; ++index)
        {
            const Size first = index % blocks * BlockRows;
            const Block block = {index / blocks / heads, index / blocks % heads, first,
                                 std::min(BlockRows, m_Sizes.queries - first), index / blocks < prefetchingHeads};
            if (packedHeads.Replace(thread, index / blocks / m_Sizes.group))
                Pack(run, block, buffers);
            RunBlock(run, block, buffers);
        }
    };
    const Size scores = std::min(BlockRows, m_Sizes.queries) * (run.longestRange + m_Kernels->lanes);
    workload.Split(m_Sizes.batch * heads * blocks, CyclesPerScore() * static_cast<double>(scores), runBlocks);
}

} // namespace ulna::cpu
