// The two ways to compute attention, and what the workload hands to them.
#pragma once

#include "backends/cpu/kernels/AttentionKernels.hpp"
#include "backends/cpu/workloads/CpuWorkload.hpp"
#include "backends/cpu/workloads/gemm/Panels.hpp"

namespace ulna::cpu
{

/// For one vector of scores.
constexpr Size SoftmaxCycles = 12;

struct AttentionSizes
{
    Size batch;
    Size queries;
    Size keys;
    Size keyHeads;
    Size group; ///< The query heads that share each key head.
    Size depth;
    Size width; ///< Of a value.

    Size Heads() const { return keyHeads * group; }
};

/// A tensor of [batch, length, heads, depth]. The strides count floats.
template <typename Float>
struct HeadTensor
{
    Float* first;
    Size batchStride;
    Size positionStride;
    Size headStride;

    Float* At(Size sample, Size position, Size head) const
    {
        return first + sample * batchStride + position * positionStride + head * headStride;
    }
};

struct AttentionMask
{
    const void* elements;
    bool isBoolean;
    ByteStrides strides; ///< In elements, for [batch, head, query, key].

    enum Axis : unsigned
    {
        Heads = 1,
        Queries = 2,
    };

    /// The rows from this one on, along an axis.
    MaskRows From(Size sample, Size head, Size query, Axis axis) const
    {
        const Size offset = sample * strides[0] + head * strides[Heads] + query * strides[Queries];
        return {static_cast<const std::byte*>(elements) + offset * (isBoolean ? 1 : FloatSize), strides[axis],
                isBoolean, strides[3] == 0};
    }
};

/// One run of a layer.
struct AttentionRun
{
    HeadTensor<const float> queries;
    HeadTensor<const float> keys;
    HeadTensor<const float> values;
    /// Between the elements of one value. If it is not 1, the positions are contiguous, as in litert-torch's caches.
    Size valueStride;
    HeadTensor<float> output;
    std::array<AttentionMask, MaxMasks> masks;
    const float* sinks; ///< May be null.
    ScoreRules rules;   ///< The method sets the headroom.
    /// [batch, queries]: the keys that count for each query. They are within the tensor, or {0, 0} if there are none.
    const KeyRange* ranges;
    Size longestRange;
    std::byte* sharedScratch;
    std::byte* threadScratch;
    Size threadScratchBytes;

    template <typename T>
    T* ScratchOf(unsigned thread) const
    {
        return reinterpret_cast<T*>(threadScratch + thread * threadScratchBytes);
    }
};

/// Has both of two ranges, of which either may be {0, 0}.
inline KeyRange Hull(KeyRange a, KeyRange b)
{
    return a.end == 0 ? b : b.end == 0 ? a : KeyRange{std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

/// For many queries. Each thread packs the keys and values of the head that it is on, and takes a block of queries at a
/// time through both GEMMs and the softmax, so the scores stay in its cache and no thread waits for another.
class PackedAttention
{
public:
    PackedAttention() = default;
    PackedAttention(const Kernels& kernels, const AttentionSizes& sizes);

    /// For one key of one key head, and all the rows that read it.
    double CyclesPerKey() const;
    Size ThreadScratchBytes() const;
    void Run(const CpuWorkload& workload, const AttentionRun& run, HeldBlocks& packedHeads) const;

private:
    struct Block;
    struct Buffers;

    double CyclesPerScore() const;
    Buffers BuffersAt(float* scratch) const;
    template <typename Use>
    void WithValues(float* packed, KeyRange keys, const Use& use) const;
    void Pack(const AttentionRun& run, const Block& block, const Buffers& buffers) const;
    void RunBlock(const AttentionRun& run, const Block& block, const Buffers& buffers) const;
    bool TryBlock(const AttentionRun& run, const Block& block, const Buffers& buffers) const;

    const Kernels* m_Kernels = nullptr;
    AttentionSizes m_Sizes = {};
    Size m_ScoreStride = 0;
    Panels m_Keys;
    Panels m_Values;
};

/// For few queries, as in a decoder's step. It reads keys and values where they lie, once for all the heads that share
/// them. A query's keys are cut into parts of a fixed length, which any thread may take, and which are then joined in
/// order. So threads help even with one key head, and the result does not depend on their number.
class StreamedAttention
{
public:
    StreamedAttention() = default;
    StreamedAttention(const Kernels& kernels, const AttentionSizes& sizes);

    /// For one key of one key head, and all the rows that read it.
    double CyclesPerKey() const;
    Size ThreadScratchBytes() const;
    Size SharedScratchBytes() const;
    void Run(const CpuWorkload& workload, const AttentionRun& run) const;

private:
    struct Part;

    Size CountRowParts() const;
    RowParts PartsOf(const AttentionRun& run, Size sample, Size query) const;
    void RunPart(const AttentionRun& run, const Part& part, const Part& next, float* scores) const;

    const Kernels* m_Kernels = nullptr;
    AttentionSizes m_Sizes = {};
    Size m_MostParts = 0;
    Size m_SumStride = 0;
};

} // namespace ulna::cpu
