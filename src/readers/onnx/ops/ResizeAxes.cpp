#include "readers/onnx/ops/ResizeAxes.hpp"

#include "graph/layers/Rules.hpp"

#include <bit>
#include <numeric>

namespace ulna::onnx::resize
{
namespace
{

using compose::MakeShape;
using compose::NormalizeAxis;
using rules::Require;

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

} // namespace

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

} // namespace ulna::onnx::resize
