// The layers that make masks and positions: conversions, comparisons, selections, and arithmetic on
// integers and Booleans. They are seldom large, so they share scalar loops. A piece of a row is widened to int64 or
// double, computed, and narrowed again, which takes one loop for each type and not one for each pair of types.
#include "backends/cpu/workloads/Quantized.hpp"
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

/// Null if there is no loop. Functions that can fail, such as division, have none.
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

/// Stores adjust(element) for each element.
template <typename Wide, typename Adjust = std::identity>
void Widen(DataType type, ScalarSource from, Size count, Wide* to, Adjust adjust = {})
{
    VisitNumber(type, [=]<typename T>(T) {
        // A caller's Boolean may be any byte.
        using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
        for (Size i = 0; i < count; ++i)
            to[i] = adjust(static_cast<Wide>(+static_cast<T>(ElementOf<Stored>(from, i))));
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
    explicit ScalarWorkload(const Setup& setup) : CpuWorkload(setup)
    {
        for (const Port& port : setup.op.head.GetInputs())
        {
            if (IsQuantizedType(m_From))
                m_Quantizations.emplace_back(port.info.GetQuantizationScale(), port.info.GetQuantizationOffset());
        }
    }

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
        for (std::size_t k = 0; k < m_Data.m_Inputs.size(); ++k)
        {
            Wide* piece = (k == 0 ? a : b).data();
            if constexpr (std::is_same_v<Wide, double>)
            {
                if (IsQuantizedType(m_From))
                {
                    Widen(m_From, sources[k], count, piece,
                          [terms = m_Quantizations[k]](double q) { return (q - terms.second) * terms.first; });
                    continue;
                }
            }
            Widen(m_From, sources[k], count, piece);
        }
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
            return IsFloatType(m_From) || IsQuantizedType(m_From) ? Compute<double>(sources, count, to)
                                                                  : Compute<Whole>(sources, count, to);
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
    std::vector<std::pair<double, double>> m_Quantizations; ///< Each input's scale and zero point, if it has them.
    LoopNest m_Loops;                                       ///< Over the inputs.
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
    // Quantized numbers are compared as real ones, and the formulas that are decomposed take them as float64.
    const auto isQuantizedLike = [from](const Port& port) {
        return IsPerTensorQuantized(port.info) && port.info.GetDataType() == from;
    };
    const bool widensQuantized = (layer.GetKind() == LayerKind::Compare || to == DataType::Float64) &&
                                 std::ranges::all_of(layer.GetInputs(), isQuantizedLike);
    if ((!isNumber(from) && !widensQuantized) || !isNumber(to))
        return UnsupportedType;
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

} // namespace ulna::cpu
