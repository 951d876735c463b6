// Running sums, and the rarer reductions: those of plain integers and float64, and products. Most are typed loops, and
// the commonest have vector kernels. All take their floats in CpuRef's order, and so give its bits.
#include "backends/cpu/kernels/IntegerKernels.hpp"
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/reference/Elements.hpp"
#include "backends/reference/Kernels.hpp"

#include <type_traits>

namespace ulna::cpu
{
namespace
{

/// Neighbouring results go together, so that no addition waits for the one before.
constexpr Size ResultsAtOnce = 64;

/// More lines that are contiguous, and so lie far apart, would evict each other from the cache.
Size LinesAtOnce(Size step) { return step == 1 ? 4 : ResultsAtOnce; }

/// Floats add up in double, and integers wrap around.
template <typename T>
using TotalOf = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;

/// Calls visit(T{}) for one of the types that HasPlainLoops().
template <typename Visit>
void VisitPlain(DataType type, const Visit& visit)
{
    type == DataType::Float32    ? visit(float{})
    : type == DataType::Float64  ? visit(double{})
    : type == DataType::Signed32 ? visit(std::int32_t{})
                                 : visit(std::int64_t{});
}

bool HasPlainLoops(DataType type)
{
    using enum DataType;
    return type == Float32 || type == Float64 || type == Signed32 || type == Signed64;
}

/// Walks *lines*, each of which makes one result or one line of results, a few neighbours at a time.
class LinesWorkload : public CpuWorkload
{
public:
    using CpuWorkload::CpuWorkload;

protected:
    /// Calls body(output, input, count) with the addresses of the first of `count` lines, which are `most` or fewer.
    template <typename T, typename Result, typename Body>
    void ForEachBundle(Size termsEach, Size most, const Body& body) const
    {
        auto* output = Output<Result>();
        const auto* input = Input<T>(0);
        const Size bundles = DivideUp(m_Lines.RowLength(), most);
        Split(
            m_Lines.Rows() * bundles, static_cast<double>(most * (termsEach + 4)), [&](Size begin, Size end, unsigned) {
                for (Size index = begin; index < end; ++index)
                {
                    const LoopNest::Offsets at = m_Lines.OffsetsOfRow(index / bundles);
                    const Size first = index % bundles * most;
                    body(output + at[0] + first * m_Lines.ElementStride(0),
                         input + at[1] + first * m_Lines.ElementStride(1), std::min(most, m_Lines.RowLength() - first));
                }
            });
    }

    const DataType m_Type = m_InputInfo.GetDataType();
    const Size m_Size = GetDataTypeSize(m_Type);
    LoopNest m_Lines; ///< Over the output and the input, in elements.
};

/// Calls visit(k) for each k below `count`. A full bundle has a constant count, which the compiler unrolls or
/// vectorises.
template <typename Visit>
[[gnu::always_inline]] inline void ForEachLine(Size count, const Visit& visit)
{
    if (count == 4)
    {
#pragma GCC unroll 4
        for (Size k = 0; k < 4; ++k)
            visit(k);
        return;
    }
    for (Size k = 0; k < count; ++k)
        visit(k);
}

class RunningSumWorkload final : public LinesWorkload
{
public:
    using LinesWorkload::LinesWorkload;

private:
    void Configure() override
    {
        TensorShape shape = m_InputInfo.GetShape();
        m_Length = std::exchange(shape[m_Layer.axis], 1);
        const ByteStrides to = OutputStrides(m_Size);
        const ByteStrides from = InputStrides(0, m_Size);
        m_Lines = LoopNest(shape, {to, from});
        m_OutputStep = to[m_Layer.axis];
        m_InputStep = from[m_Layer.axis];
    }

    /// With a `Most` of 4, which must then be the count, the sums stay in registers.
    template <Size Most, typename T>
    void SumLines(T* output, const T* input, Size count) const
    {
        const Size to = m_Lines.ElementStride(0);
        const Size from = m_Lines.ElementStride(1);
        const bool excludes = m_Layer.exclusive;
        std::array<TotalOf<T>, Most> sums = {};
        for (Size done = 0; done < m_Length; ++done)
        {
            const Size i = m_Layer.reverse ? m_Length - 1 - done : done;
            T* results = output + i * m_OutputStep;
            const T* terms = input + i * m_InputStep;
            if (Most > 4 && count == Most && to == 1 && from == 1 && !excludes)
            {
                std::array<T, Most> row; // A copy, which the compiler knows not to overlap the terms.
                for (Size k = 0; k < Most; ++k)
                    row[k] = static_cast<T>(sums[k] += static_cast<TotalOf<T>>(terms[k]));
                std::ranges::copy(row, results);
                continue;
            }
            ForEachLine(Most == 4 ? 4 : count, [&](Size k) {
                const TotalOf<T> before = sums[k];
                sums[k] += static_cast<TotalOf<T>>(terms[k * from]);
                results[k * to] = static_cast<T>(excludes ? before : sums[k]);
            });
        }
    }

    void Run() const override
    {
        if (m_Type == DataType::Float32 && m_Lines.ElementStride(0) == 1 && m_Lines.ElementStride(1) == 1 &&
            m_Lines.RowLength() >= m_Kernels.lanes && m_Length > 0)
        {
            const Size first = m_Layer.reverse ? m_Length - 1 : 0;
            const Size sign = m_Layer.reverse ? -1 : 1;
            // Wide bundles read memory in order, but each thread should have one.
            const Size most = std::min(RoundUp(DivideUp(m_Lines.RowLength(), Threads()), MaxLanes), MaxRunningSums);
            return ForEachBundle<float, float>(m_Length / 2, most, [&](float* to, const float* from, Size count) {
                m_Kernels.runningSums({to + first * m_OutputStep, sign * m_OutputStep, from + first * m_InputStep,
                                       sign * m_InputStep, m_Length, count, m_Layer.exclusive});
            });
        }
        VisitPlain(m_Type, [this]<typename T>(T) {
            ForEachBundle<T, T>(2 * m_Length, LinesAtOnce(m_InputStep), [this](T* output, const T* input, Size count) {
                count == 4 ? SumLines<4>(output, input, count) : SumLines<ResultsAtOnce>(output, input, count);
            });
        });
    }

    const CumSumDescriptor& m_Layer = *m_Operation.As<CumSumDescriptor>();
    Size m_Length = 0;
    Size m_OutputStep = 0;
    Size m_InputStep = 0;
};

/// Reduce, and ArgReduce of integers.
class PlainReduceWorkload final : public LinesWorkload
{
public:
    using LinesWorkload::LinesWorkload;

private:
    void Configure() override
    {
        const ByteStrides input = InputStrides(0, m_Size);
        m_Lines =
            LoopNest(m_OutputInfo.GetShape(), {OutputStrides(GetDataTypeSize(m_OutputInfo.GetDataType())), input});
        m_Terms = LoopNest(ReducedShape(m_InputInfo.GetShape(), m_OutputInfo.GetShape()), {input});
    }

    /// Stores finish(total) for each line, where total = combine(total, term, index) for each of its terms.
    template <typename T, typename Result, typename Total, typename Combine, typename Finish>
    void Fold(Total start, const Combine& combine, const Finish& finish) const
    {
        const Size length = m_Terms.RowLength();
        const Size step = m_Terms.ElementStride(0);
        const Size apart = m_Lines.ElementStride(1);
        ForEachBundle<T, Result>(
            m_Terms.Rows() * length, LinesAtOnce(step), [&](Result* output, const T* input, Size count) {
                const auto fold = [&]<std::size_t Most>(std::array<Total, Most> totals) {
                    totals.fill(start);
                    for (Size row = 0; row < m_Terms.Rows(); ++row)
                    {
                        const T* terms = input + m_Terms.OffsetsOfRow(row)[0];
                        for (Size i = 0; i < length; ++i, terms += step)
                            ForEachLine(Most == 4 ? 4 : count,
                                        [&](Size k) { totals[k] = combine(totals[k], terms[k * apart], i); });
                    }
                    ForEachLine(Most == 4 ? 4 : count, [&](Size k) {
                        output[k * m_Lines.ElementStride(0)] = static_cast<Result>(finish(totals[k]));
                    });
                };
                count == 4 ? fold(std::array<Total, 4>{}) : fold(std::array<Total, ResultsAtOnce>{});
            });
    }

    /// Null unless each result has one long, contiguous row of int32.
    MaskKernel FindRowKernel(ReduceFunction function) const
    {
        const TypedMaskKernels& kernels = GetIntegerKernels().masks.int32;
        if (m_Type != DataType::Signed32 || m_Terms.Rows() != 1 || m_Terms.ElementStride(0) != 1 ||
            m_Terms.RowLength() < 2 * MaxLanes)
            return nullptr;
        return function == ReduceFunction::Sum   ? kernels.sumOfRow
               : function == ReduceFunction::Max ? kernels.maxOfRow
               : function == ReduceFunction::Min ? kernels.minOfRow
                                                 : nullptr;
    }

    template <typename T>
    void Reduce(ReduceFunction function) const
    {
        using Total = TotalOf<T>;
        using Range = std::numeric_limits<T>;
        const auto same = [](auto total) { return total; };
        if (const MaskKernel kernel = FindRowKernel(function))
            ForEachBundle<T, T>(m_Terms.RowLength() / 4, ResultsAtOnce, [&](T* output, const T* input, Size count) {
                for (Size k = 0; k < count; ++k)
                {
                    const MaskInput row = {input + k * m_Lines.ElementStride(1), false};
                    kernel(output + k * m_Lines.ElementStride(0), &row, m_Terms.RowLength());
                }
            });
        else if (function == ReduceFunction::Max)
            Fold<T, T>(
                Range::has_infinity ? -Range::infinity() : Range::lowest(),
                [](T total, T x, Size) { return reference::Maximum(total, x); }, same);
        else if (function == ReduceFunction::Min)
            Fold<T, T>(
                Range::has_infinity ? Range::infinity() : Range::max(),
                [](T total, T x, Size) { return reference::Minimum(total, x); }, same);
        else if (function == ReduceFunction::Product)
            Fold<T, T>(Total{1}, [](Total total, T x, Size) { return total * static_cast<Total>(x); }, same);
        else
        {
            const auto divisor =
                static_cast<Total>(function == ReduceFunction::Mean ? m_Terms.Rows() * m_Terms.RowLength() : 1);
            Fold<T, T>(
                Total{0}, [](Total total, T x, Size) { return total + static_cast<Total>(x); },
                [divisor](Total total) { return total / divisor; });
        }
    }

    template <typename T, typename Index>
    void FindExtremes(bool isMax) const
    {
        // Inverting the bits reverses the order.
        const T flip = isMax ? 0 : -1;
        using Best = std::pair<T, Size>;
        Fold<T, Index>(
            Best{std::numeric_limits<T>::lowest(), 0},
            [flip](Best best, T x, Size i) { return (x ^ flip) > best.first ? Best{x ^ flip, i} : best; },
            [](Best best) { return best.second; });
    }

    void Run() const override
    {
        VisitPlain(m_Type, [this]<typename T>(T) {
            if (const auto* reduce = m_Operation.As<ReduceDescriptor>())
                return Reduce<T>(reduce->function);
            if constexpr (std::is_integral_v<T>)
            {
                const ArgReduceDescriptor& search = *m_Operation.As<ArgReduceDescriptor>();
                const bool isMax = search.function == ReduceFunction::Max;
                search.type == DataType::Signed64 ? FindExtremes<T, std::int64_t>(isMax)
                                                  : FindExtremes<T, std::int32_t>(isMax);
            }
        });
    }

    LoopNest m_Terms; ///< Over the input.
};

const char* CheckRunningSum(const Query& query)
{
    if (!HasPlainLoops(query.op.Input(0).info.GetDataType()))
        return UnsupportedType;
    return query.op.head.As<CumSumDescriptor>()->multiplies ? UnsupportedFunction : nullptr;
}

const char* CheckPlainReduce(const Query& query)
{
    const TensorInfo& input = query.op.Input(0).info;
    const auto* reduce = query.op.head.As<ReduceDescriptor>();
    const bool isFloat = IsFloatType(input.GetDataType());
    if (!HasPlainLoops(input.GetDataType()) || (isFloat && !reduce))
        return UnsupportedType;
    if (reduce &&
        (reduce->function > ReduceFunction::Product || (reduce->function == ReduceFunction::Mean && !isFloat)))
        return UnsupportedFunction;
    return input.GetNumElements() == 0 ? "its input is empty" : nullptr;
}

} // namespace

const WorkloadType workload::cumSum = {.check = CheckRunningSum, .make = Make<RunningSumWorkload>};
const WorkloadType workload::plainReduce = {.check = CheckPlainReduce, .make = Make<PlainReduceWorkload>};

} // namespace ulna::cpu
