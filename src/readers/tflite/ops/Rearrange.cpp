// The operators that fill, repeat, pad, reverse or interleave.
#include "graph/compose/Rearrange.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/tflite/ops/Operators.hpp"

namespace ulna::tflite
{
namespace
{

using rules::Require;

/// A pair of amounts for each of `count` axes from `first`.
SymPad Margins(const Call& call, std::size_t input, unsigned first, unsigned count)
{
    // PAD's amounts may be int8 or int16.
    const std::vector<Dim> amounts =
        call.builder.ReadSizes(GetDataTypeSize(call.builder.Type(call.Input(input))) < sizeof(std::int32_t)
                                   ? compose::Convert(call.builder, call.Input(input), DataType::Signed32)
                                   : call.Input(input));
    Require(amounts.size() == std::size_t{2} * count && first + count <= call.builder.Rank(call.Input(0)),
            "{} cannot be padded or cropped by {} amounts", call.builder.Info(call.Input(0)), amounts.size());
    SymPad pad;
    for (std::size_t k = 0; k < count; ++k)
    {
        const SymShape pair = compose::MakeShape({amounts[2 * k], amounts[2 * k + 1]});
        pad.before[first + k] = pair[0];
        pad.after[first + k] = pair[1];
    }
    return pad;
}

Results Pad(const Call& call)
{
    const SymPad pad = Margins(call, 1, 0, call.builder.Rank(call.Input(0)));
    const ValueId filler = call.Has(2) ? call.AsResult(call.Input(2)) : compose::Zero(call.builder, call.declared[0]);
    return {call.builder.Add(pad, {call.AsResult(call.Input(0)), filler})};
}

Results MirrorPad(const Call& call)
{
    const SymPad pad = Margins(call, 1, 0, call.builder.Rank(call.Input(0)));
    return {compose::MirrorPad(call.builder, call.Input(0), pad, call.options.Enum(0) != 0)};
}

Results Fill(const Call& call)
{
    const SymShape shape = call.ReadShape(0);
    return {compose::BroadcastTo(call.builder, compose::Reshape(call.builder, call.Input(1), {}), shape)};
}

Results ZerosLike(const Call& call)
{
    const SymInfo like = call.builder.Info(call.Input(0));
    return {compose::BroadcastTo(call.builder, compose::Zero(call.builder, like), like.GetShape())};
}

Results BroadcastTo(const Call& call) { return {compose::BroadcastTo(call.builder, call.Input(0), call.ReadShape(1))}; }

Results BroadcastArgs(const Call& call)
{
    const SymShape first = call.ReadShape(0);
    const SymShape shape = compose::BroadcastShapes(first, call.ReadShape(1));
    const std::vector<Dim> sizes(shape.begin(), shape.end());
    return {compose::Integers(call.builder, sizes, {shape.GetNumDimensions()}, call.builder.Type(call.Input(0)))};
}

Results Tile(const Call& call) { return {compose::Tile(call.builder, call.Input(0), call.ReadShape(1))}; }

Results Reverse(const Call& call)
{
    PerAxis<bool> axes = {};
    for (const std::int64_t axis : call.Integers(1))
        axes[compose::NormalizeAxis(axis, call.builder.Rank(call.Input(0)))] = true;
    return {compose::Reverse(call.builder, call.Input(0), axes)};
}

template <auto Move>
Results MoveBlocksOfChannels(const Call& call)
{
    const TensorShape size = compose::MakeShape({call.options.Int(0)});
    return {Move(call.builder, call.Input(0), size[0])};
}

template <auto Move>
Results MoveBlocksOfBatch(const Call& call)
{
    const SymShape blocks = compose::MakeShape(call.Integers(1));
    return {Move(call.builder, call.Input(0), blocks, Margins(call, 2, 1, blocks.GetNumDimensions()))};
}

/// A sparse constant reads as dense already.
Results Densify(const Call& call) { return {call.Input(0)}; }

} // namespace

Span<OperatorEntry> RearrangeOperators()
{
    using enum Takes;
    static const std::vector<OperatorEntry> entries = {
        {.name = "PAD", .lower = Pad, .takes = AnyType},
        {.name = "PADV2", .lower = Pad, .takes = AnyType},
        {.name = "MIRROR_PAD", .lower = MirrorPad, .optionsType = 77, .takes = AnyType},
        {.name = "FILL", .lower = Fill, .takes = AnyType, .main = MainInput{1}},
        {.name = "ZEROS_LIKE", .lower = ZerosLike, .takes = AnyType},
        {.name = "BROADCAST_TO", .lower = BroadcastTo, .takes = AnyType},
        {.name = "BROADCAST_ARGS", .lower = BroadcastArgs, .takes = Int32 | Int64},
        {.name = "TILE", .lower = Tile, .takes = AnyType},
        {.name = "REVERSE_V2", .lower = Reverse, .takes = AnyType},
        {.name = "SPACE_TO_DEPTH",
         .lower = MoveBlocksOfChannels<compose::SpaceToDepth>,
         .optionsType = 19,
         .takes = AnyType},
        {.name = "DEPTH_TO_SPACE",
         .lower = MoveBlocksOfChannels<compose::DepthToSpace>,
         .optionsType = 94,
         .takes = AnyType},
        {.name = "SPACE_TO_BATCH_ND", .lower = MoveBlocksOfBatch<compose::SpaceToBatch>, .takes = AnyType},
        {.name = "BATCH_TO_SPACE_ND", .lower = MoveBlocksOfBatch<compose::BatchToSpace>, .takes = AnyType},
        {.name = "DENSIFY", .lower = Densify, .takes = Float32 | Float16 | QInt8},
    };
    return entries;
}

} // namespace ulna::tflite
