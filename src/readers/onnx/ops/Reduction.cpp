// The operators that combine the elements along some axes: reductions, scans, softmax and losses.
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "readers/onnx/ops/Terms.hpp"

#include <limits>

namespace ulna::onnx
{
namespace
{

using enum ReduceFunction;
using enum UnaryFunction;
using Axes = Span<std::int64_t>;

PerAxis<bool> Mark(const Term& x, Axes axes)
{
    PerAxis<bool> marks = {};
    for (const std::int64_t axis : axes)
        marks[x.Axis(axis)] = true;
    return marks;
}

ValueId KeepOrRemove(const Call& call, const Term& reduced, Axes axes)
{
    return call.Flag("keepdims", true) ? reduced.Id()
                                       : compose::RemoveAxes(call.builder, reduced.Id(), Mark(reduced, axes));
}

/// Roots and logarithms of integers are computed in double, and truncated.
Term AsReal(const Term& x) { return IsFloatType(x.Type()) ? x.Widened() : x.As(DataType::Float64); }

template <ReduceFunction Function>
Term Plain(const Term& x, Axes axes)
{
    return x.Reduce(Function, axes);
}

/// The standard does not define the mean of an empty tensor. ONNX Runtime gives 0, and PyTorch's empty embedding bags
/// rely on that.
Term Average(const Term& x, Axes axes) { return x.Reduce(x.Shape().IsEmpty() ? Sum : Mean, axes); }

Term SumOfSquares(const Term& x, Axes axes)
{
    const Term wide = x.Widened();
    return (wide * wide).Reduce(Sum, axes);
}

Term L1Norm(const Term& x, Axes axes) { return x.Apply(Abs).Reduce(Sum, axes); }
Term L2Norm(const Term& x, Axes axes) { return SumOfSquares(AsReal(x), axes).Apply(Sqrt); }
Term LogSum(const Term& x, Axes axes) { return AsReal(x).Reduce(Sum, axes).Apply(Log); }

Term LogSumExp(const Term& x, Axes axes)
{
    // Taking off the peak keeps the exponentials finite. Taking off an infinite one would give NaN.
    const Term real = AsReal(x);
    const Term peak = real.Reduce(Max, axes);
    const Term shift =
        peak.Apply(Abs).Is(CompareFunction::Less, std::numeric_limits<double>::infinity()).Select(peak, 0);
    return (real - shift).Apply(Exp).Reduce(Sum, axes).Apply(Log) + shift;
}

Results Reduce(const Call& call, Term (*formula)(const Term&, Axes))
{
    const Term x = GetTerm(call, 0);
    std::vector<std::int64_t> axes = call.List("axes", 1);
    if (axes.empty() && !call.Flag("noop_with_empty_axes"))
        axes = AxesFrom(0, x);
    return {KeepOrRemove(call, formula(x, axes).As(x.Type()), axes)};
}

template <auto Formula>
Results LowerReduce(const Call& call)
{
    return Reduce(call, Formula);
}

Term FindFirst(ReduceFunction function, const Term& x, unsigned axis)
{
    return {x.Builder(), x.Builder().Add(ArgReduceDescriptor{function, axis, DataType::Signed64}, {x.Id()})};
}

Term FindLast(ReduceFunction function, const Term& x, unsigned axis)
{
    const Term fromEnd =
        FindFirst(function, {x.Builder(), compose::Reverse(x.Builder(), x.Id(), Mark(x, {axis}))}, axis);
    return fromEnd.FromSize(x.Size(axis) - 1) - fromEnd;
}

template <ReduceFunction Function>
Results LowerArgReduce(const Call& call)
{
    const Term x = GetTerm(call, 0);
    const unsigned axis = call.Axis(x.Id(), 0);
    return {KeepOrRemove(call, (call.Flag("select_last_index") ? FindLast : FindFirst)(Function, x, axis), {axis})};
}

template <ReduceFunction Function>
Results LowerCumulative(const Call& call)
{
    const Term x = GetTerm(call, 0);
    const CumSumDescriptor layer = {x.Axis(call.Integer(1)), call.Flag("exclusive"), call.Flag("reverse"),
                                    Function == Product};
    return {call.builder.Add(layer, {x.Id()})};
}

/// A parallel prefix scan: each round doubles how far back the results reach. Subtracting one maximum for the whole
/// axis would make the early results underflow.
Results LowerLogCumSumExp(const Call& call)
{
    Term x = GetFloats(call, 0);
    const unsigned axis = call.Axis(x.Id(), 0);
    const Dim size = x.Size(axis);
    for (std::int64_t reach = 1; reach < size; reach *= 2)
    {
        const Term later = x.Narrow(axis, reach, size - reach);
        const Term earlier = x.Narrow(axis, 0, size - reach);
        const Term pairs = compose::Concatenate({earlier.Flatten().InsertAxis(0), later.Flatten().InsertAxis(0)}, 0);
        x = compose::Concatenate({x.Narrow(axis, 0, reach), LogSumExp(pairs, {0}).Reshape(later.Shape())}, axis);
    }
    return {LikeInput(call, x)};
}

Term Softmax(const Term& x, unsigned axis) { return x.Softmax(axis); }

Term LogSoftmax(const Term& x, unsigned axis)
{
    GraphBuilder& builder = x.Builder();
    return {builder, compose::LogSoftmax(builder, x.Id(), axis, 1, builder.Info(x.Id()))};
}

Term Hardmax(const Term& x, unsigned axis)
{
    if (x.Size(axis) == 0)
        return x;
    const Term first = FindFirst(Max, x.Regroup(axis, axis + 1), 1);
    return first.Is(CompareFunction::Equal, first.Count(x.Size(axis)).InsertAxis(1));
}

/// Before opset 13, the axis stands for itself and all that follow.
template <auto Formula>
Results LowerAlongAxis(const Call& call)
{
    const Term x = GetFloats(call, 0);
    if (call.opset >= 13)
        return {LikeInput(call, Formula(x, call.Axis(x.Id(), -1)).Reshape(x.Shape()))};
    const unsigned axis = call.Axis(x.Id(), 1);
    return {LikeInput(call, Formula(x.MergeAxesFrom(axis), axis).Reshape(x.Shape()))};
}

/// From log-probabilities [N, classes, places...], with the node's labels [N, places...] and weights [classes].
Term NegativeLogLikelihood(const Call& call, const Term& logarithms)
{
    GraphBuilder& builder = call.builder;
    const Term given = GetTerm(call, 1);
    Term labels = given.As(DataType::Signed64).InsertAxis(1);
    Require(labels.Shape() == logarithms.Narrow(1, 0, 1).Shape(), "labels {} do not fit scores {}", given.Shape(),
            logarithms.Shape());
    std::optional<Term> counts;
    if (call.HasAttribute("ignore_index"))
    {
        const Term ignored(builder, compose::Integers(builder, {call.Int("ignore_index")}, {}, labels.Type()));
        counts = labels.Is(CompareFunction::NotEqual, ignored);
        labels = counts->Select(labels, 0);
    }
    const auto unlessIgnored = [&](const Term& term) { return counts ? counts->Select(term, 0) : term; };

    const Term table = FindFloats(call, 2).value_or(logarithms.Number(1).BroadcastTo({logarithms.Size(1)}));
    const Term weights = unlessIgnored({builder, compose::Take(builder, table.Id(), labels.Id())});
    const Term picked(builder, compose::TakeAlongAxis(builder, logarithms.Id(), labels.Id(), 1));
    const Term losses = unlessIgnored(picked.Apply(Neg) * weights);

    const auto total = [](const Term& term) { return term.Flatten().Reduce(Sum, {0}).Reshape({}); };
    switch (call.Choice("reduction", {"mean", "sum", "none"}))
    {
        case 0: return total(losses) / total(weights);
        case 1: return total(losses);
        default: return losses.Reshape(given.Shape());
    }
}

Results LowerLikelihoodLoss(const Call& call)
{
    return {LikeInput(call, NegativeLogLikelihood(call, GetFloats(call, 0)))};
}

Results LowerCrossEntropyLoss(const Call& call)
{
    const Term logarithms = LogSoftmax(GetFloats(call, 0), 1);
    return {LikeInput(call, NegativeLogLikelihood(call, logarithms)), LikeInput(call, logarithms)};
}

constexpr OperatorEntry ReductionEntries[] = {
    {"ArgMax", LowerArgReduce<Max>},
    {"ArgMin", LowerArgReduce<Min>},
    {"CumProd", LowerCumulative<Product>},
    {"CumSum", LowerCumulative<Sum>},
    {"Hardmax", LowerAlongAxis<Hardmax>},
    {"LogCumSumExp", LowerLogCumSumExp},
    {"LogSoftmax", LowerAlongAxis<LogSoftmax>},
    {"NegativeLogLikelihoodLoss", LowerLikelihoodLoss},
    {"ReduceL1", LowerReduce<L1Norm>},
    {"ReduceL2", LowerReduce<L2Norm>},
    {"ReduceLogSum", LowerReduce<LogSum>},
    {"ReduceLogSumExp", LowerReduce<LogSumExp>},
    {"ReduceMax", LowerReduce<Plain<Max>>},
    {"ReduceMean", LowerReduce<Average>},
    {"ReduceMin", LowerReduce<Plain<Min>>},
    {"ReduceProd", LowerReduce<Plain<Product>>},
    {"ReduceSum", LowerReduce<Plain<Sum>>},
    {"ReduceSumSquare", LowerReduce<SumOfSquares>},
    {"Softmax", LowerAlongAxis<Softmax>},
    {"SoftmaxCrossEntropyLoss", LowerCrossEntropyLoss},
};

} // namespace

Span<OperatorEntry> ReductionOperators() { return {ReductionEntries, std::size(ReductionEntries)}; }

} // namespace ulna::onnx
