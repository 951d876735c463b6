#include "backends/cpu/workloads/sequence/AttentionMethods.hpp"

namespace ulna::cpu
{
namespace
{

/// A part is short enough to sum in float32 (see SumBlock), and long enough to repay its softmax's start and end.
constexpr Size Log2OfPartKeys = 7;
constexpr Size PartKeys = Size{1} << Log2OfPartKeys;
constexpr Size PartScoreStride = PartKeys + MaxLanes;

} // namespace

/// Some keys of one query, for some neighbouring key heads.
struct StreamedAttention::Part
{
    Size sample;
    Size query;
    Size index; ///< Among the query's parts.
    Size firstKeyHead;
    Size keyHeads;
    KeyRange keys; ///< {0, 0} if the query has fewer parts.
};

StreamedAttention::StreamedAttention(const Kernels& kernels, const AttentionSizes& sizes)
    : m_Kernels(&kernels), m_Sizes(sizes), m_MostParts(DivideUp(sizes.keys, PartKeys)),
      m_SumStride(RoundUp(sizes.width, MaxLanes))
{}

double StreamedAttention::CyclesPerKey() const
{
    // Besides its multiply-adds, a row sums the lanes of each product, and a tile loads and prefetches each vector.
    const double cyclesPerProduct = 3 + SoftmaxCycles / static_cast<double>(m_Kernels->lanes);
    constexpr double cyclesPerLoad = 0.75;
    const auto vectors =
        static_cast<double>(DivideUp(m_Sizes.depth, m_Kernels->lanes) + DivideUp(m_Sizes.width, m_Kernels->lanes));
    const auto tiles = static_cast<double>(DivideUp(m_Sizes.group, m_Kernels->attention->rowsTogether));
    return static_cast<double>(m_Sizes.queries) *
           (static_cast<double>(m_Sizes.group) * (vectors + cyclesPerProduct) + tiles * vectors * cyclesPerLoad);
}

Size StreamedAttention::ThreadScratchBytes() const { return m_Sizes.Heads() * PartScoreStride * FloatSize; }

Size StreamedAttention::CountRowParts() const
{
    return m_Sizes.batch * m_Sizes.queries * m_MostParts * m_Sizes.Heads();
}

Size StreamedAttention::SharedScratchBytes() const
{
    return CountRowParts() * (m_SumStride * FloatSize + Size{sizeof(TermTotal)});
}

/// The shared scratch has the weighted sums and then their totals, each as [batch, queries, parts, heads].
RowParts StreamedAttention::PartsOf(const AttentionRun& run, Size sample, Size query) const
{
    const KeyRange keys = run.ranges[sample * m_Sizes.queries + query];
    const Size first = (sample * m_Sizes.queries + query) * m_MostParts * m_Sizes.Heads();
    auto* sums = reinterpret_cast<float*>(run.sharedScratch);
    return {.rows = m_Sizes.Heads(),
            .parts = DivideUp(keys.end - keys.begin, PartKeys),
            .width = m_Sizes.width,
            .totals = reinterpret_cast<TermTotal*>(sums + CountRowParts() * m_SumStride) + first,
            .sums = sums + first * m_SumStride,
            .sumStride = m_SumStride,
            .output = run.output.At(sample, query, 0),
            .outputStride = run.output.headStride,
            .sinks = run.sinks,
            .sinkStride = 1};
}

void StreamedAttention::RunPart(const AttentionRun& run, const Part& part, const Part& next, float* scores) const
{
    const auto rowsOf = [](const HeadTensor<const float>& tensor, const Part& of, Size length) {
        return CacheRows{tensor.At(of.sample, of.keys.begin, of.firstKeyHead), of.keys.end - of.keys.begin,
                         tensor.positionStride, tensor.headStride, length};
    };
    const AttentionKernels& kernels = *m_Kernels->attention;
    // Where positions are contiguous, each element of a weighted sum is a dot product, like that of a query and a key.
    CacheRows values = rowsOf(run.values, part, m_Sizes.width);
    if (run.valueStride != 1)
        values = {values.first, m_Sizes.width, run.valueStride, values.headStride, values.positions};
    const auto multiplyValues = run.valueStride == 1 ? kernels.multiplyValues : kernels.multiplyKeys;
    const Size head = part.firstKeyHead * m_Sizes.group;
    kernels.multiplyKeys({.cache = rowsOf(run.keys, part, m_Sizes.depth),
                          .next = values,
                          .heads = part.keyHeads,
                          .group = m_Sizes.group,
                          .input = run.queries.At(part.sample, part.query, head),
                          .inputStride = run.queries.headStride,
                          .output = scores,
                          .outputStride = PartScoreStride});

    const RowParts parts = PartsOf(run, part.sample, part.query);
    const Size slot = part.index * parts.rows + head;
    ScoreRows rows = {
        part.keyHeads * m_Sizes.group, scores, PartScoreStride, part.keys, nullptr, {}, parts.totals + slot};
    for (Size k = 0; k < run.rules.maskCount; ++k)
        rows.masks[k] = run.masks[k].From(part.sample, head, part.query, AttentionMask::Heads);
    kernels.weigh(run.rules, rows);

    multiplyValues({.cache = values,
                    .next = rowsOf(run.keys, next, m_Sizes.depth),
                    .heads = part.keyHeads,
                    .group = m_Sizes.group,
                    .input = scores,
                    .inputStride = PartScoreStride,
                    .output = parts.sums + slot * m_SumStride,
                    .outputStride = m_SumStride});
}

void StreamedAttention::Run(const CpuWorkload& workload, const AttentionRun& argument) const
{
    AttentionRun run = argument;
    run.rules.headroom = Log2OfPartKeys;
    const Size parts = DivideUp(run.longestRange, PartKeys);

    // Heads that lie together are read together, unless that would leave threads idle. No result depends on this.
    const bool interleaves = std::abs(run.keys.headStride) < std::abs(run.keys.positionStride);
    const Size wanted = workload.Threads() == 1 ? 1 : 2 * workload.Threads();
    const Size perHead = std::max<Size>(m_Sizes.batch * parts * m_Sizes.queries, 1);
    const Size together = interleaves ? DivideUp(m_Sizes.keyHeads, DivideUp(wanted, perHead)) : 1;
    const Size sets = DivideUp(m_Sizes.keyHeads, together);

    // The queries come innermost, so that each after the first finds its keys in the cache.
    const auto partAt = [&](Size item) {
        const Size query = item % m_Sizes.queries;
        const Size index = item / m_Sizes.queries % parts;
        const Size set = item / m_Sizes.queries / parts;
        const Size keyHead = set % sets * together;
        const KeyRange all = run.ranges[set / sets * m_Sizes.queries + query];
        const Size begin = all.begin + index * PartKeys;
        return Part{set / sets,
                    query,
                    index,
                    keyHead,
                    std::min(together, m_Sizes.keyHeads - keyHead),
                    begin < all.end ? KeyRange{begin, std::min(begin + PartKeys, all.end)} : KeyRange{}};
    };
    const auto runParts = [&](Size begin, Size end, unsigned thread) {
        Part next = partAt(begin);
        for (Size item = begin; item < end; ++item)
        {
            const Part part = std::exchange(next, item + 1 < end ? partAt(item + 1) : Part{});
            if (part.keys.end > 0)
                RunPart(run, part, next, run.ScratchOf<float>(thread));
        }
    };
    const double cyclesPerKey = CyclesPerKey() / static_cast<double>(m_Sizes.queries);
    if (parts > 0)
        workload.Split(m_Sizes.batch * sets * parts * m_Sizes.queries,
                       cyclesPerKey * static_cast<double>(together * std::min(PartKeys, run.longestRange)), runParts);

    const auto join = [&](Size begin, Size end, unsigned) {
        for (Size index = begin; index < end; ++index)
        {
            const RowParts rows = PartsOf(run, index / m_Sizes.queries, index % m_Sizes.queries);
            if (rows.parts > 0)
                m_Kernels->attention->divide(run.rules, rows);
            for (Size head = 0; rows.parts == 0 && head < rows.rows; ++head)
                std::fill_n(rows.output + head * rows.outputStride, rows.width, 0.0F);
        }
    };
    const KernelCost rowPart = {.startCycles = 20, .cyclesPerStep = 4};
    workload.Split(m_Sizes.batch * m_Sizes.queries,
                   rowPart.Of(m_SumStride / m_Kernels->lanes) * static_cast<double>(m_Sizes.Heads() * (parts + 1)),
                   join);
}

} // namespace ulna::cpu
