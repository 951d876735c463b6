// Operators that move elements without looking at them.
#include "readers/onnx/ops/Rearrange.hpp"

#include "base/Format.hpp"
#include "graph/compose/Rearrange.hpp"
#include "readers/onnx/ops/Operators.hpp"

#include <algorithm>
#include <limits>

namespace ulna::onnx
{
namespace
{

/// An operator that lists no axes works on the first `count`.
std::vector<unsigned> ResolveAxes(const std::vector<std::int64_t>& listed, std::size_t count, unsigned rank)
{
    if (listed.empty() ? count > rank : listed.size() != count)
        Throw<LayerValidationException>("it has entries for {} axes, but works on {}", count,
                                        listed.empty() ? rank : listed.size());
    std::vector<unsigned> axes;
    for (std::size_t k = 0; k < count; ++k)
    {
        const unsigned axis = listed.empty() ? static_cast<unsigned>(k) : compose::NormalizeAxis(listed[k], rank);
        if (std::ranges::count(axes, axis) > 0)
            Throw<LayerValidationException>("it lists axis {} twice", axis);
        axes.push_back(axis);
    }
    return axes;
}

Results LowerTranspose(const Call& call)
{
    const unsigned rank = call.builder.Rank(call.Input(0));
    std::vector<unsigned> from = ResolveAxes(call.Ints("perm"), rank, rank);
    if (!call.HasAttribute("perm"))
        std::ranges::reverse(from);
    return {compose::Transpose(call.builder, call.Input(0), from)};
}

Results LowerConcat(const Call& call)
{
    const std::vector<ValueId> parts = call.AllInputs();
    const auto highest = std::ranges::max(parts, {}, [&](ValueId part) { return call.builder.Rank(part); });
    const auto fallback = call.opset < 4 ? std::optional<std::int64_t>(1) : std::nullopt;
    return {ConcatenateValues(call.builder, parts, call.Axis(highest, fallback))};
}

Results LowerSplit(const Call& call)
{
    const ValueId value = call.Input(0);
    const unsigned axis = call.Axis(value, 0);
    const auto count = static_cast<std::int64_t>(call.CountOutputs());
    std::vector<Dim> sizes = call.SizeList("split", 1);
    if (sizes.empty())
    {
        const Dim total = call.builder.Shape(value)[axis];
        if (call.Int("num_outputs", count) != count || (call.opset < 18 && total % count != 0))
            Throw<LayerValidationException>("it cannot split {} elements into {} equal parts", total, count);
        const Dim each = CeilDivide(total, count);
        for (std::int64_t k = 0; k < count; ++k)
            sizes.push_back(ClampTo(total - k * each, 0, each));
    }
    if (std::ssize(sizes) != count)
        Throw<LayerValidationException>("it has {} sizes for {} outputs", sizes.size(), count);
    return SplitAxis(call.builder, value, axis, sizes);
}

Results LowerSlice(const Call& call)
{
    const std::vector<Dim> starts = call.SizeList("starts", 1);
    const std::vector<Dim> ends = call.SizeList("ends", 2);
    const std::vector<std::int64_t> steps =
        call.Has(4) ? call.Integers(4) : std::vector<std::int64_t>(starts.size(), 1);
    if (ends.size() != starts.size() || steps.size() != starts.size())
        Throw<LayerValidationException>("it has {} starts, {} ends and {} steps", starts.size(), ends.size(),
                                        steps.size());
    SymSlice slice = {call.builder.Shape(call.Input(0))};
    const auto axes = ResolveAxes(call.List("axes", 3), starts.size(), slice.shape.GetNumDimensions());
    for (std::size_t k = 0; k < axes.size(); ++k)
    {
        if (steps[k] == 0)
            throw LayerValidationException("a step cannot be 0");
        const Dim size = slice.shape[axes[k]];
        if (size == 0)
            continue;
        // Unlike NumPy, a backward slice that starts before the axis starts at its first element.
        const std::int64_t shift = steps[k] > 0 ? 0 : -1;
        const auto resolve = [&](const Dim& given, std::int64_t least) {
            return given < 0 ? MaxOf(given, least - size) + size : MinOf(given, size + shift);
        };
        const Dim first = resolve(starts[k], 0);
        compose::SetRange(slice, axes[k], first, resolve(ends[k], shift), steps[k]);
    }
    return {compose::Slice(call.builder, call.Input(0), slice)};
}

Results LowerExpand(const Call& call)
{
    const SymShape asked = compose::MakeShape(call.Sizes(1));
    const SymShape shape = compose::BroadcastShapes(call.builder.Shape(call.Input(0)), asked);
    return {compose::BroadcastTo(call.builder, call.Input(0), shape)};
}

Results LowerTile(const Call& call)
{
    return {compose::Tile(call.builder, call.Input(0), compose::MakeShape(call.Sizes(1)))};
}

std::string FindFirstTile(const NodeAttributes& attrs) { return attrs.opset < 6 ? "before opset 6" : ""; }

/// The padding at each end of each axis. A negative amount crops.
struct Margins
{
    PerAxis<Dim> before = {};
    PerAxis<Dim> after = {};
};

/// Crops `value` by the negative margins, and returns the positive ones.
SymPad Crop(GraphBuilder& builder, ValueId& value, const Margins& margins)
{
    constexpr std::int64_t largest = std::numeric_limits<unsigned>::max();
    SymSlice crop = {builder.Shape(value)};
    SymPad rest;
    for (unsigned axis = 0; axis < crop.shape.GetNumDimensions(); ++axis)
    {
        const Dim size = crop.shape[axis];
        const Dim before = margins.before[axis];
        const Dim after = margins.after[axis];
        const auto isVast = [&](const Dim& amount) { return amount > largest || amount < -largest; };
        const Dim total = size + before + after;
        if (isVast(before) || isVast(after) || total < 0 || isVast(total))
            Throw<LayerValidationException>("an axis of {} elements cannot be padded by {} and {}", size, before,
                                            after);
        // A crop that is longer than the axis continues into the padding at the other end.
        const Dim first = before >= 0 ? 0 : MinOf(-before, size);
        const Dim kept = (after >= 0 ? size : MaxOf(size + after, first)) - first;
        crop.begin[axis] = first;
        crop.shape[axis] = kept;
        rest.before[axis] = before < 0 ? 0 : after >= 0 ? before : MinOf(before, total - kept);
        rest.after[axis] = total - kept - rest.before[axis];
    }
    value = compose::Slice(builder, value, crop);
    return rest;
}

ValueId PadWith(GraphBuilder& builder, ValueId value, const Margins& margins, ValueId filler)
{
    const SymPad amounts = Crop(builder, value, margins);
    if (compose::AddsNothing(amounts))
        return value;
    return builder.Add(amounts, {value, compose::Reshape(builder, filler, {})});
}

enum class PadMode
{
    Constant,
    Reflect,
    Edge,
    Wrap,
};

/// Returns `count` elements of padding along an axis, starting at index `first`. They lie either all before the axis or
/// all after it.
ValueId Continue(GraphBuilder& builder, ValueId value, unsigned axis, const Dim& first, const Dim& count, PadMode mode)
{
    const Dim size = builder.Shape(value)[axis];
    SymSlice slice = {builder.Shape(value)};
    slice.shape[axis] = count;
    if (mode == PadMode::Edge || size == 1)
    {
        slice.begin[axis] = first < 0 ? 0 : size - 1;
        slice.step[axis] = 0;
        return compose::Slice(builder, value, slice);
    }
    // Both other modes repeat a period, which is tiled if the margin is longer than the axis.
    ValueId period = value;
    if (mode == PadMode::Reflect)
    {
        if (count < size)
        {
            slice.begin[axis] = first < 0 ? count : size - 2;
            slice.step[axis] = -1;
            return compose::Slice(builder, value, slice);
        }
        SymPad back;
        back.after[axis] = size - 2;
        period = compose::MirrorPad(builder, value, back, false);
    }
    const Dim length = builder.Shape(period)[axis];
    const Dim begin = first - FloorDivide(first, length).Pin() * length;
    std::vector<Dim> copies(builder.Rank(value), 1);
    copies[axis] = CeilDivide(begin + count, length);
    return compose::Narrow(builder, compose::Tile(builder, period, compose::MakeShape(copies)), axis, begin, count);
}

ValueId PadFromItself(GraphBuilder& builder, ValueId value, const Margins& margins, PadMode mode)
{
    const SymPad amounts = Crop(builder, value, margins);
    for (unsigned axis = builder.Rank(value); axis-- > 0;)
    {
        const Dim size = builder.Shape(value)[axis];
        const Dim before = amounts.before[axis];
        const Dim after = amounts.after[axis];
        if (size == 0 && (before > 0 || after > 0))
            Throw<LayerValidationException>("axis {} has no elements to pad with", axis);
        std::vector<ValueId> parts = {value};
        if (before > 0)
            parts.insert(parts.begin(), Continue(builder, value, axis, -before, before, mode));
        if (after > 0)
            parts.push_back(Continue(builder, value, axis, size, after, mode));
        value = ConcatenateValues(builder, parts, axis);
    }
    return value;
}

Results LowerPad(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const ValueId value = call.Input(0);
    const std::vector<Dim> pads = call.SizeList(call.opset < 2 ? "paddings" : "pads", 1);
    const std::vector<std::int64_t> listed = call.List("axes", 3);
    const auto axes = ResolveAxes(listed, call.Has(3) ? listed.size() : builder.Rank(value), builder.Rank(value));
    if (pads.size() != 2 * axes.size())
        Throw<LayerValidationException>("it has {} amounts for {} axes", pads.size(), axes.size());
    Margins margins;
    for (std::size_t k = 0; k < axes.size(); ++k)
    {
        margins.before[axes[k]] = pads[k];
        margins.after[axes[k]] = pads[axes.size() + k];
    }
    const auto mode = static_cast<PadMode>(call.Choice("mode", {"constant", "reflect", "edge", "wrap"}));
    if (mode != PadMode::Constant)
        return {PadFromItself(builder, value, margins, mode)};
    const bool hasFiller = call.Has(2) && !builder.Shape(call.Input(2)).IsEmpty();
    return {PadWith(builder, value, margins,
                    hasFiller ? call.Input(2) : compose::Scalar(builder, builder.Info(value), call.Float("value", 0)))};
}

Results LowerCenterCropPad(const Call& call)
{
    const SymInfo info = call.builder.Info(call.Input(0));
    const SymShape sizes = compose::MakeShape(call.Sizes(1));
    const auto axes = ResolveAxes(call.Ints("axes"), sizes.GetNumDimensions(), info.GetNumDimensions());
    Margins margins;
    for (unsigned k = 0; k < axes.size(); ++k)
    {
        const Dim growth = sizes[k] - info.GetShape()[axes[k]];
        margins.before[axes[k]] = growth / 2;
        margins.after[axes[k]] = growth - growth / 2;
    }
    return {PadWith(call.builder, call.Input(0), margins, compose::Zero(call.builder, info))};
}

/// DepthToSpace and SpaceToDepth work channels-last, as the other spatial operators do, so that the transposes between
/// them cancel. The shared compositions put the channel inside the block, which is ONNX's DCR order. CRD puts it
/// outside.
template <bool ToSpace>
Results LowerBlocks(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const TensorShape square = compose::MakeShape({call.Int("blocksize"), call.Int("blocksize")});
    const auto area = static_cast<unsigned>(compose::CountElements(square, 0, 2).Pin());
    const bool channelOutside = call.Choice("mode", {"DCR", "CRD"}) == 1;
    ValueId image = compose::Transpose(builder, call.Input(0), {0, 2, 3, 1});
    if (ToSpace && channelOutside)
    {
        const auto channels = static_cast<unsigned>(builder.Shape(image)[3].Pin());
        image = compose::ShuffleChannels(builder, image, 3, std::max(channels / std::max(area, 1U), 1U));
    }
    image = (ToSpace ? compose::DepthToSpace : compose::SpaceToDepth)(builder, image, square[0]);
    if (!ToSpace && channelOutside)
        image = compose::ShuffleChannels(builder, image, 3, area);
    return {compose::Transpose(builder, image, {0, 3, 1, 2})};
}

} // namespace

ValueId ConcatenateValues(GraphBuilder& builder, Span<ValueId> parts, unsigned axis)
{
    std::vector<ValueId> filled;
    for (const ValueId part : parts)
    {
        if (!builder.Shape(part).IsEmpty() || builder.Type(part) != builder.Type(parts[0]))
            filled.push_back(part);
    }
    if (filled.size() == 1 && builder.Type(filled[0]) == builder.Type(parts[0]))
        return filled[0];
    return builder.Add(ConcatDescriptor{axis}, filled.size() > 1 ? Span(filled) : parts);
}

std::vector<ValueId> SplitAxis(GraphBuilder& builder, ValueId value, unsigned axis, Span<Dim> sizes)
{
    std::vector<ValueId> parts;
    Dim begin = 0;
    for (const Dim& size : sizes)
    {
        parts.push_back(compose::Narrow(builder, value, axis, begin, size));
        begin += size;
    }
    if (begin != builder.Shape(value)[axis])
        Throw<LayerValidationException>("parts of {} do not make up axis {} of {}", Join(sizes), axis,
                                        builder.Shape(value));
    return parts;
}

Span<OperatorEntry> RearrangeOperators()
{
    static const std::vector<OperatorEntry> entries = {
        {"Transpose", LowerTranspose},
        {"Concat", LowerConcat},
        {"Split", LowerSplit},
        {"Slice", LowerSlice},
        {"Expand", LowerExpand},
        {.name = "Tile", .lower = LowerTile, .limitations = "opsets before 6", .findUnsupportedReason = FindFirstTile},
        {"Pad", LowerPad},
        {"CenterCropPad", LowerCenterCropPad},
        {"DepthToSpace", LowerBlocks<true>},
        {"SpaceToDepth", LowerBlocks<false>},
    };
    return entries;
}

} // namespace ulna::onnx
