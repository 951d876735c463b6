#include "backends/cpu/workloads/movement/StridedCopy.hpp"

namespace ulna::cpu
{
namespace
{

constexpr std::size_t LoopsPerBlock = 4;
/// A block of a transpose spans at least so many bytes along both axes, so that it uses all of each cache line.
constexpr Size LeastSide = 64;

/// Asks for both sides of a transpose's block. GCC drops a call of a function that only prefetches, so it is inlined.
[[gnu::always_inline]] inline void PrefetchTranspose(const CopyBlock& block)
{
    const auto prefetch = [&](const unsigned char* first, Size rows, Size stride, Size length)
                              __attribute__((always_inline)) {
                                  for (Size row = 0; row < rows; ++row)
                                  {
                                      for (Size offset = 0; offset < length * block.width; offset += CacheLineBytes)
                                          __builtin_prefetch(first + row * stride + offset, 0, 2);
                                  }
                              };
    prefetch(block.from, block.size[0], block.fromStride[0], block.size[1]);
    prefetch(block.to, block.size[1], block.toStride[1], block.size[0]);
}

} // namespace

StridedCopy::StridedCopy(const TensorShape& shape, Size elementSize, const ByteStrides& to, const ByteStrides& from)
{
    m_Loops[0] = {elementSize, 1, 1};
    for (unsigned axis = shape.GetNumDimensions(); axis-- > 0;)
    {
        Loop& inner = m_Loops[m_Depth - 1];
        if (to[axis] == inner.to * inner.size && from[axis] == inner.from * inner.size)
            inner.size *= shape[axis];
        else if (shape[axis] > 1)
            m_Loops[m_Depth++] = {shape[axis], to[axis], from[axis]};
    }
    m_Depth = std::max(m_Depth, LoopsPerBlock);

    // A block walks the result's innermost loop and then the source's. A broadcast along the first is no transpose.
    const Size width = m_Loops[0].size;
    const auto innermost = std::ranges::find(m_Loops.begin() + 2, m_Loops.begin() + m_Depth, width, &Loop::from);
    const bool transposes = m_Loops[1].from != 0 && innermost != m_Loops.begin() + m_Depth;
    if (transposes)
        std::rotate(m_Loops.begin() + 2, innermost, innermost + 1);

    // A block has between one and two times this many bytes, on each of its two sides.
    const Size leastBytes = GetCpuModel().l1Bytes / 4;
    Size bytes = 1;
    for (std::size_t level = 0; level < m_Depth; ++level)
    {
        Loop& loop = m_Loops[level];
        Size least = level < LoopsPerBlock ? DivideUp(leastBytes, bytes) : 1;
        if (transposes && level == 1)
            least = DivideUp(least, std::min(m_Loops[2].size, LeastSide));
        if (transposes && (level == 1 || level == 2))
            least = std::max(least, DivideUp(LeastSide, width));
        // A run that is repeated stays in L1 for several of its copies.
        if (level == 1 && loop.from == 0)
            least = std::max<Size>(least, 8);
        loop.pieces = std::max<Size>(loop.size / least, 1);
        bytes *= loop.size / loop.pieces;
        m_Blocks *= loop.pieces;
    }
    // The rows of such a block are too short and too many for the core's own prefetcher.
    m_Prefetches = transposes && m_Loops[1].to == width && std::min(m_Loops[1].size, m_Loops[2].size) >= LeastSide &&
                   m_Blocks * bytes > GetCpuModel().l2Bytes;
    const double perRun =
        KernelCost{.startCycles = 0.5, .cyclesPerStep = 1 / GetCpuModel().copyBytesPerCycle}.Of(width);
    m_CyclesPerBlock = KernelCost{.startCycles = 50, .cyclesPerStep = perRun}.Of(bytes / width);
}

CopyBlock StridedCopy::BlockAt(Size index, std::byte* to, const std::byte* from) const
{
    CopyBlock block = {
        reinterpret_cast<unsigned char*>(to), reinterpret_cast<const unsigned char*>(from), 0, {}, {}, {}};
    for (std::size_t level = 0; level < m_Depth; ++level)
    {
        const Loop& loop = m_Loops[level];
        Size size = loop.size;
        if (loop.pieces > 1)
        {
            // Pieces start at multiples of 16 where they can, which is where tiles and cache lines do.
            const Size piece = index % loop.pieces;
            const Size mask = loop.size >= 16 * loop.pieces ? ~Size{15} : ~Size{0};
            const auto start = [&](Size k) {
                return (loop.size / loop.pieces * k + std::min(k, loop.size % loop.pieces)) & mask;
            };
            index /= loop.pieces;
            size = (piece + 1 == loop.pieces ? loop.size : start(piece + 1)) - start(piece);
            block.to += start(piece) * loop.to;
            block.from += start(piece) * loop.from;
        }
        if (level == 0)
            block.width = size;
        else if (level < LoopsPerBlock)
        {
            block.size[level - 1] = size;
            block.toStride[level - 1] = loop.to;
            block.fromStride[level - 1] = loop.from;
        }
    }
    return block;
}

void StridedCopy::Run(const CpuWorkload& workload, std::byte* to, const std::byte* from) const
{
    if (m_Blocks == 1)
        return workload.GetKernels().copy(BlockAt(0, to, from));
    workload.Split(m_Blocks, m_CyclesPerBlock, [&](Size begin, Size end, unsigned /*thread*/) {
        for (Size index = begin; index < end; ++index)
        {
            if (m_Prefetches && index + 1 < end)
                PrefetchTranspose(BlockAt(index + 1, to, from));
            workload.GetKernels().copy(BlockAt(index, to, from));
        }
    });
}

} // namespace ulna::cpu
