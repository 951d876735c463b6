// The layers that make masks and positions: conversions, comparisons, selections, running sums, and arithmetic on
// integers and Booleans. They are seldom large, so they share scalar loops. A piece of a row is widened to int64 or
// double, computed, and narrowed again, which takes one loop for each type and not one for each pair of types.
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/reference/Elements.hpp"
#include "tensor/Half.hpp"

#include <cstring>
#include <functional>
#include <type_traits>

namespace ulna::cpu
{
namespace
{

constexpr Size ScalarPieceLength = 256;
template <typename T>
using Piece = std::array<T, ScalarPieceLength>;
using Whole = std::int64_t;

/// Unsigned arithmetic wraps, where signed overflow is undefined.
std::uint64_t Bits(Whole x) { return static_cast<std::uint64_t>(x); }

std::uint64_t ShiftInZeros(Whole x, Whole count) { return Bits(count) < 64 ? Bits(x) >> Bits(count) : 0; }
Whole ShiftInSign(Whole x, Whole count) { return x >> std::min<std::uint64_t>(Bits(count), 63); }

/// Overwrites `a` with the results.
using WholeLoop = void (*)(Whole* a, const Whole* b, Size count);

template <auto Function>
void Loop(Whole* a, const Whole* b, Size count)
{
    for (Size i = 0; i < count; ++i)
        a[i] = static_cast<Whole>(Function(a[i], b[i]));
}

/// Null if there is no loop. Functions that can fail, such as division, have none, since a thread must not throw.
WholeLoop WholeLoopOf(const Operation& operation, DataType type)
{
    if (const auto* unary = operation.As<UnaryDescriptor>())
    {
        if (unary->function != UnaryFunction::Not)
            return nullptr;
        return type == DataType::Boolean ? Loop<[](Whole a, Whole) { return a == 0; }>
                                         : Loop<[](Whole a, Whole) { return ~a; }>;
    }
    // A uint64 keeps its bits in a Whole, but not its order.
    const BinaryFunction function = operation.As<BinaryDescriptor>()->function;
    if (type == DataType::Unsigned64 && (function == BinaryFunction::Max || function == BinaryFunction::Min))
        return nullptr;
    switch (function)
    {
        case BinaryFunction::ShiftRight: return type == DataType::Unsigned64 ? Loop<ShiftInZeros> : Loop<ShiftInSign>;
        case BinaryFunction::Add: return Loop<[](Whole a, Whole b) { return Bits(a) + Bits(b); }>;
        case BinaryFunction::Sub: return Loop<[](Whole a, Whole b) { return Bits(a) - Bits(b); }>;
        case BinaryFunction::Mul: return Loop<[](Whole a, Whole b) { return Bits(a) * Bits(b); }>;
        case BinaryFunction::Max: return Loop<[](Whole a, Whole b) { return std::max(a, b); }>;
        case BinaryFunction::Min: return Loop<[](Whole a, Whole b) { return std::min(a, b); }>;
        case BinaryFunction::And: return Loop<[](Whole a, Whole b) { return a & b; }>;
        case BinaryFunction::Or: return Loop<[](Whole a, Whole b) { return a | b; }>;
        case BinaryFunction::Xor: return Loop<[](Whole a, Whole b) { return a ^ b; }>;
        default: return nullptr;
    }
}

/// One input's elements along a piece of a row.
struct ScalarSource
{
    const std::byte* first;
    Size stride;
};
using ScalarSources = std::array<ScalarSource, LoopNest::MaxOperands>;

template <typename T>
T ElementOf(const ScalarSource& source, Size index)
{
    T element;
    std::memcpy(&element, source.first + index * source.stride, sizeof element);
    return element;
}

/// Calls visit(T{}) with the C++ type of a number.
template <typename Visit>
void VisitNumber(DataType type, const Visit& visit)
{
    type == DataType::Boolean ? visit(bool{}) : reference::VisitStorage(type, visit);
}

template <typename Wide>
void Widen(DataType type, ScalarSource from, Size count, Wide* to)
{
    VisitNumber(type, [=]<typename T>(T) {
        // A caller's Boolean may be any byte.
        using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
        for (Size i = 0; i < count; ++i)
            to[i] = static_cast<Wide>(+static_cast<T>(ElementOf<Stored>(from, i)));
    });
}

/// Rounds, saturates or wraps as ConvertDescriptor says. `stride` counts bytes.
template <typename Wide>
void Narrow(const Wide* from, Size count, DataType type, std::byte* to, Size stride)
{
    VisitNumber(type, [=]<typename T>(T stored) {
        for (Size i = 0; i < count; ++i)
        {
            if constexpr (std::is_floating_point_v<Wide> && std::is_integral_v<T> && !std::is_same_v<T, bool>)
                stored = reference::Saturate<T>(from[i]);
            else
                stored = static_cast<T>(from[i]);
            std::memcpy(to + i * stride, &stored, sizeof stored);
        }
    });
}

template <typename T>
void Compare(CompareFunction function, ScalarSource a, ScalarSource b, Size count, std::byte* to)
{
    const auto loop = [=](auto holds) {
        for (Size i = 0; i < count; ++i)
            to[i] = static_cast<std::byte>(holds(ElementOf<T>(a, i), ElementOf<T>(b, i)));
    };
    switch (function)
    {
        case CompareFunction::Equal: return loop(std::equal_to<T>());
        case CompareFunction::NotEqual: return loop(std::not_equal_to<T>());
        case CompareFunction::Less: return loop(std::less<T>());
        case CompareFunction::LessEqual: return loop(std::less_equal<T>());
        case CompareFunction::Greater: return loop(std::greater<T>());
        case CompareFunction::GreaterEqual: return loop(std::greater_equal<T>());
    }
}

template <typename From, auto Function>
void Map(ScalarSource source, Size count, std::byte* to)
{
    for (Size i = 0; i < count; ++i)
    {
        const auto result = Function(ElementOf<From>(source, i));
        std::memcpy(to + i * sizeof result, &result, sizeof result);
    }
}

bool IsBetweenFloatAndHalf(DataType from, DataType to)
{
    return (from == DataType::Float32 && to == DataType::Float16) ||
           (from == DataType::Float16 && to == DataType::Float32);
}

template <typename Word>
void Select(ScalarSources sources, Size count, std::byte* to)
{
    for (Size i = 0; i < count; ++i, to += sizeof(Word))
    {
        // By bits, since a branch on data would often be mispredicted.
        const auto mask = static_cast<Word>(Word{0} - (sources[0].first[i * sources[0].stride] != std::byte{0}));
        const auto chosen =
            static_cast<Word>((ElementOf<Word>(sources[1], i) & mask) | (ElementOf<Word>(sources[2], i) & ~mask));
        std::memcpy(to, &chosen, sizeof chosen);
    }
}

class ScalarWorkload final : public CpuWorkload
{
public:
    using CpuWorkload::CpuWorkload;

private:
    void Configure() override
    {
        std::array<ByteStrides, LoopNest::MaxOperands> strides; // Only what is written is read.
        for (unsigned slot = 0; slot < m_Data.m_Inputs.size(); ++slot)
            strides[slot] = InputStrides(slot);
        m_Loops = LoopNest(m_OutputInfo.GetShape(), {strides.data(), m_Data.m_Inputs.size()});
    }

    template <typename Wide>
    void Compute(const ScalarSources& sources, Size count, std::byte* to) const
    {
        // Only the first `count` elements are written and read.
        Piece<Wide> a;
        Piece<Wide> b;
        const bool hasTwo = m_Data.m_Inputs.size() > 1;
        Widen(m_From, sources[0], count, a.data());
        if (hasTwo)
            Widen(m_From, sources[1], count, b.data());
        if (const auto* compare = m_Operation.As<CompareDescriptor>())
            return Compare<Wide>(compare->function, {reinterpret_cast<const std::byte*>(a.data()), sizeof(Wide)},
                                 {reinterpret_cast<const std::byte*>(b.data()), sizeof(Wide)}, count, to);
        if constexpr (std::is_same_v<Wide, Whole>)
        {
            if (m_Operation.GetKind() != LayerKind::Convert)
                WholeLoopOf(m_Operation, m_From)(a.data(), hasTwo ? b.data() : a.data(), count);
        }
        Narrow(a.data(), count, m_To, to, m_Size);
    }

    void RunPiece(const ScalarSources& sources, Size count, std::byte* to) const
    {
        if (const auto* compare = m_Operation.As<CompareDescriptor>(); compare && m_From == DataType::Float32)
            return Compare<float>(compare->function, sources[0], sources[1], count, to);
        if (IsBetweenFloatAndHalf(m_From, m_To))
            return (m_Size == 2 ? Map<float, FloatToHalf> : Map<std::uint16_t, HalfToFloat>)(sources[0], count, to);
        if (m_Operation.GetKind() != LayerKind::Select)
            return IsFloatType(m_From) ? Compute<double>(sources, count, to) : Compute<Whole>(sources, count, to);
        const auto select = m_Size == 1   ? Select<std::uint8_t>
                            : m_Size == 2 ? Select<std::uint16_t>
                            : m_Size == 4 ? Select<std::uint32_t>
                                          : Select<std::uint64_t>;
        select(sources, count, to);
    }

    void Run() const override
    {
        ScalarSources starts = {};
        for (unsigned slot = 0; slot < m_Data.m_Inputs.size(); ++slot)
            starts[slot] = {Input<std::byte>(slot), m_Loops.ElementStride(slot)};
        auto* output = Output<std::byte>();
        constexpr double cyclesPerElement = 2;
        SplitLoops(m_Loops, cyclesPerElement, [&](Size begin, Size end, Size first, Size count) {
            for (Size row = begin; row < end; ++row)
            {
                const LoopNest::Offsets at = m_Loops.OffsetsOfRow(row);
                for (Size i = first; i < first + count; i += ScalarPieceLength)
                {
                    ScalarSources sources = starts;
                    for (std::size_t k = 0; k < sources.size(); ++k)
                        sources[k].first += at[k] + i * sources[k].stride;
                    RunPiece(sources, std::min(ScalarPieceLength, first + count - i),
                             output + (row * m_Loops.RowLength() + i) * m_Size);
                }
            }
        });
    }

    const DataType m_From = m_InputInfo.GetDataType();
    const DataType m_To = m_OutputInfo.GetDataType();
    const Size m_Size = GetDataTypeSize(m_To);
    LoopNest m_Loops; ///< Over the inputs.
};

class CumSumWorkload final : public CpuWorkload
{
public:
    using CpuWorkload::CpuWorkload;

private:
    void Configure() override
    {
        m_Length = m_InputInfo.GetShape()[m_Layer.axis];
        m_Lines = LoopsAround(m_Layer.axis);
        const Size direction = m_Layer.reverse ? -1 : 1;
        m_OutputStep = direction * OutputStrides()[m_Layer.axis];
        m_InputStep = direction * InputStrides(0)[m_Layer.axis];
    }

    template <typename Wide, typename Sum>
    void SumLine(std::byte* to, const std::byte* from) const
    {
        const Size start = m_Layer.reverse ? 1 - m_Length : 0;
        Piece<Wide> piece;
        Sum sum = 0;
        for (Size done = 0; done < m_Length; done += ScalarPieceLength)
        {
            const Size count = std::min(ScalarPieceLength, m_Length - done);
            Widen(m_Type, {from + (start + done) * m_InputStep, m_InputStep}, count, piece.data());
            for (Size i = 0; i < count; ++i)
            {
                const Sum before = sum;
                sum += static_cast<Sum>(piece[i]);
                piece[i] = static_cast<Wide>(m_Layer.exclusive ? before : sum);
            }
            Narrow(piece.data(), count, m_Type, to + (start + done) * m_OutputStep, m_OutputStep);
        }
    }

    void Run() const override
    {
        auto* output = Output<std::byte>();
        const auto* input = Input<std::byte>(0);
        const auto sum =
            IsWhole(m_Type) ? &CumSumWorkload::SumLine<Whole, std::uint64_t> : &CumSumWorkload::SumLine<double, double>;
        const KernelCost line = {.startCycles = 40, .cyclesPerStep = 4};
        SplitBlocks(m_Lines, line.Of(m_Length), [&](const LoopNest::Offsets& at, Size lines, unsigned /*thread*/) {
            for (Size k = 0; k < lines; ++k)
                (this->*sum)(output + at[0] + k * m_Lines.RowStride(0), input + at[1] + k * m_Lines.RowStride(1));
        });
    }

    const CumSumDescriptor& m_Layer = *m_Operation.As<CumSumDescriptor>();
    const DataType m_Type = m_InputInfo.GetDataType();
    Size m_Length = 0;
    LoopNest m_Lines;
    Size m_OutputStep = 0;
    Size m_InputStep = 0;
};

const char* CheckScalarFallback(const Query& query)
{
    const Layer& layer = query.op.head;
    const DataType from = layer.GetInputs()[0].info.GetDataType();
    const DataType to = layer.GetOutputs()[0].info.GetDataType();
    if ((layer.GetKind() == LayerKind::Select && to != DataType::QSymmS4) || IsBetweenFloatAndHalf(from, to))
        return nullptr;
    // Random numbers are hashed in uint64.
    if (from == DataType::Unsigned64 && layer.GetKind() == LayerKind::Binary)
        return WholeLoopOf(layer.GetOperation(), from) ? nullptr : UnsupportedFunction;
    const auto isNumber = [](DataType t) { return IsWhole(t) || t == DataType::Float32 || t == DataType::Float64; };
    if (!isNumber(from) || !isNumber(to))
        return UnsupportedType;
    if (const auto* sum = layer.As<CumSumDescriptor>())
        return sum->multiplies ? UnsupportedFunction : nullptr;
    if (const auto* compare = layer.As<CompareDescriptor>())
        return compare->function > CompareFunction::GreaterEqual ? UnsupportedFunction : nullptr;
    return layer.GetKind() == LayerKind::Convert || WholeLoopOf(layer.GetOperation(), from) ? nullptr
                                                                                            : UnsupportedFunction;
}

} // namespace

bool IsWhole(DataType type)
{
    return !IsFloatType(type) && !IsQuantizedType(type) && type != DataType::Unsigned64 && type != DataType::Complex64;
}

const WorkloadType workload::scalarFallback = {.check = CheckScalarFallback, .make = Make<ScalarWorkload>};
const WorkloadType workload::cumSum = {.check = CheckScalarFallback, .make = Make<CumSumWorkload>};

} // namespace ulna::cpu
