// The operators for rotary position embeddings.
#include "readers/onnx/ops/transformer/Rotary.hpp"

#include "graph/compose/Indexing.hpp"
#include "readers/onnx/ops/transformer/Attend.hpp"

#include <algorithm>

namespace ulna::onnx
{
namespace
{

Results RotateInput(const Call& call, const Term& x, const Angles& angles)
{
    const std::int64_t given = call.Int("rotary_embedding_dim", 0);
    const Dim turned = given == 0 ? x.Size(3) : given;
    Require(turned == 2 * angles.cosines.Size(-1), "cosines {} and sines {} cannot turn {} elements",
            angles.cosines.Shape(), angles.sines.Shape(), turned);
    return {JoinHeads(call, Rotate(x, angles, call.Flag("interleaved")))};
}

/// Without positions, its tables have a row for each token already.
Results LowerRotaryEmbedding(const Call& call)
{
    const Term x = SplitHeads(GetFloats(call, 0), call.Int("num_heads", 0));
    if (call.Has(3))
        return RotateInput(call, x, LookUpAngles(call, 1, GetTerm(call, 3)));
    return RotateInput(call, x, {GetFloats(call, 1), GetFloats(call, 2)});
}

/// ONNX Runtime's operators may leave the number of heads to the tables' width.
Term SplitByTables(const Call& call)
{
    const Term x = GetFloats(call, 0);
    const std::int64_t heads = call.Int("num_heads", 0);
    return SplitHeads(x, heads > 0 ? heads : x.Size(2) / 2 / MaxOf(GetTerm(call, 2).Size(1), 1));
}

/// It may give only the first position.
Results LowerMicrosoftRotaryEmbedding(const Call& call)
{
    const Term x = SplitByTables(call);
    const Term given = GetTerm(call, 1);
    const Term positions = given.Rank() < 2 ? PlacesFrom(given.Reshape({1}), x.Size(1)) : given;

    // The tables may have room for a whole head although only a part of it turns. ONNX Runtime then reads their
    // elements as if the rows had been written with no room to spare.
    const std::int64_t pairs = call.Int("rotary_embedding_dim", 0) / 2;
    Call dense = call;
    for (const std::size_t input : {2U, 3U})
    {
        const Term table = GetTerm(call, input);
        if (pairs > 0 && table.Rank() == 2 && table.Size(1) > pairs && 2 * table.Size(1) == x.Size(3))
            dense.inputs[input] =
                table.Flatten().Narrow(0, 0, table.Size(0) * pairs).Reshape({table.Size(0), pairs}).Id();
    }
    return RotateInput(call, x, LookUpAngles(dense, 2, positions));
}

/// A token has a position in time, in height and in width, and each pair takes its angle from one of the three.
Results LowerMultimodalRotaryEmbedding(const Call& call)
{
    const Term positions = GetTerm(call, 1);
    Require(positions.Rank() == 3 && positions.Size(0) == 3, "expects positions [3, batch, length], not {}",
            positions.Shape());
    const std::int64_t pairs = GetTerm(call, 2).Size(1).Pin();
    const std::vector<std::int64_t> sections = call.Ints("mrope_section");
    const auto fits = [&](std::int64_t size) { return size >= 0 && size <= pairs; };
    Require(sections.size() == 3 && std::ranges::all_of(sections, fits) &&
                sections[0] + sections[1] + sections[2] == pairs,
            "mrope_section must be three sizes that add up to {} pairs", pairs);
    const std::int64_t layout = call.Int("mrope_layout", 0);
    Require(layout == 0 || layout == 1, "mrope_layout must be 0 or 1, not {}", layout);

    const auto anglesOf = [&](unsigned axis) {
        return LookUpAngles(call, 2, positions.Narrow(0, axis, 1).Reshape({positions.Size(1), positions.Size(2)}));
    };
    using enum CompareFunction;
    const Term pair = positions.Count(pairs);
    Angles angles = anglesOf(0);
    std::int64_t begin = sections[0];
    for (const unsigned axis : {1U, 2U})
    {
        // Layout 0 has the sections one after another. Layout 1 deals the pairs out in turn, and the rest go to time.
        const Term takes = layout == 0
                               ? pair.Is(GreaterEqual, pair.FromSize(begin))
                               : pair.Apply(BinaryFunction::FloorMod, 3)
                                     .Is(Equal, pair.FromSize(axis))
                                     .Apply(BinaryFunction::And, pair.Is(Less, pair.FromSize(3 * sections[axis])));
        const Angles own = anglesOf(axis);
        angles = {takes.Select(own.cosines, angles.cosines), takes.Select(own.sines, angles.sines)};
        begin += sections[axis];
    }
    const double scale = call.Float("scale", 1);
    return RotateInput(call, SplitByTables(call), {angles.cosines * scale, angles.sines * scale});
}

constexpr OperatorEntry RotaryEntries[] = {
    {"RotaryEmbedding", LowerRotaryEmbedding},
    {"com.microsoft.MRotaryEmbedding", LowerMultimodalRotaryEmbedding},
    {"com.microsoft.RotaryEmbedding", LowerMicrosoftRotaryEmbedding},
};

} // namespace

Angles LookUpAngles(const Call& call, std::size_t first, const Term& positions)
{
    const auto lookUp = [&](std::size_t input) {
        const Term table = GetTerm(call, input);
        Require(table.Rank() == 2 && IsFloatType(table.Type()), "input {} must be floats [positions, pairs], not {}",
                input, call.builder.Info(table.Id()));
        return Term(call.builder, compose::Take(call.builder, table.Id(), positions.Id())).Widened();
    };
    return {lookUp(first), lookUp(first + 1)};
}

Term Rotate(const Term& x, const Angles& angles, bool interleaved)
{
    const auto& [cosines, sines] = angles;
    Require(cosines.Rank() == 3 && sines.Shape() == cosines.Shape() && 2 * cosines.Size(2) <= x.Size(3),
            "cosines {} and sines {} cannot turn heads of {} elements", cosines.Shape(), sines.Shape(), x.Size(3));
    if (cosines.Size(2) == 0)
        return x;
    const RotaryDescriptor layer = {static_cast<unsigned>(2 * cosines.Size(2).Pin()), interleaved};
    return {x.Builder(), x.Builder().Add(layer, {x.Id(), cosines.InsertAxis(2).Id(), sines.InsertAxis(2).Id()})};
}

Span<OperatorEntry> RotaryOperators() { return {RotaryEntries, std::size(RotaryEntries)}; }

} // namespace ulna::onnx
