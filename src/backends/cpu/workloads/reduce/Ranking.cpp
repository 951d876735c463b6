// TopK, Unique and NonZero: the layers that pick elements by their values. Their tensors are dense.
#include "backends/cpu/workloads/Quantized.hpp"
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/reference/Elements.hpp"

#include <bit>
#include <cstring>
#include <type_traits>

namespace ulna::cpu
{
namespace
{

/// An unsigned number with the element's order. NaN is above every number, and the zeros are equal.
template <typename T>
std::uint64_t KeyOf(T x)
{
    if constexpr (std::is_integral_v<T>)
        return static_cast<std::uint64_t>(x) - static_cast<std::uint64_t>(std::numeric_limits<T>::lowest());
    else
    {
        using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
        constexpr Bits sign = Bits{1} << (8 * sizeof(T) - 1);
        const auto bits = std::bit_cast<Bits>(x + 0);
        return std::isnan(x) ? ~Bits{0} : bits ^ (sign | (Bits{0} - bits / sign));
    }
}

struct RankedElement
{
    std::uint64_t key;
    std::int32_t index;

    /// Larger keys come first, and of equal ones the earlier.
    bool operator<(const RankedElement& other) const
    {
        return key > other.key || (key == other.key && index < other.index);
    }
};

/// For entries that are in the order of their indices. It is a radix sort, which has no branch to mispredict, and skips
/// the bytes that all keys share. Returns whichever of the two lists has the result.
RankedElement* SortByKey(RankedElement* entries, RankedElement* spare, Size count)
{
    std::uint64_t differing = 0;
    for (const RankedElement& entry : Span<RankedElement>(entries, static_cast<std::size_t>(count)))
        differing |= entry.key ^ entries->key;
    for (int shift = 0; shift < 64; shift += 8)
    {
        if ((differing >> shift & 255) == 0)
            continue;
        CheckCancelled();
        const auto digitOf = [shift](const RankedElement& entry) { return ~entry.key >> shift & 255; };
        std::array<Size, 256> places = {};
        for (Size k = 0; k < count; ++k)
            ++places[digitOf(entries[k])];
        for (Size start = 0; Size & place : places)
            start += std::exchange(place, start);
        for (Size k = 0; k < count; ++k)
            spare[places[digitOf(entries[k])]++] = entries[k];
        std::swap(entries, spare);
    }
    return entries;
}

/// Calls take(index) for each element from `first` on that may be above `bound`, which take() may raise. Most blocks
/// have none, and the compiler makes vector code of the loop that finds that out.
template <typename T, typename Take>
void ForEachAbove(const T* row, Size first, Size length, const T& bound, const Take& take)
{
    constexpr Size block = sizeof(T) == 1 ? 32 : 16;
    using Flag = std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint32_t>;
    for (Size start = first; start < length; start += block)
    {
        const T least = bound;
        Flag isAnyAbove = start + block > length;
        if (!isAnyAbove)
        {
#pragma GCC unroll 1 // Unrolled first, it would not be vectorised.
            for (Size i = 0; i < block; ++i)
                isAnyAbove |= static_cast<Flag>(!(row[start + i] <= least));
        }
        for (Size i = start; isAnyAbove && i < std::min(start + block, length); ++i)
        {
            if (!(row[i] <= bound))
                take(i);
        }
    }
}

class TopKWorkload final : public CpuWorkload
{
public:
    using CpuWorkload::CpuWorkload;

private:
    /// Up to so many are kept in order as they come.
    static constexpr Size MostInserted = 64;

    bool Adapt(const Layer& layer) override
    {
        m_Count = layer.As<TopKDescriptor>()->k;
        m_Length = *(m_InputInfo.GetShape().end() - 1);
        m_Room = m_Count <= MostInserted ? m_Count : std::min(4 * m_Count, m_Length);
        ReserveThreadScratch(2 * m_Room * Size{sizeof(RankedElement)});
        return true;
    }

    template <typename T>
    const RankedElement* SelectFew(const T* row, RankedElement* best) const
    {
        const auto insert = [&](Size index, Size place) {
            const RankedElement entry = {KeyOf(row[index]), static_cast<std::int32_t>(index)};
            for (; place > 0 && entry.key > best[place - 1].key; --place)
                best[place] = best[place - 1];
            best[place] = entry;
        };
        for (Size k = 0; k < m_Count; ++k)
            insert(k, k);
        const RankedElement& last = best[m_Count - 1];
        T bound = row[last.index];
        ForEachAbove(row, m_Count, m_Length, bound, [&](Size index) {
            if (KeyOf(row[index]) > last.key)
                insert(index, m_Count - 1);
            bound = row[last.index];
        });
        return best;
    }

    /// Candidates gather in the order of their indices. Whenever the room is full, all but the best are dropped.
    template <typename T>
    const RankedElement* SelectMany(const T* row, RankedElement* entries) const
    {
        RankedElement* const spare = entries + m_Room;
        Size count = 0;
        const auto add = [&](Size index) { entries[count++] = {KeyOf(row[index]), static_cast<std::int32_t>(index)}; };
        T bound = {};
        const auto dropWorst = [&] {
            std::copy_n(entries, count, spare);
            std::nth_element(spare, spare + m_Count - 1, spare + count);
            const RankedElement worst = spare[m_Count - 1];
            bound = row[worst.index];
            Size kept = 0;
            for (Size k = 0; k < count; ++k)
                kept += !(worst < (entries[kept] = entries[k]));
            count = kept;
        };
        while (count < m_Room)
            add(count);
        if (m_Room < m_Length)
            dropWorst();
        ForEachAbove(row, m_Room, m_Length, bound, [&](Size index) {
            add(index);
            if (count == m_Room)
                dropWorst();
        });
        return SortByKey(entries, spare, count);
    }

    template <typename T>
    void RunAs() const
    {
        const auto* input = Input<T>(0);
        auto* values = Output<T>(0);
        auto* indices = Output<std::int32_t>(1);
        const Size rows = static_cast<Size>(m_OutputInfo.GetNumElements()) / m_Count;
        Split(rows, static_cast<double>(m_Length + 100 * m_Count), [&](Size begin, Size end, unsigned thread) {
            for (Size row = begin; row < end; ++row)
            {
                const T* line = input + row * m_Length;
                auto* scratch = ThreadScratch<RankedElement>(thread);
                const RankedElement* best =
                    m_Count <= MostInserted ? SelectFew(line, scratch) : SelectMany(line, scratch);
                for (Size k = 0; k < m_Count; ++k)
                    values[row * m_Count + k] = line[indices[row * m_Count + k] = best[k].index];
            }
        });
    }

    void Run() const override
    {
        reference::VisitStorage(m_InputInfo.GetDataType(), [this]<typename T>(T) { RunAs<T>(); });
    }

    Size m_Count = 0;
    Size m_Length = 0;
    Size m_Room = 0; ///< In entries.
};

/// With an open hash table of the distinct elements' places, at most half full.
class UniqueWorkload final : public CpuWorkload
{
public:
    using CpuWorkload::CpuWorkload;

private:
    bool Adapt(const Layer& /*layer*/) override
    {
        m_Slots = std::bit_ceil(2 * m_InputInfo.GetNumElements());
        m_ScratchBytes = static_cast<Size>(m_Slots * sizeof(std::int32_t));
        return true;
    }

    template <typename T>
    void RunAs() const
    {
        const auto length = static_cast<Size>(m_InputInfo.GetNumElements());
        const auto* input = Input<T>(0);
        auto* distinct = Output<T>(0);
        auto* places = Output<std::int32_t>(1);
        auto* table = reinterpret_cast<std::int32_t*>(m_Scratch);
        std::fill_n(table, m_Slots, -1);
        std::int32_t count = 0;
        CancelCheck cancel;
        for (Size k = 0; k < length; ++k)
        {
            // Fibonacci hashing, which takes the top bits of a product.
            const std::uint64_t key = KeyOf(input[k]);
            std::uint64_t slot = (key ^ key >> 32) * 0x9E3779B97F4A7C15U >> (std::countl_zero(m_Slots) + 1);
            for (cancel.Count(); table[slot] >= 0 && KeyOf(distinct[table[slot]]) != key; cancel.Count())
                slot = (slot + 1) & (m_Slots - 1);
            if (table[slot] < 0)
                distinct[table[slot] = count++] = input[k];
            places[k] = table[slot];
        }
        std::fill(distinct + count, distinct + length, T{});
        *Output<std::int64_t>(2) = count;
    }

    void Run() const override
    {
        reference::VisitStorage(m_InputInfo.GetDataType(), [this]<typename T>(T) { RunAs<T>(); });
    }

    std::uint64_t m_Slots = 0;
};

class NonZeroWorkload final : public CpuWorkload
{
public:
    using CpuWorkload::CpuWorkload;

private:
    template <typename T>
    void RunAs() const
    {
        constexpr Size block = 256;
        const TensorShape& shape = m_InputInfo.GetShape();
        const unsigned last = shape.GetNumDimensions() - 1;
        const Size length = shape[last];
        const auto* row = Input<T>(0);
        const T* const end = row + m_InputInfo.GetNumElements();
        auto* const first = Output<std::int64_t>(0);
        std::int64_t* next = first;
        CancelCheck cancel;
        for (PerAxis<std::int64_t> at = {}; row < end; row += length)
        {
            for (Size start = 0; start < length; start += block)
            {
                // The places are listed with no branch, which a mask would make the core mispredict.
                std::array<std::uint8_t, block> places; // Only what is written is read.
                Size found = 0;
                for (Size i = 0, count = std::min(block, length - start); i < count; ++i)
                {
                    places[found] = static_cast<std::uint8_t>(i);
                    found += row[start + i] != 0;
                }
                for (Size k = 0; k < found; ++k, next += last + 1)
                {
                    for (unsigned axis = 0; axis < last; ++axis)
                        next[axis] = at[axis];
                    next[last] = start + places[k];
                }
                cancel.Count(block);
            }
            for (unsigned axis = last; axis-- > 0 && ++at[axis] == shape[axis];)
                at[axis] = 0;
        }
        *Output<std::int64_t>(1) = (next - first) / (last + 1);
        std::fill(next, first + m_OutputInfo.GetNumElements(), 0);
    }

    void Run() const override
    {
        reference::VisitStorage(m_InputInfo.GetDataType(), [this]<typename T>(T) { RunAs<T>(); });
    }
};

/// The elements must be C++ numbers with the same order, and there must be something to do.
const char* CheckRanking(const Query& query)
{
    const TensorInfo& input = query.op.Input(0).info;
    const DataType type = input.GetDataType();
    const bool isNumber = type == DataType::Float32 || type == DataType::Float64 || IsWhole(type);
    if (!isNumber && !(query.op.head.GetKind() == LayerKind::TopK && IsPerTensorQuantized(input)))
        return UnsupportedType;
    return input.GetNumDimensions() > 0 && AllTensors(query.op.head, &TensorInfo::GetNumElements) ? nullptr
                                                                                                  : "it is empty";
}

} // namespace

const WorkloadType workload::topK = {.check = CheckRanking, .make = Make<TopKWorkload>};
const WorkloadType workload::unique = {.check = CheckRanking, .make = Make<UniqueWorkload>};
const WorkloadType workload::nonZero = {.check = CheckRanking, .make = Make<NonZeroWorkload>};

} // namespace ulna::cpu
