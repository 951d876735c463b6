#include "graph/compose/Arithmetic.hpp"

#include "graph/compose/Term.hpp"
#include "graph/layers/Rules.hpp"

#include <algorithm>
#include <limits>

namespace ulna::compose
{
namespace
{

using enum BinaryFunction;

/// Arithmetic in the float type that suits a tensor.
class Formula
{
public:
    Formula(GraphBuilder& builder, ValueId subject) : m_Builder(builder)
    {
        const DataType type = builder.Type(subject);
        if (!IsFloatType(type) && !IsQuantizedType(type))
            Throw<UnimplementedException>("it is not supported on plain {}", type);
        const bool wide = IsQuantizedType(type) || type == DataType::Float64;
        m_Type = SymInfo({}, wide ? DataType::Float64 : DataType::Float32);
    }

    ValueId Enter(ValueId value) const { return Convert(m_Builder, value, m_Type); }
    ValueId Of(UnaryFunction function, ValueId x) const { return Unary(m_Builder, function, x); }
    ValueId Of(BinaryFunction function, ValueId a, ValueId b) const { return Binary(m_Builder, function, a, b); }
    ValueId With(BinaryFunction function, ValueId a, double b) const
    {
        const bool changesNothing = (function == Mul && b == 1) || (function == Add && b == 0);
        return changesNothing ? a : Of(function, a, Scalar(m_Builder, m_Type, b));
    }

private:
    GraphBuilder& m_Builder;
    SymInfo m_Type;
};

/// Sums a sliding window along one axis. Each round doubles the width of the partial sums, so even a wide window takes
/// few layers. A difference of prefix sums would take fewer still, but suffers from cancellation.
ValueId SumWindows(GraphBuilder& builder, ValueId value, unsigned axis, unsigned before, unsigned after)
{
    const Dim size = builder.Shape(value)[axis];
    SymPad pad;
    pad.before[axis] = MinOf(before, MaxOf(size, 1) - 1);
    pad.after[axis] = MinOf(after, MaxOf(size, 1) - 1);
    const std::int64_t window = (pad.before[axis] + 1 + pad.after[axis]).Pin();
    if (window == 1)
        return value;

    ValueId partial = builder.Add(pad, {value, Zero(builder, builder.Info(value))});
    std::optional<ValueId> total;
    for (std::int64_t width = 1;; width *= 2)
    {
        if ((window & width) != 0)
        {
            const ValueId part = Narrow(builder, partial, axis, window & (width - 1), size);
            total = total ? Binary(builder, Add, *total, part) : part;
            if (2 * width > window)
                return *total;
        }
        const Dim length = builder.Shape(partial)[axis] - width;
        const ValueId first = Narrow(builder, partial, axis, 0, length);
        partial = Binary(builder, Add, first, Narrow(builder, partial, axis, width, length));
    }
}

/// The primitive has no float64. The log-probability of a near-certain class is tiny, and would round to 0 if the
/// peak's term of 1 were simply added to the sum. So the peaks are summed apart.
Term LogSoftmaxOfDoubles(const Term& logits, unsigned axis, double beta)
{
    const Term x = beta == 1 ? logits : logits * beta;
    const Term shifted = x - x.Reduce(ReduceFunction::Max, {axis});
    const Term powers = shifted.Apply(UnaryFunction::Exp);
    const Term ones = powers.Apply(UnaryFunction::Floor);
    const Term excess =
        ones.Reduce(ReduceFunction::Sum, {axis}) - 1 + (powers - ones).Reduce(ReduceFunction::Sum, {axis});
    return shifted - excess.Apply(UnaryFunction::Log1P);
}

} // namespace

ValueId Unary(GraphBuilder& builder, UnaryFunction function, ValueId value, Span<SymInfo> like)
{
    return builder.Add(UnaryDescriptor{function}, {value}, like);
}

ValueId Compare(GraphBuilder& builder, CompareFunction function, ValueId a, ValueId b)
{
    const unsigned rank = std::max(builder.Rank(a), builder.Rank(b));
    return builder.Add(CompareDescriptor{function}, {RaiseRank(builder, a, rank), RaiseRank(builder, b, rank)});
}

ValueId Select(GraphBuilder& builder, ValueId condition, ValueId ifTrue, ValueId ifFalse)
{
    const unsigned rank = std::max({builder.Rank(condition), builder.Rank(ifTrue), builder.Rank(ifFalse)});
    return builder.Add(SelectDescriptor{}, {RaiseRank(builder, condition, rank), RaiseRank(builder, ifTrue, rank),
                                            RaiseRank(builder, ifFalse, rank)});
}

ValueId Reduce(GraphBuilder& builder, ReduceFunction function, ValueId value, Span<std::int64_t> axes,
               Span<SymInfo> like)
{
    ReduceDescriptor reduce = {function};
    for (const std::int64_t axis : axes)
        reduce.axes[NormalizeAxis(axis, builder.Rank(value))] = true;
    return builder.Add(reduce, {value}, like);
}

ValueId Linear(GraphBuilder& builder, ValueId value, float a, float b, const SymInfo& like)
{
    const Formula f(builder, value);
    return Convert(builder, f.With(Add, f.With(Mul, f.Enter(value), a), b), like);
}

ValueId ScaledTanh(GraphBuilder& builder, ValueId value, float a, float b, const SymInfo& like)
{
    if (a == 1 && b == 1)
        return Convert(builder, Unary(builder, UnaryFunction::Tanh, value, {like}), like);
    const Formula f(builder, value);
    return Convert(builder, f.With(Mul, f.Of(UnaryFunction::Tanh, f.With(Mul, f.Enter(value), b)), a), like);
}

ValueId LogSoftmax(GraphBuilder& builder, ValueId value, unsigned axis, float beta, const SymInfo& like)
{
    if (builder.Type(value) == DataType::Float64)
        return Convert(builder, LogSoftmaxOfDoubles({builder, value}, axis, beta).Id(), like);
    const SymInfo info = builder.Info(value);
    const bool staysQuantized = info.IsQuantized() && !info.HasPerAxisQuantization() && like.IsQuantized();
    const ValueId data = staysQuantized ? value : Convert(builder, value, DataType::Float32);
    const ValueId rows = builder.Add(LogSoftmaxDescriptor{beta}, {Term(builder, data).MoveAxis(axis, -1).Id()},
                                     {staysQuantized ? like : builder.Info(data)});
    return Convert(builder, Term(builder, rows).MoveAxis(-1, axis).Id(), like);
}

ValueId L2Normalize(GraphBuilder& builder, ValueId value, unsigned axis, float leastNorm, const SymInfo& like)
{
    const Formula f(builder, value);
    constexpr unsigned mostSquaresInInt32 = std::numeric_limits<std::int32_t>::max() / (255 * 255);
    SymInfo steps = builder.Info(value);
    if (steps.IsQuantized() && !steps.HasPerAxisQuantization() && GetDataTypeSize(steps.GetDataType()) == 1 &&
        builder.Shape(value)[NormalizeAxis(axis, builder.Rank(value))] <= mostSquaresInInt32)
    {
        // The scale cancels, and the squares of bytes add up exactly. So only the norms need float64.
        const double leastSteps = double{leastNorm} / steps.GetQuantizationScale();
        steps.SetQuantizationScale(1);
        const Term x(builder, Convert(builder, Bitcast(builder, value, steps), DataType::Float32));
        const Term sum = (x * x).As(DataType::Signed32).Reduce(ReduceFunction::Sum, {axis});
        const Term norm(builder, f.With(Max, f.Of(UnaryFunction::Sqrt, f.Enter(sum.Id())), leastSteps));
        return Convert(builder, (x / norm.As(DataType::Float32)).Id(), like);
    }
    const ValueId x = f.Enter(value);
    const ValueId norm = f.Of(UnaryFunction::Sqrt, Reduce(builder, ReduceFunction::Sum, f.Of(Mul, x, x), {axis}));
    return Convert(builder, f.Of(Div, x, f.With(Max, norm, leastNorm)), like);
}

ValueId BatchNormalize(GraphBuilder& builder, ValueId value, unsigned channelAxis, const ChannelStatistics& statistics,
                       float epsilon, const SymInfo& like)
{
    const Formula f(builder, value);
    const SymShape shape = builder.Shape(value);
    SymShape column = {shape[NormalizeAxis(channelAxis, shape.GetNumDimensions())]};
    for (unsigned axis = channelAxis + 1; axis < shape.GetNumDimensions(); ++axis)
        column.Append(1);
    const auto enter = [&](ValueId vector) { return Reshape(builder, f.Enter(vector), column); };

    const ValueId deviation = f.Of(UnaryFunction::Sqrt, f.With(Add, enter(statistics.variance), epsilon));
    const ValueId scale = f.Of(Div, enter(statistics.gamma), deviation);
    // The mean is subtracted first, which is exact for x near the mean. A rewrite merges the two terms later if that
    // loses no accuracy.
    const ValueId centred = f.Of(Sub, f.Enter(value), enter(statistics.mean));
    return Convert(builder, f.Of(Add, f.Of(Mul, centred, scale), enter(statistics.beta)), like);
}

ValueId Standardize(GraphBuilder& builder, ValueId value, Span<std::int64_t> axes, ValueId gamma, ValueId beta,
                    float epsilon, const SymInfo& like)
{
    const Formula f(builder, value);
    const ValueId x = f.Enter(value);
    const ValueId centred = f.Of(Sub, x, Reduce(builder, ReduceFunction::Mean, x, axes));
    const ValueId variance = Reduce(builder, ReduceFunction::Mean, f.Of(Mul, centred, centred), axes);
    const ValueId standard = f.Of(Mul, centred, f.Of(UnaryFunction::Rsqrt, f.With(Add, variance, epsilon)));
    const ValueId scaled = f.Of(Mul, standard, f.Enter(gamma));
    return Convert(builder, f.Of(Add, scaled, f.Enter(beta)), like);
}

ValueId NormalizeLocally(GraphBuilder& builder, ValueId value, Span<unsigned> axes, const LocalResponse& response,
                         const SymInfo& like)
{
    const Formula f(builder, value);
    const ValueId x = f.Enter(value);
    ValueId sum = f.Of(Mul, x, x);
    for (const unsigned axis : axes)
        sum = SumWindows(builder, sum, NormalizeAxis(axis, builder.Rank(x)), response.before, response.after);
    const ValueId base = f.With(Add, f.With(Mul, sum, response.alpha), response.bias);
    return Convert(builder, f.Of(Mul, x, f.With(Pow, base, -response.beta)), like);
}

} // namespace ulna::compose
