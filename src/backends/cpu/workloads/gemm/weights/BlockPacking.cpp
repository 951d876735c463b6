// Packs the panels of kernels/BlockKernels.hpp, straight from the model's packed integers.
#include "backends/cpu/workloads/gemm/Panels.hpp"
#include "backends/cpu/workloads/gemm/weights/BlockWeights.hpp"

#include <bit>
#include <cstring>

namespace ulna::cpu
{
namespace
{

constexpr std::uint32_t MagnitudeBits = 0x7FFFFFFF;
constexpr int FractionBits = 23;
/// The bits of a float's fraction that a short term lacks.
constexpr int DroppedBits = 13;
constexpr std::uint32_t OneAsBits = 0x3F800000;

/// Writes one term of a column in each block.
void PackTerms(const float* from, Size stride, float middle, const TermFormat& format, Size count, std::byte* to,
               Size blockBytes)
{
    const std::uint32_t shift = std::bit_cast<std::uint32_t>(format.factor) - OneAsBits;
    const bool isShort = format.bytes == 2;
    for (Size block = 0; block < count; ++block, from += stride, to += blockBytes)
    {
        const auto bits = std::bit_cast<std::uint32_t>(*from - middle);
        const std::uint32_t magnitude = bits & MagnitudeBits;
        const auto term =
            static_cast<std::uint16_t>(bits >> 31 << 15 | (magnitude == 0 ? 0 : (magnitude - shift) >> DroppedBits));
        if (isShort)
            std::memcpy(to, &term, sizeof term);
        else
            std::memcpy(to, &bits, sizeof bits);
    }
}

/// Writes the integers of a panel, a block at a time, so that what it reads and writes stays in L1 whichever way the
/// source lies.
class StepPacker
{
public:
    StepPacker(const Microkernel& kernel, const WeightSource& source, const PanelShape& shape)
        : m_From(static_cast<const std::byte*>(source.weights)),
          m_First(source.offset + shape.firstColumn * source.columnStride), m_ColumnStride(source.columnStride),
          m_DepthStride(source.depthStride), m_Columns(shape.columns), m_SourceBits(source.blocks->bits),
          m_Bits(BitsOf(kernel.weights)), m_Kr(kernel.kr), m_WordBytes(m_Kr * m_Bits / 8),
          m_StepBytes(kernel.nr * m_WordBytes), m_SourceFlip(source.blocks->isSigned ? 1U << (m_SourceBits - 1) : 0),
          m_Flip(kernel.weights == ElementType::Signed8 || kernel.weights == ElementType::SignedNibble
                     ? 1U << (m_Bits - 1)
                     : 0),
          m_Words({static_cast<unsigned>(shape.blocks->depth / m_Kr), static_cast<unsigned>(m_Columns)},
                  {ByteStrides{m_StepBytes, m_WordBytes}, ByteStrides{m_WordBytes, m_ColumnStride * m_Bits / 8}})
    {}

    /// Writes the steps of the block that has `length` integers of each column, from the depth `first` on.
    void Pack(Size first, Size length, std::byte* to) const
    {
        const Size start = m_First + first * m_DepthStride;
        Size steps = 0;
        if (m_DepthStride == 1 && m_SourceBits == m_Bits && (start | m_ColumnStride) * m_Bits % 8 == 0 &&
            m_Words.RowLength() == m_Columns)
            CopyWords(m_From + start * m_Bits / 8, steps = length / m_Kr, to);
        for (Size k = steps * m_Kr; k < length; k += m_Kr, ++steps)
        {
            for (Size c = 0; c < m_Columns; ++c)
            {
                const std::uint64_t word =
                    GatherWord(start + c * m_ColumnStride + k * m_DepthStride, std::min(m_Kr, length - k));
                std::byte* place = to + steps * m_StepBytes + c * m_WordBytes;
                if (m_WordBytes == 4)
                    std::memcpy(place, &word, 4);
                else
                    std::memcpy(place, &word, 8);
            }
        }
    }

private:
    /// For a source whose words differ from the panel's at most in their signedness.
    void CopyWords(const std::byte* from, Size steps, std::byte* to) const
    {
        CopyRows(m_Words, m_WordBytes, to, from, 0, steps, 0, m_Columns);
        const std::uint64_t mask = (m_SourceFlip ^ m_Flip) * (m_Bits == 4 ? 0x1111111111111111U : 0x0101010101010101U);
        for (const std::byte* end = to + steps * m_StepBytes; mask != 0 && to != end; to += sizeof mask)
        {
            std::uint64_t words = 0;
            std::memcpy(&words, to, sizeof words);
            words ^= mask;
            std::memcpy(to, &words, sizeof words);
        }
    }

    /// So many integers of a column, from the source's integer `index` on.
    std::uint64_t GatherWord(Size index, Size count) const
    {
        const unsigned mask = (1U << m_SourceBits) - 1;
        const unsigned widening = (1U << (m_Bits - 1)) - (1U << (m_SourceBits - 1));
        std::uint64_t word = 0;
        for (Size field = 0; field < count; ++field)
        {
            const Size bit = (index + field * m_DepthStride) * m_SourceBits;
            const unsigned stored = static_cast<unsigned>(m_From[bit >> 3]) >> (bit & 7) & mask;
            word |= std::uint64_t{((stored ^ m_SourceFlip) + widening) ^ m_Flip} << field * m_Bits;
        }
        return word;
    }

    const std::byte* m_From;
    // These three count the source's integers.
    Size m_First;
    Size m_ColumnStride;
    Size m_DepthStride;
    Size m_Columns;
    Size m_SourceBits;
    Size m_Bits;
    Size m_Kr;
    Size m_WordBytes; ///< Of one column in one step: 4 or 8.
    Size m_StepBytes;
    unsigned m_SourceFlip; ///< A source integer xor this is unsigned.
    unsigned m_Flip;       ///< An unsigned integer xor this is what the microkernel takes.
    LoopNest m_Words;      ///< Over a block's steps, each of which is a row unless there is only one column.
};

} // namespace

TermFormat ChooseTermFormat(Span<float> terms, float middle, bool mayOmit)
{
    std::uint32_t all = 0;
    std::uint32_t largest = 0;
    std::uint32_t belowLeast = MagnitudeBits; // One less than the least that is not 0.
    for (const float term : terms)
    {
        const std::uint32_t magnitude = std::bit_cast<std::uint32_t>(term - middle) & MagnitudeBits;
        all |= magnitude;
        largest = std::max(largest, magnitude);
        belowLeast = std::min(belowLeast, magnitude - 1);
    }
    if (all == 0)
        return {.bytes = mayOmit ? 0 : 2};
    // The factor brings the largest exponent to 31, and the least must then be at least 1.
    constexpr std::uint32_t mostExponent = 31;
    constexpr std::uint32_t mostShift = 127;
    const std::uint32_t shift = std::max(largest >> FractionBits, mostExponent) - mostExponent;
    if ((all & ((1U << DroppedBits) - 1)) != 0 || shift > mostShift || (belowLeast + 1) >> FractionBits <= shift)
        return {.bytes = sizeof(float)};
    return {.bytes = 2, .factor = std::bit_cast<float>(OneAsBits + (shift << FractionBits))};
}

void PackBlocks(const Microkernel& kernel, const WeightSource& source, const PanelShape& shape, void* panel)
{
    const BlockLayout layout = *shape.blocks;
    const BlockSource& terms = *source.blocks;
    const StepPacker steps(kernel, source, shape);
    const Size zeroPointsOffset = layout.scales.bytes * kernel.nr;
    const Size stepsOffset = zeroPointsOffset + layout.zeroPoints.bytes * kernel.nr;
    const Size blockBytes = stepsOffset + layout.paddedDepth * kernel.nr * BitsOf(kernel.weights) / 8;
    const Size depth = shape.segmentDepth;
    auto* bias = static_cast<std::byte*>(panel);
    std::byte* blocks = bias + kernel.headerBytes * kernel.nr;
    const bool isPadded = shape.columns < kernel.nr || depth < shape.paddedDepth;
    std::fill(bias, blocks + (isPadded ? layout.count * blockBytes : 0), std::byte{});
    if (source.bias)
        std::memcpy(bias, source.bias + shape.firstColumn, static_cast<std::size_t>(shape.columns) * sizeof(float));

    const Size firstTerm = source.offset / terms.matrixWeights * terms.matrixStride;
    for (Size c = 0; c < shape.columns; ++c)
    {
        const Size column = shape.firstColumn + c;
        const Size term = firstTerm + column / terms.columnsPerTerm * terms.columnStride;
        PackTerms(terms.scales + term, terms.blockStride, 0, layout.scales, layout.count,
                  blocks + c * layout.scales.bytes, blockBytes);
        if (layout.zeroPoints.bytes > 0)
            PackTerms(terms.zeroPoints + (terms.hasOneZeroPoint ? 0 : term),
                      terms.hasOneZeroPoint ? 0 : terms.blockStride,
                      static_cast<float>(MiddleOf(terms.bits, terms.isSigned)), layout.zeroPoints, layout.count,
                      blocks + zeroPointsOffset + c * layout.zeroPoints.bytes, blockBytes);
    }
    for (Size first = 0; first < depth; first += layout.depth, blocks += blockBytes)
        steps.Pack(first, std::min(layout.depth, depth - first), blocks + stepsOffset);
}

} // namespace ulna::cpu
