// The kernels of SparseKernels.hpp, for AVX2. A tile has up to 12 accumulators and 1 broadcast, and takes its weights
// from memory. Wider vectors have not been timed, and Arm's cores multiply more than they can load.
#pragma once

#include "backends/cpu/kernels/SparseKernels.hpp"
#include "backends/cpu/kernels/float/Gemm.hpp"

ULNA_BEGIN_KERNELS

#if defined(__x86_64__) && defined(ULNA_LANES) && ULNA_LANES == 8

/// For each mask of eight bits, the places of those that are set, as bytes from the lowest up.
struct SetPlaces
{
    std::uint64_t ofMask[256] = {};

    constexpr SetPlaces()
    {
        for (unsigned mask = 0; mask < 256; ++mask)
        {
            for (unsigned bit = 8; bit-- > 0;)
                ofMask[mask] = (mask >> bit & 1) != 0 ? ofMask[mask] << 8 | bit : ofMask[mask];
        }
    }
};

template <typename T>
ULNA_INLINE T* InSlice(T* first, const SparseLists& lists, Size slice)
{
    return first + slice * (lists.stride / Size{sizeof(T)});
}

inline Size ListNonZeros(const float* from, Size begin, Size end, Size row, const SparseLists& argument)
{
    static constexpr SetPlaces table;
    constexpr std::uint64_t eachByte = 0x0101010101010101;
    const SparseLists lists = argument;
    Size added = 0;
    for (Size slice = begin / SliceDepth, k = begin % SliceDepth, left = end - begin; left > 0; ++slice, k = 0)
    {
        float* values = InSlice(lists.values, lists, slice);
        std::uint8_t* places = InSlice(lists.places, lists, slice);
        std::uint16_t* ends = InSlice(lists.ends, lists, slice) + row;
        if (row == 0)
            ends[0] = 0;
        const Size first = ends[k == 0 ? 0 : 1];
        const Size length = Least(left, SliceDepth - k);
        Size count = first;
        std::uint64_t shift = static_cast<std::uint64_t>(k) * eachByte;
        for (const float* stop = from + length; from != stop; from += Lanes, shift += Lanes * eachByte)
        {
            const __m256 x = _mm256_loadu_ps(from);
            const auto mask =
                static_cast<unsigned>(_mm256_movemask_ps(_mm256_cmp_ps(x, _mm256_setzero_ps(), _CMP_NEQ_UQ)));
            const __m256i order =
                _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(&table.ofMask[mask])));
            _mm256_storeu_ps(values + count, _mm256_permutevar8x32_ps(x, order));
            const std::uint64_t shifted = table.ofMask[mask] + shift;
            __builtin_memcpy(places + count, &shifted, sizeof shifted);
            count += __builtin_popcount(mask);
        }
        ends[1] = static_cast<std::uint16_t>(count);
        added += count - first;
        left -= length;
    }
    return added;
}

/// Adds x times one step of each panel. In assembly, where two pointers reach all the panels through scaled indices.
template <Size Vectors, Size V = 0>
ULNA_INLINE void AddSparseStep(Vec (&sums)[Vectors], Vec x, const std::byte* step, Size stride)
{
    constexpr Size panel = V / 2 % 3;
    if constexpr (panel == 0)
        asm volatile("vfmadd231ps %c3(%2), %1, %0" : "+x"(sums[V].raw) : "x"(x.raw), "r"(step), "i"(V % 2 * 32));
    else
        asm volatile("vfmadd231ps %c3(%2,%4,%c5), %1, %0"
                     : "+x"(sums[V].raw)
                     : "x"(x.raw), "r"(step), "i"(V % 2 * 32), "r"(stride), "i"(panel));
    if constexpr (V + 1 < Vectors)
        AddSparseStep<Vectors, V + 1>(sums, x, V == 5 ? step + 3 * stride : step, stride);
}

template <Size Panels>
void MultiplySparse(const SparseStrip& strip)
{
    constexpr Size vectors = 2 * Panels;
    constexpr Size stepBytes = 2 * Lanes * Size{sizeof(float)};
    const Size stride = strip.panelStride;
    const Size rows = strip.rows;
    const Size slices = (strip.depth + SliceDepth - 1) / SliceDepth;
    const Size prefetchSteps = (SliceDepth + rows - 1) / rows;
    Size fetched = 0;
    float biases[vectors * Lanes];
    for (Size p = 0; p < Panels; ++p)
        __builtin_memcpy(biases + 2 * p * Lanes, strip.panels + p * stride, stepBytes);
    for (Size slice = 0; slice < slices; ++slice)
    {
        const float* values = InSlice(strip.lists.values, strip.lists, slice);
        const std::uint8_t* const firstPlace = InSlice(strip.lists.places, strip.lists, slice);
        const std::uint8_t* places = firstPlace;
        const std::uint16_t* ends = InSlice(strip.lists.ends, strip.lists, slice);
        const std::byte* weights = strip.panels + (1 + slice * SliceDepth) * stepBytes;
        const bool isLast = slice + 1 == slices;
        // The rows share the prefetching of the next slice, or of the next strip's first.
        std::size_t next = reinterpret_cast<std::size_t>(isLast ? strip.panels : weights) +
                           static_cast<std::size_t>(isLast ? Panels * stride : SliceDepth * stepBytes);
        const std::size_t prefetchEnd = next + SliceDepth * stepBytes;
        float* sums = strip.sums;
        for (Size row = 0; row < rows; ++row, sums += vectors * Lanes)
        {
            Vec accumulators[vectors];
            const float* from = slice == 0 ? biases : sums;
            ULNA_UNROLL
            for (Size v = 0; v < vectors; ++v)
                accumulators[v] = Load(from + v * Lanes);
            for (Size step = 0; step < prefetchSteps && next < prefetchEnd; ++step, next += stepBytes)
            {
                ULNA_UNROLL
                for (Size p = 0; p < Panels; ++p)
                    Prefetch(next + static_cast<std::size_t>(p * stride));
            }
            for (Size line = 0; line < 4 && fetched < strip.upcomingBytes; ++line, fetched += PrefetchLineBytes)
                Prefetch(strip.upcoming + static_cast<std::size_t>(fetched));
            for (const std::uint8_t* end = firstPlace + ends[row + 1]; places != end; ++places, ++values)
            {
                // Otherwise GCC keeps one of these on the stack, and the loop is bound by its loads.
                asm("" : "+r"(places), "+r"(values));
                AddSparseStep(accumulators, Splat(*values), weights + *places * stepBytes, stride);
            }
            float* to = sums;
            if (isLast)
            {
                if (const float* residual = strip.residuals[row])
                {
                    ULNA_UNROLL
                    for (Size v = 0; v < vectors; ++v)
                        accumulators[v] = AddResidual(accumulators[v], Load(residual + strip.firstColumn + v * Lanes));
                }
                Finish(accumulators, strip.epilogue);
                to = strip.outputs[row] + strip.firstColumn;
            }
            ULNA_UNROLL
            for (Size v = 0; v < vectors; ++v)
                Store(to + v * Lanes, accumulators[v]);
        }
    }
}

template <auto Pack>
constexpr SparseKernels Sparse = {
    FindGemm<2, Pack>(), ListNonZeros, {MultiplySparse<4>, MultiplySparse<5>, MultiplySparse<6>}};

template <auto Pack>
consteval const SparseKernels* FindSparseGemm()
{
    return &Sparse<Pack>;
}

#else

template <auto Pack>
consteval const SparseKernels* FindSparseGemm()
{
    return nullptr;
}

#endif

ULNA_END_KERNELS
