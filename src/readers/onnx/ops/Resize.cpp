// Resize and Upsample. The Resize primitive handles the axes that it can, and the others are resampled one at a time.
#include "backends/common/Sampling.hpp"
#include "base/Budget.hpp"
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Indexing.hpp"
#include "graph/compose/Spatial.hpp"
#include "graph/compose/Term.hpp"
#include "graph/compose/vision/Interpolation.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/onnx/ops/Windows.hpp"

#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

namespace ulna::onnx
{
namespace
{

using namespace compose;
using rules::Require;

constexpr std::int32_t MaxResizedSize = std::numeric_limits<std::int32_t>::max();
/// Up to this, float32 holds every integer and every half of one.
constexpr std::int64_t ExactInFloat = 1 << 23;
/// What ONNX Runtime still takes for a tie between two nearest pixels.
constexpr float TieTolerance = 1e-6F;

enum class Transformation
{
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    CropAndResize,
    TfHalfPixel,
};

enum class Rounding
{
    HalfDown,
    HalfUp,
    Down,
    Up,
};

/// Where the output's elements lie in the input, along one axis. A method that returns a position or an index needs a
/// pinned scale, and pins the sizes only if its result depends on them.
struct Axis
{
    Dim from = 0; ///< The sizes.
    Dim to = 0;
    float scale = 1;
    float start = 0; ///< Of the region to crop, as fractions of the input.
    float end = 1;
    Transformation transformation = Transformation::Asymmetric;
    Rounding rounding = Rounding::Down;

    /// The scale and the region before they were rounded to float32.
    struct
    {
        double scale = 1;
        double start = 0;
        double end = 1;
        bool isUsed = false; ///< Whether the tensor is float64, and so is interpolated by them.
    } precise = {};

    /// Whether the scale is to / from, and differs from run to run. Both `scale` fields then stay 1, until PinScale().
    bool hasOpenScale = false;

    void PinScale()
    {
        if (std::exchange(hasOpenScale, false))
            SetScale(to.Pin(), from.Pin());
    }

    void SetScale(std::int64_t numerator, std::int64_t denominator)
    {
        scale = static_cast<float>(numerator) / static_cast<float>(denominator);
        precise.scale = static_cast<double>(numerator) / static_cast<double>(denominator);
    }

    bool Changes() const
    {
        return scale != 1 || start != 0 || end != 1 || from != to ||
               (precise.isUsed && (precise.start != 0 || precise.end != 1));
    }

    /// Like Changes(), but does not ask whether open sizes happen to be equal, if resizing would then be a copy anyway.
    bool MayChange(bool isNearest) const
    {
        using enum Transformation;
        // For AlignCorners, x * n / n may round to just below x.
        const bool copies = transformation == AlignCorners ? !isNearest : transformation != TfHalfPixel;
        return (hasOpenScale && FollowsOpenSizes() && copies && to <= ExactInFloat) || Changes();
    }

    /// Whether the sizes are open, and the transformation is one that can leave them so.
    bool FollowsOpenSizes() const
    {
        return !(from.IsConstant() && to.IsConstant()) &&
               (IsSizeIndependent() || transformation == Transformation::AlignCorners);
    }

    /// Whether a single output element is taken from position 0, whatever the scale is.
    bool TakesFirstAlone() const
    {
        using enum Transformation;
        return (transformation == PytorchHalfPixel || transformation == AlignCorners) && to <= 1;
    }

    /// Whether the position of an index depends on the scale alone, and not on the sizes.
    bool IsSizeIndependent() const
    {
        using enum Transformation;
        return transformation != HalfPixelSymmetric && transformation != AlignCorners &&
               transformation != CropAndResize;
    }

    /// Each operation is in `Real`, and in ONNX Runtime's order.
    template <typename Real>
    Real Locate(unsigned index, Real factor, Real first, Real last) const
    {
        const auto x = static_cast<Real>(index);
        const auto input = static_cast<Real>(IsSizeIndependent() ? 0 : from.Pin());
        const auto output = static_cast<Real>(IsSizeIndependent() ? 0 : to.Pin());
        switch (transformation)
        {
            case Transformation::HalfPixel: break;
            case Transformation::HalfPixelSymmetric:
                return static_cast<Real>(input / 2 * (1 - output / (factor * input)) + (x + 0.5) / factor - 0.5);
            case Transformation::PytorchHalfPixel: return to > 1 ? (x + 0.5F) / factor - 0.5F : 0;
            case Transformation::AlignCorners: return to > 1 ? x * (input - 1) / (output - 1) : 0;
            case Transformation::Asymmetric: return x / factor;
            case Transformation::CropAndResize:
                return to > 1 ? first * (input - 1) + x * (last - first) * (input - 1) / (output - 1)
                              : (first + last) / 2 * (input - 1);
            case Transformation::TfHalfPixel: return (x + 0.5F) / factor;
        }
        return (x + 0.5F) / factor - 0.5F;
    }

    /// In float32 as in ONNX Runtime, since a last bit may decide which pixel is nearest.
    float Position(unsigned index) const { return Locate(index, scale, start, end); }

    /// The position from which the weights of an interpolation are found.
    double BlendPosition(unsigned index) const
    {
        return precise.isUsed ? Locate(index, precise.scale, precise.start, precise.end) : Position(index);
    }

    /// From one position to the next.
    float Step() const
    {
        if (transformation != Transformation::AlignCorners && transformation != Transformation::CropAndResize)
            return 1 / scale;
        return to > 1 ? (end - start) * static_cast<float>(from.Pin() - 1) / static_cast<float>(to.Pin() - 1) : 0;
    }

    unsigned Nearest(unsigned index) const
    {
        const float position = Position(index);
        const float low = std::floor(position);
        const float excess = position - low - 0.5F;
        const bool isUp = (rounding == Rounding::HalfDown && excess > TieTolerance) ||
                          (rounding == Rounding::HalfUp && excess >= -TieTolerance) ||
                          (rounding == Rounding::Up && position > low);
        return static_cast<unsigned>(
            std::clamp<double>(low + (isUp ? 1.0 : 0.0), 0, static_cast<double>(from.Pin() - 1)));
    }

    /// Nearest() of every index, as layers that do the same float32 operations in each run.
    ValueId ComputeNearest(GraphBuilder& builder) const
    {
        const Term x(builder, Iota(builder, {to}, DataType::Float32));
        const auto factor = [&] { return hasOpenScale ? x.FromSize(to) / x.FromSize(from) : x.Number(scale); };
        if (TakesFirstAlone())
            return x.As(DataType::Signed64).Id();
        Term position = x;
        if (transformation == Transformation::AlignCorners)
            position = x * (x.FromSize(from) - 1) / (x.FromSize(to) - 1);
        else if (transformation == Transformation::Asymmetric)
            position = x / factor();
        else
            position = (x + 0.5) / factor() - (transformation == Transformation::TfHalfPixel ? 0 : 0.5);

        Term whole = position.Apply(rounding == Rounding::Up ? UnaryFunction::Ceil : UnaryFunction::Floor);
        if (rounding == Rounding::HalfDown || rounding == Rounding::HalfUp)
        {
            const Term excess = position - whole - 0.5;
            const Term isUp = rounding == Rounding::HalfDown ? excess.Is(CompareFunction::Greater, TieTolerance)
                                                             : excess.Is(CompareFunction::GreaterEqual, -TieTolerance);
            whole = whole + isUp.As(DataType::Float32);
        }
        const Term indices = whole.Apply(BinaryFunction::Max, 0).As(DataType::Signed64);
        return indices.Apply(BinaryFunction::Min, indices.FromSize(from - 1)).Id();
    }

    /// What `function` gives for each index of the output.
    template <typename T, typename Function>
    std::vector<T> List(Function function) const
    {
        const auto count = static_cast<unsigned>(to.Pin());
        budget::CheckConstant({{count}, DataType::Signed64});
        budget::CheckMemory(2 * sizeof(T) * count); // The list, and the constant that is made of it.
        std::vector<T> list(count);
        for (unsigned index = 0; index < count; ++index)
            list[index] = std::invoke(function, *this, index);
        return list;
    }

    bool IsOutside(unsigned index) const
    {
        return Position(index) < 0 || Position(index) > static_cast<float>(from.Pin() - 1);
    }
};

bool IsGiven(const Call& call, std::size_t input)
{
    return call.Has(input) && !call.builder.Shape(call.Input(input)).IsEmpty();
}

unsigned ToSize(double size)
{
    Require(size <= MaxResizedSize, "an axis cannot be resized to {} elements", size);
    return static_cast<unsigned>(size);
}

/// In float32, where 10 * 0.7 is 7, as the model's author and ONNX Runtime have it.
Dim ScaleSize(const Dim& size, float scale)
{
    if (scale == 1 && !size.IsConstant())
        return size;
    constexpr float mostScale = 1 << 10;
    if (size.IsConstant() || scale < 1 / mostScale || scale > mostScale ||
        size > static_cast<std::int64_t>((ExactInFloat - 1) / std::ceil(scale)))
        return ToSize(std::floor(scale * static_cast<float>(size.Pin())));

    // The scale is exactly mantissa / unit.
    constexpr int digits = std::numeric_limits<float>::digits;
    const std::int64_t unit = std::int64_t{1} << (digits - 1 - std::ilogb(scale));
    const auto mantissa = static_cast<std::int64_t>(double{scale} * static_cast<double>(unit));
    // Nothing is rounded for a short binary fraction, such as 2 or 0.75.
    const std::int64_t common = std::gcd(mantissa, unit);
    if (unit / common <= 256 && size * (mantissa / common) <= ExactInFloat)
        return FloorDivide(size * (mantissa / common), unit / common);

    // Rounding to float32 lifts the product to a whole number if that is within half a unit in the last place. That
    // margin is 2^-24 to 2^-25 of the product. Only if it matters which, guard the product's exponent.
    const Dim product = size * mantissa;
    const auto roundBy = [&](const Dim& margin) { return FloorDivide(product + margin, unit); };
    const Dim least = roundBy(FloorDivide(product, std::int64_t{2} << digits));
    if (roundBy(FloorDivide(product, std::int64_t{1} << digits)) <= least)
        return least;
    std::int64_t margin = 1;
    while (product >= margin << (digits + 1))
        margin *= 2;
    return roundBy(margin);
}

void ReadScales(Span<Axis*> axes, Span<double> scales)
{
    Require(scales.size() == axes.size(), "expects {} scales, but has {}", axes.size(), scales.size());
    for (std::size_t k = 0; k < axes.size(); ++k)
    {
        Require(scales[k] > 0 && std::isfinite(scales[k]), "it cannot scale by {}", scales[k]);
        axes[k]->scale = static_cast<float>(scales[k]);
        axes[k]->precise.scale = scales[k];
        axes[k]->to = ScaleSize(axes[k]->from, axes[k]->scale);
    }
}

void ReadOutputSizes(const NodeAttributes& attrs, Span<Axis*> axes, const SymShape& sizes)
{
    Require(sizes.GetNumDimensions() == axes.size(), "expects {} sizes, but has {}", axes.size(), sizes);
    const std::size_t policy = attrs.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    std::vector<float> scales;
    std::vector<double> preciseScales;
    for (unsigned k = 0; k < axes.size(); ++k)
    {
        Axis& axis = *axes[k];
        Require(axis.from > 0 || sizes[k] == 0, "it cannot enlarge an empty axis");
        axis.to = sizes[k];
        Require(axis.to <= MaxResizedSize, "an axis cannot be resized to {} elements", axis.to);
        if (axis.from > 0 && !Same(axis.to, axis.from))
        {
            const std::optional<Dim> times = axis.from.IsConstant() ? std::nullopt : ExactQuotient(axis.to, axis.from);
            if (times && times->IsConstant() && axis.to <= ExactInFloat)
                axis.SetScale(times->Pin(), 1);
            else
                axis.hasOpenScale = true;
        }
        if (policy != 0 || (axis.from.IsConstant() && axis.to.IsConstant()))
            axis.PinScale();
        scales.push_back(axis.scale);
        preciseScales.push_back(axis.precise.scale);
    }
    for (std::size_t k = 0; policy != 0 && k < axes.size(); ++k)
    {
        axes[k]->scale = policy == 1 ? std::ranges::min(scales) : std::ranges::max(scales);
        axes[k]->precise.scale = policy == 1 ? std::ranges::min(preciseScales) : std::ranges::max(preciseScales);
        axes[k]->to = ToSize(std::round(axes[k]->scale * static_cast<float>(axes[k]->from.Pin())));
    }
}

void ReadRegion(Span<Axis*> axes, Span<double> bounds)
{
    Require(bounds.size() == 2 * axes.size(), "expects a region of {} numbers, but has {}", 2 * axes.size(),
            bounds.size());
    for (std::size_t k = 0; k < axes.size(); ++k)
    {
        // Beyond that, positions could overflow.
        Require(std::abs(bounds[k]) + std::abs(bounds[k + axes.size()]) < 1e12, "it cannot crop to [{}]",
                Join(bounds, ","));
        axes[k]->start = static_cast<float>(bounds[k]);
        axes[k]->end = static_cast<float>(bounds[k + axes.size()]);
        axes[k]->precise.start = bounds[k];
        axes[k]->precise.end = bounds[k + axes.size()];
    }
}

/// One for each axis of the input.
std::vector<Axis> ReadAxes(const Call& call)
{
    std::vector<Axis> axes;
    for (const Dim& size : call.builder.Shape(call.Input(0)))
    {
        axes.push_back({size, size});
        axes.back().precise.isUsed = call.builder.Type(call.Input(0)) == DataType::Float64;
    }
    std::vector<Axis*> listed;
    for (const std::int64_t axis : call.Ints("axes"))
        listed.push_back(&axes[NormalizeAxis(axis, call.builder.Rank(call.Input(0)))]);
    if (listed.empty())
        std::ranges::transform(axes, std::back_inserter(listed), [](Axis& axis) { return &axis; });

    if (call.opset < 11 || call.type == "Upsample")
    {
        const std::vector<float> fixed = call.Floats("scales");
        ReadScales(listed, call.Has(1) ? call.Reals(1) : std::vector<double>(fixed.begin(), fixed.end()));
        for (Axis& axis : axes)
            axis.rounding = axis.scale < 1 ? Rounding::Up : Rounding::Down;
        return axes;
    }

    Require(IsGiven(call, 2) != IsGiven(call, 3), "expects either scales or sizes");
    if (IsGiven(call, 2))
        ReadScales(listed, call.Reals(2));
    else
        ReadOutputSizes(call, listed, MakeShape(call.Sizes(3)));
    const auto transformation = static_cast<Transformation>(call.Choice(
        "coordinate_transformation_mode", {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                           "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"}));
    if (transformation == Transformation::CropAndResize && IsGiven(call, 1))
        ReadRegion(listed, call.Reals(1));
    for (Axis& axis : axes)
    {
        axis.transformation = transformation;
        axis.rounding = static_cast<Rounding>(
            call.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
    }
    return axes;
}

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

    Filter FilterFor(const Axis& axis) const
    {
        Filter stretched = filter;
        const double scale = axis.precise.isUsed ? axis.precise.scale : axis.scale;
        stretched.stretch = antialias ? std::max(1 / scale, 1.0) : 1;
        return stretched;
    }

    bool Stretches(const Axis& axis) const
    {
        return axis.hasOpenScale ? antialias && axis.to < axis.from : FilterFor(axis).stretch > 1;
    }
};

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
        axis.PinScale();
        if (method.interpolation == Interpolation::Nearest)
            value =
                Take(builder, value,
                     Integers(builder, axis.List<std::int64_t>(&Axis::Nearest), {axis.to}, DataType::Signed64), {k});
        else
            value = ResampleAxis(builder, value, k, axis.List<double>(&Axis::BlendPosition), method.FilterFor(axis));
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
    const Filter filter = {interpolation == Interpolation::Cubic, call.Float("cubic_coeff_a", -0.75F), 1,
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
