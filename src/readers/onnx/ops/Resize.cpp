// Resize and Upsample. The Resize primitive handles the axes that it can, and the others are resampled one at a time.
#include "backends/common/Sampling.hpp"
#include "base/Budget.hpp"
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Spatial.hpp"
#include "graph/compose/Term.hpp"
#include "graph/compose/vision/Interpolation.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/onnx/ops/ResizeAxes.hpp"
#include "readers/onnx/ops/Windows.hpp"

#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace ulna::onnx
{
namespace
{

using namespace compose;
using namespace resize;
using rules::Require;

/// The offset with which the primitive picks exactly the same nearest pixels, if there is one. It pins the sizes.
///
/// The primitive rounds down, so the other rounding modes add an offset. A small nudge, less than any distance between
/// a position and a pixel boundary, decides the ties.
std::optional<float> FindNearestOffset(const Axis& axis, float nudge)
{
    const auto from = static_cast<unsigned>(axis.from.Pin());
    const auto to = static_cast<unsigned>(axis.to.Pin());
    const float lift = axis.rounding == Rounding::Down ? 0 : (axis.rounding == Rounding::Up ? 1 : 0.5F);
    for (const float offset : {lift, lift + nudge, lift - nudge})
    {
        const ResizeDescriptor resize = {
            .method = ResizeMethod::Nearest, .scale = {axis.Step()}, .offset = {axis.Position(0) + offset}};
        unsigned index = 0;
        while (index < to && FindSample(resize, 0, index, from).low == axis.Nearest(index))
            ++index;
        if (index == to)
            return resize.offset[0];
    }
    return std::nullopt;
}

/// The same for open sizes. It tries a longer axis than this run's, and guards that no run's is longer still. Both
/// sides clamp to the input alike, so an offset that suits an endless input suits any other.
std::optional<float> FindOffsetForOpenSizes(const Axis& axis)
{
    constexpr std::uint64_t leastTried = 1 << 13;
    constexpr float nudge = 1.0F / 128;
    Axis longer = axis;
    longer.from = MaxResizedSize;
    longer.to = std::max(std::bit_ceil(static_cast<std::uint64_t>(axis.to.Hint())), leastTried);
    const std::optional<float> offset = FindNearestOffset(longer, nudge);
    return offset && axis.to <= longer.to ? offset : std::nullopt;
}

/// Axis::Step() and Axis::Position(0), with the same roundings, as functions of open sizes.
void FitOpenSizes(SymResize& resize, unsigned spatial, const Axis& axis)
{
    using enum Transformation;
    SymRatio& step = resize.scale[spatial];
    if (axis.TakesFirstAlone())
        step = {0};
    else if (axis.transformation == AlignCorners)
        step = {.numerator = axis.from - 1, .denominator = axis.to - 1};
    else
    {
        step = axis.hasOpenScale ? SymRatio{.numerator = axis.to, .denominator = axis.from, .divides = true}
                                 : SymRatio{axis.Step()};
        if (axis.transformation == Asymmetric)
            return;
        SymRatio& offset = resize.offset[spatial] = step;
        offset.factor /= 2;
        offset.addend = axis.transformation == TfHalfPixel ? 0 : -0.5F;
    }
}

/// Sets one spatial axis of the primitive. False if the primitive cannot pick exactly the same nearest pixels.
bool Fit(SymResize& resize, unsigned spatial, Axis axis)
{
    resize.size[spatial] = axis.to;
    const bool isOpen = axis.FollowsOpenSizes();
    if (isOpen && resize.method == ResizeMethod::Linear)
    {
        FitOpenSizes(resize, spatial, axis);
        return true;
    }
    // No search for an offset can try every scale.
    if (isOpen && (axis.hasOpenScale || !axis.IsSizeIndependent() || axis.to <= 1))
        return false;
    axis.PinScale();
    resize.scale[spatial] = {axis.Step()};
    resize.offset[spatial] = {axis.Position(0)};
    if (resize.method == ResizeMethod::Linear)
        return true;
    // Trying each pixel takes as long as listing them, and so has the same limit.
    budget::CheckConstant({SymShape{axis.to}.Hint(), DataType::Signed64});
    const std::optional<float> offset =
        isOpen ? FindOffsetForOpenSizes(axis) : FindNearestOffset(axis, 0.25F / static_cast<float>(axis.to.Pin()));
    resize.offset[spatial] = {offset.value_or(0)};
    return offset.has_value();
}

struct Method
{
    Interpolation interpolation;
    Filter filter;
    bool antialias;

    bool Stretches(const Axis& axis) const
    {
        return antialias && (axis.hasOpenScale ? axis.to < axis.from : axis.BlendScale() < 1);
    }
};

/// Interpolates along one axis that the primitive has left.
ValueId Resample(GraphBuilder& builder, ValueId value, unsigned place, Axis axis, const Method& method)
{
    const auto findPositions = [&] {
        if (axis.FollowsOpenSizes())
            return axis.ComputePositions(builder, axis.precise.isUsed ? DataType::Float64 : DataType::Float32);
        axis.PinScale();
        const std::vector<double> list = axis.List<double>(&Axis::BlendPosition);
        return Term(builder, builder.AddConstant({MakeShape({std::ssize(list)}), DataType::Float64}, list.data()));
    };
    const Term given = findPositions();
    const Term positions = given.As(DataType::Float64);
    std::optional<Stretch> stretch;
    const int radius = method.filter.Radius();
    if (method.Stretches(axis) && axis.hasOpenScale)
        stretch = {positions.Number(1) / axis.ComputeScale(given).As(DataType::Float64),
                   CeilDivide(radius * axis.from, axis.to)};
    else if (const double factor = 1 / axis.BlendScale(); method.Stretches(axis))
        stretch = {positions.Number(factor), static_cast<std::int64_t>(std::ceil(radius * factor))};
    return ResampleAxis(value, place, positions, method.filter, stretch);
}

/// Resizes what it can of an image with its channels last, and marks those axes as done.
ValueId ResizeByPrimitive(GraphBuilder& builder, ValueId image, std::vector<Axis>& axes, const Method& method)
{
    const bool isNearest = method.interpolation == Interpolation::Nearest;
    const bool isLinear = method.interpolation == Interpolation::Linear && builder.Type(image) == DataType::Float32;
    if (axes.size() < 3 || axes.size() > 5 || !(isNearest || isLinear))
        return image;
    SymResize resize = {isNearest ? ResizeMethod::Nearest : ResizeMethod::Linear};
    std::copy_n(builder.Shape(image).begin() + 1, axes.size() - 2, resize.size.begin());
    bool isUsed = false;
    for (unsigned spatial = 0; spatial + 2 < axes.size(); ++spatial)
    {
        Axis& axis = axes[spatial + 1];
        SymResize wider = resize;
        if (!axis.MayChange(isNearest) || (isLinear && method.Stretches(axis)) || !Fit(wider, spatial, axis))
            continue;
        resize = wider;
        axis = {axis.to, axis.to};
        isUsed = true;
    }
    return isUsed ? builder.Add(resize, {image}) : image;
}

/// Picks the nearest pixels along the axes whose sizes are open, and marks those axes as done. The innermost goes
/// first, because it copies the shortest runs, and an enlargement leaves more to copy.
ValueId GatherOpenAxes(GraphBuilder& builder, ValueId image, std::vector<Axis>& axes)
{
    for (auto k = static_cast<unsigned>(axes.size()); k-- > 0;)
    {
        Axis& axis = axes[k];
        const bool isSpatial = k > 0 && k + 1 < axes.size();
        if (!(isSpatial ? axis.MayChange(true) : axis.Changes()) || !axis.FollowsOpenSizes())
            continue;
        image = Take(builder, image, axis.ComputeNearest(builder), {k});
        axis = {axis.to, axis.to};
    }
    return image;
}

/// An image is taken to have its channels second, unless that axis changes.
ValueId ResizeAxes(GraphBuilder& builder, ValueId value, std::vector<Axis> axes, const Method& method)
{
    const bool isChannelsFirst = axes.size() >= 3 && !axes[1].Changes();
    if (isChannelsFirst)
    {
        value = ChannelsLast(builder, value);
        std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
    }
    value = ResizeByPrimitive(builder, value, axes, method);
    if (method.interpolation == Interpolation::Nearest)
        value = GatherOpenAxes(builder, value, axes);
    for (unsigned k = 0; k < axes.size(); ++k)
    {
        Axis& axis = axes[k];
        if (!axis.Changes())
            continue;
        if (method.interpolation != Interpolation::Nearest)
        {
            value = Resample(builder, value, k, axis, method);
            continue;
        }
        axis.PinScale();
        value = Take(builder, value,
                     Integers(builder, axis.List<std::int64_t>(&Axis::Nearest), {axis.to}, DataType::Signed64), {k});
    }
    return isChannelsFirst ? ChannelsFirst(builder, value) : value;
}

/// A crop may reach beyond the image.
ValueId Extrapolate(GraphBuilder& builder, ValueId value, Span<Axis> axes, float filling)
{
    for (std::size_t k = 0; k < axes.size(); ++k)
    {
        if (axes[k].transformation != Transformation::CropAndResize || !axes[k].Changes())
            continue;
        const std::vector<std::uint8_t> outside = axes[k].List<std::uint8_t>(&Axis::IsOutside);
        std::vector<Dim> sizes(axes.size(), 1);
        sizes[k] = axes[k].to;
        if (std::ranges::count(outside, 1) > 0)
            value = Select(builder, builder.AddConstant({MakeShape(sizes), DataType::Boolean}, outside.data()),
                           Scalar(builder, builder.Info(value), filling), value);
    }
    return value;
}

Results Resize(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const DataType type = builder.Type(call.Input(0));
    const std::vector<Axis> axes = ReadAxes(call);
    SymShape shape;
    for (const Axis& axis : axes)
        shape.Append(axis.to);
    if (shape.IsEmpty())
        return {builder.AddSizes({shape, type}, {})};
    // Lowering visits every index of every axis. For a long axis, first check that the result could fit in memory at
    // all.
    constexpr unsigned longAxis = 1 << 16;
    if (std::ranges::any_of(axes, [](const Axis& axis) { return axis.to.Hint() > longAxis && axis.Changes(); }))
        budget::CheckMemory(TensorInfo(shape.Hint(), type).GetNumBytes());

    const auto interpolation = call.Text("mode", "") == "bilinear"
                                   ? Interpolation::Linear
                                   : static_cast<Interpolation>(call.Choice("mode", {"nearest", "linear", "cubic"}));
    const Filter filter = {interpolation == Interpolation::Cubic, call.Float("cubic_coeff_a", -0.75F),
                           call.Flag("exclude_outside")};
    DataType working = GetDataTypeSize(type) > 2 && type != DataType::Float32 ? DataType::Float64 : DataType::Float32;
    if (interpolation == Interpolation::Nearest)
        working = type;
    ValueId result = ResizeAxes(builder, Convert(builder, call.Input(0), working), axes,
                                {interpolation, filter, call.Flag("antialias")});
    if (working != type && !IsFloatType(type))
        result = Unary(builder, UnaryFunction::Round, result);
    return {Extrapolate(builder, Convert(builder, result, type), axes, call.Float("extrapolation_value", 0))};
}

} // namespace

Span<OperatorEntry> ResizeOperators()
{
    static const std::vector<OperatorEntry> entries = {{"Resize", Resize}, {"Upsample", Resize}};
    return entries;
}

} // namespace ulna::onnx
