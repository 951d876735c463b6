// The operators that follow indices, or find them.
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Ranking.hpp"
#include "readers/onnx/ops/Terms.hpp"

#include <limits>

namespace ulna::onnx
{
namespace
{

using enum CompareFunction;

constexpr NegativeIndex FromEnd = NegativeIndex::FromEnd;

ValueId GatherAlong(const Term& data, const Term& indices, unsigned axis)
{
    return compose::Take(data.Builder(), data.Id(), indices.Id(), {axis, 0, FromEnd});
}

Results LowerGather(const Call& call)
{
    const Term data = GetTerm(call, 0);
    const Term indices = GetTerm(call, 1);
    const unsigned axis = call.Axis(data.Id(), 0);
    if (indices.Rank() > 0 || !call.builder.GetConstant(indices.Id()))
        return {GatherAlong(data, indices, axis)};

    // One known index makes a slice, which may become a view.
    const std::int64_t index = call.Integer(1);
    PerAxis<bool> gone = {};
    gone[axis] = true;
    const Term slice = data.Narrow(axis, index < 0 ? index + data.Size(axis) : index, 1);
    return {compose::RemoveAxes(call.builder, slice.Id(), gone)};
}

Results LowerGatherElements(const Call& call)
{
    return {compose::TakeAlongAxis(call.builder, call.Input(0), call.Input(1), call.Axis(call.Input(0), 0))};
}

Results LowerGatherND(const Call& call)
{
    const unsigned batchAxes = call.Axis(call.Input(0), 0, "batch_dims");
    return {call.builder.Add(GatherDescriptor{{batchAxes, batchAxes, FromEnd}}, {call.Input(0), call.Input(1)})};
}

ValueId PutElements(const Call& call, const Term& data, const Term& updates, ScatterFunction function)
{
    return compose::PutAlongAxis(call.builder, data.Id(), call.Input(1), updates.Id(), call.Axis(data.Id(), 0),
                                 function);
}

ValueId PutSlices(const Call& call, const Term& data, const Term& updates, ScatterFunction function)
{
    return call.builder.Add(ScatterDescriptor{{0, 0, FromEnd}, function}, {data.Id(), call.Input(1), updates.Id()});
}

Results Scatter(const Call& call, decltype(PutSlices)* put)
{
    using enum ScatterFunction;
    constexpr std::array functions = {Replace, Add, Mul, Max, Min};
    const Term data = GetTerm(call, 0);
    const Term updates = GetTerm(call, 2);
    const std::size_t choice = call.Choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
    if (choice < functions.size())
        return {put(call, data, updates, functions[choice])};

    // The mean includes the element that was there, and that of integers is rounded down.
    const bool isFloat = IsFloatType(data.Type());
    const DataType integer = data.Type() == DataType::Unsigned64 ? DataType::Unsigned64 : DataType::Signed64;
    const Term one = data.Number(1).As(isFloat ? DataType::Float64 : integer);
    const Term sums(call.builder, put(call, data.As(one.Type()), updates.As(one.Type()), Add));
    const Term counts(call.builder, put(call, one.BroadcastTo(data.Shape()), one.BroadcastTo(updates.Shape()), Add));
    return {LikeInput(call, sums.Apply(isFloat ? BinaryFunction::Div : BinaryFunction::FloorDiv, counts))};
}

Results LowerScatterElements(const Call& call) { return Scatter(call, PutElements); }
Results LowerScatterND(const Call& call) { return Scatter(call, PutSlices); }

/// Writes each sample's update into its cache, from that sample's own index on.
Results LowerTensorScatter(const Call& call)
{
    const Term cache = GetTerm(call, 0);
    const Term update = GetTerm(call, 1);
    const unsigned axis = call.Axis(cache.Id(), -2);
    Require(axis > 0 && update.Size(axis) <= cache.Size(axis), "{} cannot be written into {} along axis {}",
            update.Shape(), cache.Shape(), axis);
    const Term starts = FindTerm(call, 2).value_or(cache.Number(0)).As(DataType::Signed64).BroadcastTo({cache.Size(0)});
    Term places = starts.InsertAxis(1) + starts.Count(update.Size(axis));
    if (call.Choice("mode", {"linear", "circular"}) == 1)
        places = places.Apply(BinaryFunction::FloorMod, places.FromSize(cache.Size(axis)));
    return {compose::Put(call.builder, cache.Id(), places.Id(), update.Id(), {{axis, 1}})};
}

Results LowerOneHot(const Call& call)
{
    Call whole = call;
    whole.inputs[1] = GetTerm(call, 1).As(DataType::Signed64).Id();
    const Dim depth = whole.Size(1);
    Require(depth >= 0 && depth <= std::numeric_limits<unsigned>::max(), "its depth cannot be {}", depth);
    const Term values = GetTerm(call, 2).Flatten();
    Require(values.Size(0) == 2, "expects an off and an on value, but has {} values", values.Size(0));
    const Term given = GetTerm(call, 0).As(DataType::Signed64);
    const Term indices = given.Is(Less, 0).Select(given + given.FromSize(depth), given);
    const unsigned axis = compose::NormalizeAxis(call.Int("axis", -1), indices.Rank() + 1);
    return {compose::OneHot(call.builder, indices.Id(), axis, depth, values.Narrow(0, 1, 1).Id(),
                            values.Narrow(0, 0, 1).Id())};
}

Results LowerTrilu(const Call& call)
{
    const Term x = GetTerm(call, 0);
    // A diagonal further out than any matrix reaches means the same, but could overflow.
    constexpr float furthest = 0x1p32F;
    const Term shift = FindTerm(call, 1).value_or(x.Number(0)).As(DataType::Signed64).Reshape({});
    const Term diagonal =
        shift.Count(x.Size(-2)).InsertAxis(1) + shift.Apply(UnaryFunction::Clamp, -furthest, furthest);
    return {
        shift.Count(x.Size(-1)).Is(call.Flag("upper", true) ? GreaterEqual : LessEqual, diagonal).Select(x, 0).Id()};
}

Results LowerReverseSequence(const Call& call)
{
    const ValueId x = call.Input(0);
    return {compose::ReverseSequences(call.builder, x, call.Input(1), call.Axis(x, 1, "batch_axis"),
                                      call.Axis(x, 0, "time_axis"))};
}

/// The first input and the axis. Without that attribute, the input is flattened.
std::pair<Term, unsigned> GetSlices(const Call& call)
{
    const Term x = call.HasAttribute("axis") ? GetTerm(call, 0) : GetTerm(call, 0).Flatten();
    return {x, call.Axis(x.Id(), 0)};
}

Results LowerCompress(const Call& call)
{
    const auto [x, axis] = GetSlices(call);
    const Term condition = GetTerm(call, 1);
    Require(condition.Rank() == 1, "its condition must be a vector, not {}", condition.Shape());
    const Term chosen = compose::FindNonZero(condition.Narrow(0, 0, MinOf(condition.Size(0), x.Size(axis))));
    return {GatherAlong(x, chosen.Flatten(), axis)};
}

Results LowerUnique(const Call& call)
{
    const auto [x, axis] = GetSlices(call);
    const compose::Distinct distinct = compose::FindDistinct(x, axis, call.Flag("sorted", true));
    return {GatherAlong(x, distinct.firsts, axis), distinct.firsts.Id(), distinct.places.Id(), distinct.counts.Id()};
}

Results LowerNonZero(const Call& call) { return {compose::FindNonZero(GetTerm(call, 0)).Transpose({1, 0}).Id()}; }

Results LowerTopK(const Call& call)
{
    const Dim k = call.Has(1) ? call.Size(1) : call.Int("k");
    const compose::Ranked top = compose::TopK(GetTerm(call, 0), call.Int("axis", -1), k, call.Flag("largest", true));
    return {top.values.Id(), top.indices.As(DataType::Signed64).Id()};
}

constexpr OperatorEntry IndexingEntries[] = {
    {"Compress", LowerCompress},
    {"Gather", LowerGather},
    {"GatherElements", LowerGatherElements},
    {"GatherND", LowerGatherND},
    {"NonZero", LowerNonZero},
    {"OneHot", LowerOneHot},
    {"ReverseSequence", LowerReverseSequence},
    {"Scatter", LowerScatterElements},
    {"ScatterElements", LowerScatterElements},
    {"ScatterND", LowerScatterND},
    {"TensorScatter", LowerTensorScatter},
    {"TopK", LowerTopK},
    {"Trilu", LowerTrilu},
    {"Unique", LowerUnique},
};

} // namespace

Span<OperatorEntry> IndexingOperators() { return {IndexingEntries, std::size(IndexingEntries)}; }

} // namespace ulna::onnx
