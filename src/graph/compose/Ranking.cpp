#include "graph/compose/Ranking.hpp"

#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "graph/layers/Rules.hpp"

#include <limits>

namespace ulna::compose
{
namespace
{

/// Elements whose order is the opposite of x's.
Term Inverted(const Term& x)
{
    if (!IsFloatType(x.Type()))
        return x.Apply(UnaryFunction::Not);
    const Term isNumber = x.Is(CompareFunction::Equal, x);
    return isNumber.Select(x.Apply(UnaryFunction::Neg), -std::numeric_limits<double>::infinity());
}

/// A vector of `size` elements that start as `initial`, with each update applied at its place.
Term Collect(const Term& updates, const Term& places, ScatterFunction function, const Dim& size, const Dim& initial)
{
    GraphBuilder& builder = updates.Builder();
    const Term start = updates.FromSize(initial).BroadcastTo({size});
    return {builder, Put(builder, start.Id(), places.Id(), updates.Id(), {{}, function})};
}

/// For each element, how many distinct ones are smaller, as int64.
Term DenseRanks(const Term& x)
{
    GraphBuilder& builder = x.Builder();
    const Term flat = x.Flatten();
    const Ranked sorted = TopK(flat, 0, flat.Size(0), false);
    const Term ranks(builder, builder.AddLayer(UniqueDescriptor{}, {sorted.values.Id()})[1]);
    const Term placed =
        Collect(ranks.As(DataType::Signed64), sorted.indices, ScatterFunction::Replace, flat.Size(0), 0);
    return placed.Reshape(x.Shape());
}

/// Returns one key per row, such that keys compare as the rows do lexicographically. Each round merges pairs of
/// columns, so even long rows take few layers.
Term KeysOfRows(Term rows)
{
    GraphBuilder& builder = rows.Builder();
    const Dim count = rows.Size(0);
    while (rows.Size(1) > 1)
    {
        const Dim pairs = rows.Size(1) - rows.Size(1) / 2;
        const Term ranks = DenseRanks(rows);
        const Term even(builder, CropOrPad(builder, ranks.Id(), {2 * pairs}));
        const Term digits = even.Reshape({count, pairs, 2});
        const Term base = digits.FromSize(ranks.Shape().GetNumElements());
        rows = (digits.Narrow(2, 0, 1) * base + digits.Narrow(2, 1, 1)).Reshape({count, pairs});
    }
    return rows.Size(1) == 0 ? rows.Number(0).BroadcastTo({count}) : rows.Flatten();
}

} // namespace

Ranked TopK(const Term& x, std::int64_t axis, const Dim& k, bool largest)
{
    GraphBuilder& builder = x.Builder();
    rules::Require(k >= 0 && k <= x.Size(axis), "cannot take {} elements from axis {} of {}", k, axis, x.Shape());
    const Term rows = x.MoveAxis(axis, -1);
    const std::vector<ValueId> found = builder.AddLayer(SymTopK{k}, {(largest ? rows : Inverted(rows)).Id()});
    const ValueId values = largest ? found[0] : TakeAlongAxis(builder, rows.Id(), found[1], rows.Axis(-1));
    return {Term(builder, values).MoveAxis(-1, axis), Term(builder, found[1]).MoveAxis(-1, axis)};
}

Distinct FindDistinct(const Term& x, std::int64_t axis, bool sorted)
{
    GraphBuilder& builder = x.Builder();
    const Dim length = x.Size(axis);
    const Term slices = x.MoveAxis(axis, 0);
    const Term keys = KeysOfRows(slices.Reshape(MakeShape({length, Extent(slices.Shape(), 1, x.Rank())})));
    const std::vector<ValueId> unique = builder.AddLayer(UniqueDescriptor{}, {keys.Id()});
    const Term places = sorted ? DenseRanks(keys) : Term(builder, unique[1]).As(DataType::Signed64);
    const Dim count = builder.ReadSizes(unique[2]).at(0);
    return {Collect(places.Count(length), places, ScatterFunction::Min, count, length),
            Collect(places.Number(1).BroadcastTo({length}), places, ScatterFunction::Add, count, 0), places};
}

Term FindNonZero(const Term& x)
{
    GraphBuilder& builder = x.Builder();
    const std::vector<ValueId> found = builder.AddLayer(NonZeroDescriptor{}, {x.Id()});
    return {builder, KeepFirst(builder, found[0], found[1])};
}

} // namespace ulna::compose
