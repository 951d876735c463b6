// Layers that move or generate elements, and layers that stand in for other layers.
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Rearrange.hpp"
#include "readers/armnn/ops/Layers.hpp"
#include "readers/armnn/ops/LowerNetwork.hpp"

#include <limits>
#include <map>

namespace armnn::layers
{
namespace
{

TensorShape ToShape(const std::vector<unsigned>& sizes) { return {static_cast<unsigned>(sizes.size()), sizes.data()}; }

ulna::SymPad ToPadding(const Margins& margins, unsigned firstAxis, std::size_t axes)
{
    Require(margins.size() == axes && firstAxis + axes <= MaxNumOfTensorDimensions,
            "it needs margins for {} axes, but has {}", axes, margins.size());
    ulna::SymPad pad;
    for (std::size_t k = 0; k < axes; ++k)
        std::tie(pad.before[firstAxis + k], pad.after[firstAxis + k]) = margins[k];
    return pad;
}

Results Identity(const Call& call)
{
    const TensorShape* shape = call.DeclaredShape();
    return {shape ? Reinterpret(call.builder, call.Input(0), call.Output()) : call.Input(0)};
}

Results Reshape(const Call& call)
{
    // Files may have -1 for one size, although the field is unsigned.
    std::vector<ulna::Dim> sizes;
    for (const unsigned size : call.layer.Get<ReshapeDescriptor>().m_TargetShape)
        sizes.emplace_back(size == std::numeric_limits<unsigned>::max() ? -1 : std::int64_t{size});
    const ulna::SymShape shape = compose::ResolveShape(sizes, call.builder.Shape(call.Input(0)).GetNumElements());
    return {call.Relabel(compose::Reshape(call.builder, call.Input(0), shape))};
}

Results Transpose(const Call& call)
{
    const PermutationVector& from = call.layer.Get<TransposeDescriptor>().m_DimMappings;
    return {call.Relabel(compose::Transpose(call.builder, call.Input(0), {from.begin(), from.GetSize()}))};
}

Results Permute(const Call& call)
{
    const PermutationVector& to = call.layer.Get<PermuteDescriptor>().m_DimMappings;
    std::vector<unsigned> from(to.GetSize());
    for (unsigned axis = 0; axis < to.GetSize(); ++axis)
        from[to[axis]] = axis;
    return {call.Relabel(compose::Transpose(call.builder, call.Input(0), from))};
}

ValueId Box(const Call& call, const TensorShape& origin, const TensorShape& size)
{
    Require(origin.GetNumDimensions() == size.GetNumDimensions(), "a box {} cannot begin at {}", size, origin);
    ulna::SymSlice slice = {size};
    std::ranges::copy(origin, slice.begin.begin());
    return compose::Slice(call.builder, call.Input(0), slice);
}

Results Slice(const Call& call)
{
    const auto& [begin, size] = call.layer.Get<SliceDescriptor>();
    return {call.Relabel(Box(call, ToShape(begin), ToShape(size)))};
}

Results Splitter(const Call& call)
{
    const auto& views = call.layer.Get<ViewsDescriptor>();
    const unsigned rank = views.GetNumDimensions();
    Results results;
    for (unsigned view = 0; view < views.GetNumViews(); ++view)
        results.push_back(Box(call, {rank, views.GetViewOrigin(view)}, {rank, views.GetViewSizes(view)}));
    return results;
}

Results StridedSlice(const Call& call)
{
    const auto& layer = call.layer.Get<StridedSliceDescriptor>();
    const auto sizes = [](const std::vector<int>& list) { return std::vector<ulna::Dim>(list.begin(), list.end()); };
    const std::vector<std::int64_t> steps(layer.m_Stride.begin(), layer.m_Stride.end());
    const auto bits = [](std::int32_t mask) { return static_cast<std::uint32_t>(mask); };
    for (std::size_t axis = 0; axis < std::min({layer.m_Begin.size(), layer.m_End.size(), std::size_t{32}}); ++axis)
        Require((bits(layer.m_ShrinkAxisMask) >> axis & 1) == 0 || layer.m_Begin[axis] < 0 ||
                    layer.m_End[axis] <= std::int64_t{layer.m_Begin[axis]} + 1,
                "it shrinks axis {}, but takes more than one element of it", axis);
    const compose::Subscript index = {
        sizes(layer.m_Begin),      sizes(layer.m_End),          steps,
        bits(layer.m_BeginMask),   bits(layer.m_EndMask),       bits(layer.m_EllipsisMask),
        bits(layer.m_NewAxisMask), bits(layer.m_ShrinkAxisMask)};
    return {call.Relabel(compose::StridedSlice(call.builder, call.Input(0), index))};
}

struct View
{
    ValueId value;
    const std::uint32_t* origin;
};

/// Joins views that cover `whole` in any pattern. All of them have the same extent along the axes before `axis`. We cut
/// them into slabs along `axis`, and recursively join each slab's pieces along the later axes.
ValueId Assemble(GraphBuilder& builder, const std::vector<View>& views, const TensorShape& whole, unsigned axis)
{
    Require(!views.empty(), "its views leave a gap in {}", whole);
    if (axis == whole.GetNumDimensions())
    {
        Require(views.size() == 1, "its views overlap");
        return views[0].value;
    }
    const auto end = [&](const View& view) { return view.origin[axis] + TensorShape(builder.Shape(view.value))[axis]; };
    // The views that cross each slab, by the place where the slab ends.
    std::map<unsigned, std::vector<const View*>> crossing = {{whole[axis], {}}};
    for (const View& view : views)
        crossing.insert({{view.origin[axis], {}}, {end(view), {}}});
    crossing.erase(0);

    for (const View& view : views)
    {
        for (auto slab = crossing.upper_bound(view.origin[axis]); slab != crossing.upper_bound(end(view)); ++slab)
            slab->second.push_back(&view);
    }
    std::vector<ValueId> slabs;
    unsigned from = 0;
    for (const auto& [to, members] : crossing)
    {
        std::vector<View> pieces;
        for (const View* view : members)
            pieces.push_back(
                {compose::Narrow(builder, view->value, axis, from - view->origin[axis], to - from), view->origin});
        slabs.push_back(Assemble(builder, pieces, whole, axis + 1));
        from = to;
    }
    return slabs.size() == 1 ? slabs[0] : builder.Add(ulna::ConcatDescriptor{axis}, slabs);
}

/// One input, requantized to match the output.
ValueId Part(const Call& call, std::size_t input)
{
    const TensorInfo first = call.builder.Info(call.Input(0));
    const TensorInfo part = call.builder.Info(call.Input(input));
    Require(part.GetDataType() == first.GetDataType() || (part.IsQuantized() && first.IsQuantized()),
            "it cannot join {} and {}", first, part);
    return call.Requantize(call.Input(input));
}

Results Concat(const Call& call)
{
    const auto& origins = call.layer.Get<OriginsDescriptor>();
    std::vector<View> views;
    std::vector<std::int64_t> whole(origins.GetNumDimensions());
    for (unsigned k = 0; k < origins.GetNumViews(); ++k)
    {
        views.push_back({Part(call, k), origins.GetViewOrigin(k)});
        const TensorShape shape = ShapeOfRank(call, call.Input(k), origins.GetNumDimensions());
        for (unsigned axis = 0; axis < whole.size(); ++axis)
            whole[axis] = std::max(whole[axis], std::int64_t{views[k].origin[axis]} + shape[axis]);
    }
    return {Assemble(call.builder, views, compose::MakeShape(whole), 0)};
}

Results Stack(const Call& call)
{
    std::vector<ValueId> parts = {Part(call, 0)};
    while (parts.size() < call.inputs.size())
        parts.push_back(Part(call, parts.size()));
    return {compose::Stack(call.builder, parts, call.layer.Get<StackDescriptor>().m_Axis)};
}

Results Pad(const Call& call)
{
    const auto& [margins, value, mode] = call.layer.Get<PadDescriptor>();
    GraphBuilder& builder = call.builder;
    const ValueId input = call.Requantize(call.Input(0));
    const ulna::SymPad pad = ToPadding(margins, 0, builder.Rank(input));
    if (mode != PaddingMode::Constant)
        return {compose::MirrorPad(builder, input, pad, mode == PaddingMode::Symmetric)};
    const ValueId stored = compose::Scalar(builder, TensorInfo({}, builder.Type(input)), value);
    return {builder.Add(pad, {input, call.Relabel(stored)})};
}

template <typename Descriptor, auto Rearrange>
Results BetweenSpaceAndBatch(const Call& call)
{
    const auto& [blocks, margins, layout] = call.layer.Get<Descriptor>();
    const ValueId result = Rearrange(call.builder, call.ToChannelsLast(call.Input(0), layout), ToShape(blocks),
                                     ToPadding(margins, 1, blocks.size()));
    return {call.FromChannelsLast(result, layout)};
}

template <auto Rearrange>
Results BetweenSpaceAndDepth(const Call& call)
{
    const auto& [block, layout] = call.layer.Get<SpaceToDepthDescriptor>();
    return {call.FromChannelsLast(Rearrange(call.builder, call.ToChannelsLast(call.Input(0), layout), block), layout)};
}

Results ChannelShuffle(const Call& call)
{
    const auto& [groups, axis] = call.layer.Get<ChannelShuffleDescriptor>();
    const unsigned along = compose::NormalizeAxis(static_cast<int>(axis), call.builder.Rank(call.Input(0)));
    return {compose::ShuffleChannels(call.builder, call.Input(0), along, groups)};
}

Results Tile(const Call& call)
{
    return {compose::Tile(call.builder, call.Input(0), ToShape(call.layer.Get<TileDescriptor>().m_Multiples))};
}

Results BroadcastTo(const Call& call)
{
    return {
        compose::BroadcastTo(call.builder, call.Input(0), call.layer.Get<BroadcastToDescriptor>().m_BroadcastToShape)};
}

Results ReverseV2(const Call& call)
{
    GraphBuilder& builder = call.builder;
    ValueId value = call.Input(0);
    const unsigned rank = builder.Rank(value);
    const ValueId axes = compose::Flatten(builder, call.Input(1));
    if (builder.GetConstant(axes))
    {
        ulna::PerAxis<bool> reversed = {};
        for (const std::int64_t axis : builder.ReadIntegers(axes))
            reversed[compose::NormalizeAxis(axis, rank)] = true;
        return {compose::Reverse(builder, value, reversed)};
    }
    // The axes may be known only at run time. Selecting on each axis lets one plan serve them all, with no graph break.
    for (unsigned axis = 0; axis < rank; ++axis)
    {
        ulna::PerAxis<bool> only = {};
        only[axis] = true;
        const ValueId names = compose::Integers(builder, {axis, std::int64_t{axis} - rank}, {2, 1}, DataType::Signed32);
        const ValueId matches = compose::Compare(builder, ulna::CompareFunction::Equal, axes, names);
        const ValueId isNamed =
            compose::Reshape(builder, compose::Reduce(builder, ulna::ReduceFunction::Max, matches, {0, 1}), {});
        value = compose::Select(builder, isNamed, compose::Reverse(builder, value, only), value);
    }
    return {value};
}

Results Gather(const Call& call)
{
    const unsigned axis =
        compose::NormalizeAxis(call.layer.Get<GatherDescriptor>().m_Axis, call.builder.Rank(call.Input(0)));
    return {compose::Take(call.builder, call.Input(0), call.Input(1), {axis, 0, ulna::NegativeIndex::FromEnd})};
}

Results GatherNd(const Call& call)
{
    return {call.builder.Add(ulna::GatherDescriptor{}, {call.Input(0), call.Input(1)})};
}

/// A tensor filled with one value. Its shape is the declared one, or else the content of the first input, which must
/// then be constant.
ValueId Filled(const Call& call, const TensorInfo& like, float value)
{
    GraphBuilder& builder = call.builder;
    const TensorShape* declared = call.DeclaredShape();
    Require(declared || builder.GetConstant(call.Input(0)), "its output's shape cannot be inferred, and must be given");
    const ulna::SymShape shape =
        declared ? ulna::SymShape(*declared) : compose::MakeShape(builder.ReadIntegers(call.Input(0)));
    return compose::BroadcastTo(builder, compose::Scalar(builder, Canonical(like), value), shape);
}

Results Fill(const Call& call)
{
    return {Filled(call, call.declared[0].value_or(TensorInfo()), call.layer.Get<FillDescriptor>().m_Value)};
}

Results ScatterNd(const Call& call)
{
    using enum ulna::ScatterFunction;
    const auto& layer = call.layer.Get<ScatterNdDescriptor>();
    if (layer.m_AxisEnabled)
        throw UnimplementedException("scattering along an axis is not supported");
    GraphBuilder& builder = call.builder;
    ValueId updates = call.Dequantized(call.Input(2));
    if (layer.m_Function == ScatterNdFunction::Sub)
        updates = compose::Unary(builder, ulna::UnaryFunction::Neg, updates);
    const ValueId data =
        layer.m_InputEnabled ? call.Dequantized(call.Input(0)) : Filled(call, builder.Info(updates), 0);
    const ulna::ScatterDescriptor scatter = {{}, Pick(layer.m_Function, {Replace, Add, Add, Max, Min, Mul})};
    return {compose::Convert(builder, builder.Add(scatter, {data, call.Input(1), updates}), call.Like(0, 2))};
}

Results Rank(const Call& call)
{
    return {compose::Integers(call.builder, {call.builder.Rank(call.Input(0))}, {}, DataType::Signed32)};
}

Results Shape(const Call& call)
{
    const TensorShape shape = call.builder.Shape(call.Input(0));
    const std::vector<std::int64_t> sizes(shape.begin(), shape.end());
    return {compose::Integers(call.builder, sizes, {shape.GetNumDimensions()}, DataType::Signed32)};
}

/// The data go to output 1 if the predicate holds, and otherwise to output 0. The other gets zeros.
Results Switch(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const ValueId holds = IsTrue(builder, call.Input(1));
    const ValueId zero = compose::Zero(builder, builder.Info(call.Input(0)));
    return {compose::Select(builder, holds, zero, call.Input(0)), compose::Select(builder, holds, call.Input(0), zero)};
}

/// Within a network, a third operand may say whether the Switch layers before it led to the first input.
Results Merge(const Call& call)
{
    GraphBuilder& builder = call.builder;
    Require(builder.Shape(call.Input(0)) == builder.Shape(call.Input(1)), "it cannot merge {} and {}",
            builder.Shape(call.Input(0)), builder.Shape(call.Input(1)));
    const ValueId first = Part(call, 0);
    const ValueId second = Part(call, 1);
    return {call.Optional(2) ? compose::Select(builder, call.Input(2), first, second) : first};
}

Results PreCompiled(const Call& call)
{
    if (!call.layer.precompiled)
        throw UnimplementedException("its object does not come from armnn::Precompile(), and no backend can run it");
    Results inputs;
    for (const std::optional<ValueId>& input : call.inputs)
        inputs.push_back(*input);
    const Results outputs = LowerNetwork(call.builder, *call.layer.precompiled, inputs).outputs;
    Require(outputs.size() == call.declared.size(), "its object has {} outputs, not {}", outputs.size(),
            call.declared.size());
    return outputs;
}

Results StandIn(const Call&) { throw UnimplementedException("it stands for a layer that no backend can run"); }

} // namespace

ValueId IsTrue(GraphBuilder& builder, ValueId predicate)
{
    Require(builder.Shape(predicate).GetNumElements() > 0, "its predicate is empty");
    const ValueId first = compose::Narrow(builder, compose::Flatten(builder, predicate), 0, 0, 1);
    return compose::Convert(builder, compose::Reshape(builder, first, {}), DataType::Boolean);
}

std::vector<Rule> MovementRules()
{
    using enum Work;
    using T = LayerType;
    return {
        MakeRule(T::Input, Identity, Moves, {0, 1}),
        MakeRule(T::Output, Identity, Moves, {1, 0}),
        MakeRule(T::Constant, Identity, Moves, {0, 1}),
        MakeRule(T::Debug, Identity, Moves),
        MakeRule(T::MemCopy, Identity, Moves),
        MakeRule(T::MemImport, Identity, Moves),
        MakeRule<ReshapeDescriptor>(T::Reshape, Reshape, Moves),
        MakeRule<TransposeDescriptor>(T::Transpose, Transpose, Moves),
        MakeRule<PermuteDescriptor>(T::Permute, Permute, Moves),
        MakeRule<SliceDescriptor>(T::Slice, Slice, Moves),
        MakeRule<StridedSliceDescriptor>(T::StridedSlice, StridedSlice, Moves),
        MakeRule<ViewsDescriptor>(T::Splitter, Splitter, Moves),
        MakeRule<OriginsDescriptor>(T::Concat, Concat, Moves),
        MakeRule<StackDescriptor>(T::Stack, Stack, Moves),
        MakeRule<PadDescriptor>(T::Pad, Pad, Moves),
        MakeRule<SpaceToBatchNdDescriptor>(
            T::SpaceToBatchNd, BetweenSpaceAndBatch<SpaceToBatchNdDescriptor, compose::SpaceToBatch>, Moves),
        MakeRule<BatchToSpaceNdDescriptor>(
            T::BatchToSpaceNd, BetweenSpaceAndBatch<BatchToSpaceNdDescriptor, compose::BatchToSpace>, Moves),
        MakeRule<SpaceToDepthDescriptor>(T::SpaceToDepth, BetweenSpaceAndDepth<compose::SpaceToDepth>, Moves),
        MakeRule<DepthToSpaceDescriptor>(T::DepthToSpace, BetweenSpaceAndDepth<compose::DepthToSpace>, Moves),
        MakeRule<ChannelShuffleDescriptor>(T::ChannelShuffle, ChannelShuffle, Moves),
        MakeRule<TileDescriptor>(T::Tile, Tile, Moves),
        MakeRule<BroadcastToDescriptor>(T::BroadcastTo, BroadcastTo, Moves),
        MakeRule(T::ReverseV2, ReverseV2, Moves, {2, 1}),
        MakeRule<GatherDescriptor>(T::Gather, Gather, Moves, {2, 1}),
        MakeRule(T::GatherNd, GatherNd, Moves, {2, 1}),
        MakeRule<ScatterNdDescriptor>(T::ScatterNd, ScatterNd, Computes, {3, 1}),
        MakeRule<FillDescriptor>(T::Fill, Fill, Moves),
        MakeRule(T::Rank, Rank, Moves),
        MakeRule(T::Shape, Shape, Moves),
        MakeRule(T::Switch, Switch, Moves, {2, 2}),
        MakeRule(T::Merge, Merge, Moves, {2, 1}),
        MakeRule<PreCompiledDescriptor>(T::PreCompiled, PreCompiled, Moves),
        MakeRule<StandInDescriptor>(T::StandIn, StandIn, Moves),
    };
}

} // namespace armnn::layers
