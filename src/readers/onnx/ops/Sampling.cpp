// Operators that read an image at positions that another tensor gives.
#include "graph/compose/vision/Interpolation.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/onnx/ops/Windows.hpp"

namespace ulna::onnx
{
namespace
{

using namespace compose;

unsigned ReadCount(const NodeAttributes& attrs, std::string_view name, unsigned least)
{
    return ReadSizes(attrs, name, 1, least)[0];
}

Results GridSample(const Call& call)
{
    GraphBuilder& builder = call.builder;
    // Opset 20 renamed the modes, and exporters mix the names up.
    constexpr Interpolation modes[] = {Interpolation::Linear, Interpolation::Linear, Interpolation::Nearest,
                                       Interpolation::Cubic, Interpolation::Cubic};
    const GridSampling sampling = {modes[call.Choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})],
                                   static_cast<Outside>(call.Choice("padding_mode", {"zeros", "border", "reflection"})),
                                   call.Flag("align_corners")};
    const DataType type = builder.Type(call.Input(0));
    const bool blends = sampling.interpolation != Interpolation::Nearest;
    if (blends && !IsFloatType(type))
        Throw<UnimplementedException>("it cannot interpolate {}", type);
    // The grid has a type of its own, and the wider of the two decides.
    const bool isGridDouble = builder.Type(call.Input(1)) == DataType::Float64;
    const auto enter = [&](ValueId value) {
        return isGridDouble ? Convert(builder, value, DataType::Float64) : AsWorkingFloats(call, value);
    };
    const ValueId image = ChannelsLast(builder, blends ? enter(call.Input(0)) : call.Input(0));
    return LeaveImage(call, SampleGrid(builder, image, enter(call.Input(1)), sampling));
}

Results MakeAffineGrid(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const SymShape image = MakeShape(call.Sizes(1));
    const SymShape sizes(CountSpatialAxes(image), image.begin() + 2);
    const ValueId grid = AffineGrid(builder, AsWorkingFloats(call, call.Input(0)), sizes, call.Flag("align_corners"));
    rules::Require(builder.Shape(grid)[0] == image[0], "expects {} matrices, but has {}", image[0],
                   builder.Shape(grid)[0]);
    return {Convert(builder, grid, builder.Type(call.Input(0)))};
}

Results RoiAlign(const Call& call)
{
    GraphBuilder& builder = call.builder;
    // Opset 16 added the attribute, with a default that is not what the operator did before.
    constexpr std::string_view shift = "coordinate_transformation_mode";
    const bool halfPixel =
        (call.opset >= 16 || call.HasAttribute(shift)) && call.Choice(shift, {"half_pixel", "output_half_pixel"}) == 0;
    const RegionAlignment alignment = {ReadCount(call, "output_height", 1),
                                       ReadCount(call, "output_width", 1),
                                       ReadCount(call, "sampling_ratio", 0),
                                       call.Float("spatial_scale", 1),
                                       halfPixel,
                                       call.Choice("mode", {"avg", "max"}) == 1};
    const ValueId image = EnterImage(call, 0);
    return LeaveImage(call,
                      AlignRegions(builder, image, AsWorkingFloats(call, call.Input(1)), call.Input(2), alignment));
}

Results DeformConv(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const ValueId image = EnterImage(call, 0);
    const ValueId weights = EnterImage(call, 1);
    const std::optional<ValueId> bias =
        call.Has(3) ? std::optional(AsWorkingFloats(call, call.Input(3))) : std::nullopt;
    const Deformation deformation = {EnterImage(call, 2),
                                     call.Has(4) ? std::optional(EnterImage(call, 4)) : std::nullopt,
                                     ReadCount(call, "offset_group", 1)};
    const SymConvolution layer = ReadConvolution(call, builder.Shape(image), builder.Shape(weights));
    return LeaveImage(call, DeformableConvolution(builder, layer, image, weights, bias, deformation));
}

} // namespace

Span<OperatorEntry> SamplingOperators()
{
    static const std::vector<OperatorEntry> entries = {
        {.name = "GridSample", .lower = GridSample, .limitations = "integers, but for `nearest`"},
        {"AffineGrid", MakeAffineGrid},
        {.name = "RoiAlign", .lower = RoiAlign, .limitations = "more than 1,024 samples along the side of a bin"},
        {.name = "DeformConv", .lower = DeformConv, .limitations = "more than 3 spatial axes"},
    };
    return entries;
}

} // namespace ulna::onnx
