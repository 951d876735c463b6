// Packs the panels of kernels/BlockKernels.hpp, straight from the model's packed integers.
#include "backends/cpu/workloads/gemm/BlockWeights.hpp"
#include "backends/cpu/workloads/gemm/Panels.hpp"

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

/// Copies so many steps of a column, each of which is one `Word`. The mask changes the integers' signedness.
template <typename Word>
void CopySteps(const std::byte* from, Size steps, std::uint64_t mask, std::byte* to, Size stepBytes)
{
    for (; steps > 0; --steps, from += sizeof(Word), to += stepBytes)
    {
        Word word = 0;
        std::memcpy(&word, from, sizeof word);
        word ^= static_cast<Word>(mask);
        std::memcpy(to, &word, sizeof word);
    }
}

/// Writes the integers of a panel's columns.
class StepPacker
{
public:
    StepPacker(const Microkernel& kernel, const WeightSource& source)
        : m_From(static_cast<const std::byte*>(source.weights)), m_Stride(source.depthStride),
          m_SourceBits(source.blocks->bits), m_Bits(BitsOf(kernel.weights)), m_Kr(kernel.kr),
          m_KrShift(std::countr_zero(static_cast<unsigned>(m_Kr))), m_WordBytes(m_Kr * m_Bits / 8),
          m_StepBytes(kernel.nr * m_WordBytes), m_SourceFlip(source.blocks->isSigned ? 1U << (m_SourceBits - 1) : 0),
          m_Flip(kernel.weights == ElementType::Signed8 || kernel.weights == ElementType::SignedNibble
                     ? 1U << (m_Bits - 1)
                     : 0),
          m_Mask((m_SourceFlip ^ m_Flip) * (m_Bits == 4 ? 0x1111111111111111U : 0x0101010101010101U))
    {}

    Size WordBytes() const { return m_WordBytes; }

    /// Writes `length` integers, from the source's integer `index` on, to the column's place in a block's steps.
    void Pack(Size index, Size length, std::byte* to) const
    {
        Size k = 0;
        if (m_Stride == 1 && m_SourceBits == m_Bits && (index * m_Bits & 7) == 0)
        {
            const Size steps = length >> m_KrShift;
            if (m_WordBytes == 4)
                CopySteps<std::uint32_t>(m_From + (index * m_Bits >> 3), steps, m_Mask, to, m_StepBytes);
            else
                CopySteps<std::uint64_t>(m_From + (index * m_Bits >> 3), steps, m_Mask, to, m_StepBytes);
            k = steps << m_KrShift;
        }
        const unsigned widening = (1U << (m_Bits - 1)) - (1U << (m_SourceBits - 1));
        for (; k < length; k += m_Kr)
        {
            std::uint64_t word = 0;
            for (Size field = 0, fields = std::min(m_Kr, length - k); field < fields; ++field)
            {
                const Size bit = (index + (k + field) * m_Stride) * m_SourceBits;
                const unsigned stored =
                    static_cast<unsigned>(m_From[bit >> 3]) >> (bit & 7) & ((1U << m_SourceBits) - 1);
                word |= std::uint64_t{((stored ^ m_SourceFlip) + widening) ^ m_Flip} << field * m_Bits;
            }
            std::memcpy(to + (k >> m_KrShift) * m_StepBytes, &word, m_WordBytes == 4 ? 4 : 8);
        }
    }

private:
    const std::byte* m_From;
    Size m_Stride;
    Size m_SourceBits;
    Size m_Bits;
    Size m_Kr;
    int m_KrShift;
    Size m_WordBytes; ///< Of one column in one step: 4 or 8.
    Size m_StepBytes;
    unsigned m_SourceFlip; ///< A source integer xor this is unsigned.
    unsigned m_Flip;       ///< An unsigned integer xor this is what the microkernel takes.
    std::uint64_t m_Mask;  ///< Both, for a whole word.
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
    const StepPacker steps(kernel, source);
    const Size zeroPointsOffset = layout.scales.bytes * kernel.nr;
    const Size stepsOffset = zeroPointsOffset + layout.zeroPoints.bytes * kernel.nr;
    const Size blockBytes = stepsOffset + layout.paddedDepth * kernel.nr * BitsOf(kernel.weights) / 8;
    const Size depth = shape.segmentDepth;
    const Size depthStride = source.depthStride;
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
    // A block at a time, so that what is read and written stays in L1 whichever way the source lies.
    for (Size first = 0; first < depth; first += layout.depth, blocks += blockBytes)
    {
        const Size columnStride = source.columnStride;
        const Size length = std::min(layout.depth, depth - first);
        Size index = source.offset + shape.firstColumn * columnStride + first * depthStride;
        for (Size c = 0, columns = shape.columns; c < columns; ++c, index += columnStride)
            steps.Pack(index, length, blocks + stepsOffset + c * steps.WordBytes());
    }
}

} // namespace ulna::cpu
