// The weight packers that do not depend on the instruction set.
#include "backends/cpu/workloads/PrefetchChain.hpp"
#include "backends/cpu/workloads/gemm/Panels.hpp"
#include "tensor/Half.hpp"

#include <cstring>

namespace ulna::cpu
{
namespace
{

/// The arguments are copies, because the compiler must assume that storing a byte changes anything else.
/// `Kr` is the microkernel's kr, if that is known, and otherwise 0.
template <typename T, Size Kr = 0>
void Interleave(const Microkernel& kernel, const WeightSource source, const PanelShape shape, std::byte* panel)
{
    const Size kr = Kr > 0 ? Kr : kernel.kr;
    const Size segmentSize = shape.paddedDepth * shape.width;
    auto* body = reinterpret_cast<T*>(panel + kernel.headerBytes * shape.width);
    const bool isPadded = shape.columns < shape.width || shape.segmentDepth < shape.paddedDepth;
    std::fill(panel, reinterpret_cast<std::byte*>(body + (isPadded ? shape.segments * segmentSize : 0)), std::byte{});
    for (Size column = 0; column < shape.columns; ++column)
    {
        const T* from =
            static_cast<const T*>(source.weights) + source.offset + (shape.firstColumn + column) * source.columnStride;
        std::uint32_t sum = 0;
        for (Size segment = 0; segment < shape.segments; ++segment, from += shape.segmentDepth * source.depthStride)
        {
            T* to = body + segment * segmentSize + column * kr;
            const auto copy = [&](Size k, Size within) {
                T weight = from[(k + within) * source.depthStride];
                if constexpr (sizeof(T) == 1)
                    sum += static_cast<std::uint32_t>(weight = static_cast<T>(weight ^ source.flip));
                to[k * shape.width + within] = weight;
            };
            Size k = 0;
            for (; k + kr <= shape.segmentDepth; k += kr)
            {
#pragma GCC unroll 4
                for (Size within = 0; within < kr; ++within)
                    copy(k, within);
            }
            for (Size within = 0; k + within < shape.segmentDepth; ++within)
                copy(k, within);
        }
        const void* header = source.bias ? static_cast<const void*>(source.bias + shape.firstColumn + column) : &sum;
        if (kernel.weights == ElementType::Float16)
            reinterpret_cast<Float16*>(panel)[column].bits =
                source.bias ? FloatToHalf(source.bias[shape.firstColumn + column]) : 0;
        else if (kernel.headerBytes > 0)
            std::memcpy(panel + column * Size{sizeof sum}, header, sizeof sum);
    }
}

} // namespace

void PackInterleaved(const Microkernel& kernel, const WeightSource& source, const PanelShape& shape, void* panel)
{
    const auto interleave = kernel.weights == ElementType::Float32 ? Interleave<float>
                            : BitsOf(kernel.weights) == 16         ? Interleave<std::int16_t>
                            : kernel.kr == 4                       ? Interleave<std::int8_t, 4>
                            : kernel.kr == 2                       ? Interleave<std::int8_t, 2>
                            : kernel.kr == 1                       ? Interleave<std::int8_t, 1>
                                                                   : Interleave<std::int8_t>;
    interleave(kernel, source, shape, static_cast<std::byte*>(panel));
}

void PackWeightOnly(const Microkernel& kernel, const WeightSource& source, const PanelShape& shape, void* panel)
{
    const Size bits = BitsOf(kernel.weights);
    const Size lanes = kernel.nr / MaxTileVectors;
    const Size stepBytes = kernel.nr * bits / 8;
    const unsigned middle = 1U << (bits - 1);
    auto* header = static_cast<float*>(panel);
    auto* steps = static_cast<unsigned char*>(panel) + kernel.headerBytes * kernel.nr;
    std::fill(static_cast<unsigned char*>(panel), steps + shape.paddedDepth * stepBytes, 0);
    if (source.bias)
        std::copy_n(source.bias + shape.firstColumn, shape.columns, header);
    std::copy_n(source.scales + shape.firstColumn, shape.columns, header + kernel.nr);
    header[2 * kernel.nr] = static_cast<float>(source.zeroPoint + static_cast<int>(middle));

    const auto* from = static_cast<const unsigned char*>(source.weights);
    const bool hasNibbles = source.hasNibbles;
    const Size depthStride = source.depthStride;
    const unsigned flip = source.flip ^ middle;
    // One cache line of the depth at a time: columns that lie a power of two apart would otherwise evict each other.
    for (Size start = 0; start < shape.segmentDepth; start += CacheLineBytes)
    {
        const Size end = std::min(start + CacheLineBytes, shape.segmentDepth);
        for (Size column = 0; column < shape.columns; ++column)
        {
            const Size bit = (column % lanes * MaxTileVectors + column / lanes) * bits;
            Size index = source.offset + (shape.firstColumn + column) * source.columnStride + start * depthStride;
            for (Size k = start; k < end; ++k, index += depthStride)
            {
                const unsigned stored = hasNibbles ? unsigned{from[index >> 1]} >> (index & 1) * 4 : from[index];
                steps[k * stepBytes + (bit >> 3)] |=
                    static_cast<unsigned char>(((stored ^ flip) & (2 * middle - 1)) << (bit & 7));
            }
        }
    }
}

} // namespace ulna::cpu
