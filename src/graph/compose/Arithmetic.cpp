#include "graph/compose/Arithmetic.hpp"

#include "graph/layers/Rules.hpp"

#include <algorithm>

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
    const Formula f(builder, value);
    const ValueId x = f.With(Mul, f.Enter(value), beta);
    const ValueId shifted = f.Of(Sub, x, Reduce(builder, ReduceFunction::Max, x, {axis}));
    const ValueId sum = Reduce(builder, ReduceFunction::Sum, f.Of(UnaryFunction::Exp, shifted), {axis});
    return Convert(builder, f.Of(Sub, shifted, f.Of(UnaryFunction::Log, sum)), like);
}

ValueId L2Normalize(GraphBuilder& builder, ValueId value, unsigned axis, float leastNorm, const SymInfo& like)
{
    const Formula f(builder, value);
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
