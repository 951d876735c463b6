// Windows, pooling and resizing.
#include "Lowerings.hpp"
#include "Windows.hpp"

#include <ulna/backends/Reference.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

namespace ulna::tosa
{
namespace
{

constexpr std::int64_t MaxResizedSize = 16383;

/// The positions that a resize samples along one axis, found by resizing a ramp.
std::vector<double> FindPositions(const ResizeDescriptor& layer, unsigned axis, unsigned inputSize)
{
    const ResizeDescriptor line = {
        layer.method, {layer.size[axis]}, {layer.shift[axis]}, {layer.scale[axis]}, {layer.offset[axis]}};
    std::vector<float> ramp(inputSize);
    std::iota(ramp.begin(), ramp.end(), 0.0F);
    std::vector<float> positions(layer.size[axis]);
    ComputeReference(line, {ConstTensor({{1, inputSize, 1}, DataType::Float32}, ramp)},
                     {Tensor({{1, layer.size[axis], 1}, DataType::Float32}, positions.data())});
    return {positions.begin(), positions.end()};
}

/// Output index i samples the position (i * step + offset) / unit. The last one is `border` past the last pixel.
struct Grid
{
    std::int64_t unit = 1;
    std::int64_t step = 1;
    std::int64_t offset = 0;
    std::int64_t border = 0;

    bool IsAllowed() const
    {
        constexpr std::int64_t maxScale = 256; // Of level 8K.
        constexpr std::int64_t reach = 16;
        return step > 0 && step < reach * unit && unit <= maxScale * step && offset >= -unit && offset < reach * unit &&
               border >= -reach * unit && border < unit;
    }

    bool Samples(const std::vector<double>& positions, ResizeMethod method, double last) const
    {
        for (std::size_t i = 0; i < positions.size(); ++i)
        {
            const double exact = (static_cast<double>(i) * step + offset) / static_cast<double>(unit);
            const double sampled =
                std::clamp(method == ResizeMethod::Nearest ? std::floor(exact + 0.5) : exact, 0.0, last);
            // Ulna's position has the roundings of its scale, a product and a sum, in float32.
            if (std::abs(sampled - positions[i]) > (positions[i] + 1) * 0x1p-22)
                return false;
        }
        return true;
    }
};

/// The coarsest grid that samples where the layer does.
std::optional<Grid> FindGrid(const ResizeDescriptor& layer, unsigned axis, unsigned inputSize)
{
    constexpr std::int64_t maxUnit = 2048;
    if (inputSize == 1 && layer.size[axis] == 1)
        return Grid();
    const std::vector<double> positions = FindPositions(layer, axis, inputSize);
    // If every position gives the same result, any grid that TOSA allows will do. TOSA rounds to the nearest pixel
    // where Ulna rounds down, hence the shift by 0.5.
    const bool isFree = inputSize == 1 || positions.size() == 1;
    const double scale = isFree ? 1.0 / static_cast<double>(positions.size()) : layer.scale[axis];
    const double first = isFree ? positions[0]
                                : double{layer.shift[axis]} * layer.scale[axis] + layer.offset[axis] -
                                      (layer.method == ResizeMethod::Nearest ? 0.5 : 0);
    for (std::int64_t unit = 1; unit <= maxUnit && std::abs(scale) + std::abs(first) <= MaxResizedSize; ++unit)
    {
        Grid grid = {unit, std::llround(scale * unit), std::llround(first * unit)};
        grid.border = (layer.size[axis] - 1) * grid.step + grid.offset - (inputSize - 1) * unit;
        if (grid.IsAllowed() && grid.Samples(positions, layer.method, inputSize - 1))
            return grid;
    }
    return std::nullopt;
}

Value ResizeOnGrids(Value image, ResizeMethod method, const Grid& y, const Grid& x, const TensorShape& shape)
{
    constexpr std::int32_t nearest = 1;
    constexpr std::int32_t bilinear = 2;
    Graph& graph = *image.graph;
    // Bilinear interpolation of bytes gives int32, scaled by the units of both grids.
    const bool widens = method == ResizeMethod::Linear && image.Type() == DataType::Signed8;
    const Value resized = Emit(Op::Resize, widens ? DataType::Signed32 : image.Type(), shape,
                               {image, graph.AddShape({y.unit, y.step, x.unit, x.step}),
                                graph.AddShape({y.offset, x.offset}), graph.AddShape({y.border, x.border})},
                               {method == ResizeMethod::Linear ? bilinear : nearest});
    const std::int64_t units = y.unit * x.unit;
    return widens ? Narrow(resized, MaxByteDistance * units, {1.0 / static_cast<double>(units)}, 0) : resized;
}

} // namespace

TensorShape AtLeastPlanar(const TensorShape& shape)
{
    return shape.GetNumDimensions() == 3 ? TensorShape{shape[0], shape[1], 1, shape[2]} : shape;
}

Slide FitWindow(Value image, const Window& window, const unsigned* size, const TensorShape& result)
{
    Slide slide = {Reshape(image, AtLeastPlanar(image.Shape())), AtLeastPlanar(result), {}, {}, {}, {}};
    for (unsigned axis = 0; axis + 2 < image.Rank(); ++axis)
    {
        slide.kernel.push_back(WithinLevel(size[axis], MaxWindow, "window"));
        slide.stride.push_back(WithinLevel(window.stride[axis], MaxWindow, "stride"));
        slide.dilation.push_back(WithinLevel(window.dilation[axis], MaxWindow, "dilation"));
        WithinLevel(std::int64_t{size[axis]} * window.dilation[axis], MaxWindow, "dilated window");
        const std::int64_t extent = std::int64_t{size[axis] - 1} * window.dilation[axis] + 1;
        const std::int64_t end =
            std::int64_t{result[axis + 1] - 1} * window.stride[axis] + extent - window.padBefore[axis];
        if (end <= 0)
            Refuse("its windows lie wholly in the padding");
        const std::int64_t kept = std::min<std::int64_t>(end, image.Shape()[axis + 1]);
        slide.image = Slice(slide.image, axis + 1, 0, static_cast<unsigned>(kept));
        slide.pad.push_back(WithinLevel(window.padBefore[axis], MaxWindow, "padding"));
        slide.pad.push_back(WithinLevel(end - kept, MaxWindow, "padding"));
    }
    const std::size_t axes = slide.image.Rank() - 2;
    for (Integers* ones : {&slide.kernel, &slide.stride, &slide.dilation})
        ones->resize(axes, 1);
    slide.pad.resize(2 * axes, 0);
    return slide;
}

Value Lower(const PoolingDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    const Operand& x = inputs[0];
    const bool isMax = layer.function == PoolingFunction::Max;
    if (x.value.Rank() > 4 || (!isMax && layer.function != PoolingFunction::Average))
        Refuse("TOSA pools only by maximum or average, over one or two axes");
    // TOSA's average keeps its input's scale, and to rescale that would round twice.
    if (!isMax && ScaleOf(x.info) != ScaleOf(result))
        return LowerThroughReals(layer, inputs, result);

    const Slide slide = FitWindow(x.value, layer.window, layer.size.data(), result.GetShape());
    for (std::size_t axis = 0; axis < 2; ++axis)
    {
        if (slide.dilation[axis] > 1 && slide.kernel[axis] > 1)
            Refuse("TOSA has no dilated pooling");
        if (std::max(slide.pad[2 * axis], slide.pad[2 * axis + 1]) >= slide.kernel[axis])
            Refuse("TOSA's pooling needs less padding than its window");
    }
    const DataType type = x.value.Type();
    if (isMax)
    {
        const Value peaks = Emit(Op::MaxPool2d, type, slide.result, {slide.image},
                                 {slide.kernel, slide.stride, slide.pad, PropagateNaN});
        return Requantize({peaks, x.info}, result);
    }
    if (x.info.IsQuantized())
        RequireInt32Sums(MaxByteDistance * slide.kernel[0] * slide.kernel[1]);
    return Emit(Op::AvgPool2d, type, slide.result, {slide.image, ZeroPointOf(x), ZeroPointOf({x.value, result})},
                {slide.kernel, slide.stride, slide.pad, TypeNumber(TypeOfSums(x.value))});
}

Value Lower(const ResizeDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    Value image = inputs[0].value;
    const unsigned axes = image.Rank() - 2;
    if (layer.method != ResizeMethod::Nearest && layer.method != ResizeMethod::Linear)
        Refuse("TOSA has no such way of resizing");
    for (unsigned axis = 0; axis < axes; ++axis)
        WithinLevel(std::max(image.Shape()[axis + 1], layer.size[axis]), MaxResizedSize, "resized dimension");
    if (axes <= 2 && (image.Type() == DataType::Float32 || image.Type() == DataType::Signed8))
    {
        const std::optional<Grid> y = FindGrid(layer, 0, image.Shape()[1]);
        const std::optional<Grid> x = axes == 2 ? FindGrid(layer, 1, image.Shape()[2]) : Grid();
        if (y && x)
            return ResizeOnGrids(Reshape(image, AtLeastPlanar(image.Shape())), layer.method, *y, *x,
                                 AtLeastPlanar(result.GetShape()));
    }
    if (layer.method == ResizeMethod::Linear)
        Refuse("TOSA resizes one or two axes, by fractions of up to 2048 parts, between 1/16 and 256");
    for (unsigned axis = 0; axis < axes; ++axis)
    {
        const std::vector<double> picked = FindPositions(layer, axis, image.Shape()[axis + 1]);
        image = Take(image, axis + 1, image.graph->AddConstant(DataType::Signed32, picked));
    }
    return image;
}

} // namespace ulna::tosa
