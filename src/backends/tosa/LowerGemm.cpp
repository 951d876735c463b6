// Convolutions and matrix products.
#include "Lowerings.hpp"
#include "Windows.hpp"

#include <algorithm>
#include <numeric>

namespace ulna::tosa
{
namespace
{

/// What convolutions and matrix products share. TOSA's convolutions take five operands: data, weights, bias, and the
/// zero points of the first two.
class Accumulation
{
public:
    Accumulation(Operands inputs, const TensorInfo& result) : m_Inputs(inputs), m_Result(result)
    {
        if (!result.IsQuantized() && result.GetDataType() != DataType::Float32)
            RefusePlainIntegers();
    }

    DataType SumType() const { return TypeOfSums(m_Inputs[0].value); }
    bool HasBias() const { return m_Inputs.size() > 2; }

    /// The sums of the output channels from `first` on, as many as `shape` has.
    Value Convolve(Op op, Value image, Value weights, const TensorShape& shape, std::vector<Field> window,
                   unsigned first = 0) const
    {
        const Value bias = HasBias() ? Slice(m_Inputs[2].value, 0, first, shape[shape.GetNumDimensions() - 1])
                                     : image.graph->AddConstant(SumType(), {0});
        window.insert(window.end(), {/*local_bound*/ false, TypeNumber(SumType())});
        return Emit(op, SumType(), shape, {image, weights, bias, ZeroPointOf(m_Inputs[0]), ZeroPointOf(m_Inputs[1])},
                    std::move(window));
    }

    /// TOSA has no grouped convolution other than depthwise, so each group becomes a separate operator.
    Value ConvolveGroups(Op op, Value image, unsigned groups, const TensorShape& shape,
                         const std::vector<Field>& window) const
    {
        const Value weights = Reshape(m_Inputs[1].value, AtLeastPlanar(m_Inputs[1].value.Shape()));
        const unsigned last = image.Rank() - 1;
        const unsigned depth = weights.Channels();
        const unsigned width = shape[last] / groups;
        std::vector<Value> parts;
        for (unsigned group = 0; group < groups; ++group)
            parts.push_back(Convolve(op, Slice(image, last, group * depth, depth),
                                     Slice(weights, 0, group * width, width), WithSize(shape, last, width), window,
                                     group * width));
        return Concat(parts, last);
    }

    /// Quantizes sums of `depth` products and the bias, if the layer is quantized.
    Value Finish(Value sums, std::uint64_t depth) const
    {
        if (!m_Result.IsQuantized())
            return sums;
        std::vector<double> scales;
        for (const float scale : m_Inputs[1].info.GetQuantizationScales())
            scales.push_back(ScaleOf(m_Inputs[0].info) * scale / ScaleOf(m_Result));
        const std::int64_t bound = static_cast<std::int64_t>(depth) * Reach(m_Inputs[0]) * Reach(m_Inputs[1]);
        return Narrow(sums, RequireInt32Sums(bound + FindBiasBound()), scales, ZeroPoint(m_Result));
    }

    Value FinishConvolution(Value sums) const
    {
        const TensorShape& weights = m_Inputs[1].value.Shape();
        return Finish(sums, weights.GetNumElements() / weights[0]);
    }

private:
    static std::int64_t Reach(const Operand& bytes)
    {
        return std::max(127 - ZeroPoint(bytes.info), ZeroPoint(bytes.info) + 128);
    }

    /// The largest magnitude of a constant bias. A bias that arrives at run time cannot be bounded, and the reference
    /// model reports any overflow.
    std::int64_t FindBiasBound() const
    {
        std::int64_t bound = 0;
        if (!HasBias() || !m_Inputs[2].value.IsConstant())
            return bound;
        const OwnedTensor bias = m_Inputs[2].value.GetNode().read();
        for (std::uint64_t k = 0; k < bias.GetNumElements(); ++k)
            bound = std::max(bound, std::abs(std::int64_t{static_cast<const std::int32_t*>(bias.GetMemoryArea())[k]}));
        return bound;
    }

    Operands m_Inputs;
    const TensorInfo& m_Result;
};

Value TransposeMatrices(Value x)
{
    Integers from(x.Rank());
    std::iota(from.begin(), from.end(), 0);
    std::swap(from[from.size() - 2], from.back());
    return Transpose(x, from);
}

} // namespace

Value MultiplyMatrices(const Operand& a, const Operand& b)
{
    const unsigned rows = a.value.Rank() - 2;
    TensorShape shape = WithSize(a.value.Shape(), rows + 1, b.value.Channels());
    for (unsigned axis = 0; axis < rows; ++axis)
        shape[axis] = std::max(shape[axis], b.value.Shape()[axis]);
    const auto stack = [&](Value x) {
        const TensorShape full = WithSize(WithSize(shape, rows, x.Shape()[rows]), rows + 1, x.Channels());
        return AroundAxis(Broadcast(x, full), rows);
    };
    const Value left = stack(a.value);
    return Reshape(Emit(Op::MatMul, TypeOfSums(left), WithSize(left.Shape(), 2, b.value.Channels()),
                        {left, stack(b.value), ZeroPointOf(a), ZeroPointOf(b)}),
                   shape);
}

Value Lower(const ConvolutionDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    const Accumulation accumulation(inputs, result);
    const Value weights = inputs[1].value;
    const Slide slide = FitWindow(inputs[0].value, layer.window, weights.Shape().begin() + 1, result.GetShape());
    const std::vector<Field> window = {slide.pad, slide.stride, slide.dilation};
    const Op op = slide.image.Rank() == 4 ? Op::Conv2d : Op::Conv3d;
    if (op == Op::Conv3d || layer.groups == 1 || weights.Channels() > 1)
        return accumulation.FinishConvolution(
            accumulation.ConvolveGroups(op, slide.image, layer.groups, slide.result, window));

    const TensorShape planar = AtLeastPlanar(weights.Shape());
    const Value filters =
        Transpose(Reshape(weights, {layer.groups, planar[0] / layer.groups, planar[1], planar[2]}), {2, 3, 0, 1});
    return accumulation.FinishConvolution(
        accumulation.Convolve(Op::DepthwiseConv2d, slide.image, filters, slide.result, window));
}

Value Lower(const TransposedConvolutionDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    const Accumulation accumulation(inputs, result);
    const unsigned axes = inputs[0].value.Rank() - 2;
    if (axes > 2)
        Refuse("TOSA has no transposed convolution of three axes");
    const Value image = Reshape(inputs[0].value, AtLeastPlanar(inputs[0].value.Shape()));
    TensorShape shape = AtLeastPlanar(result.GetShape());
    Integers pad(4, 0);
    Integers stride(2, 1);
    PerSpatialAxis skipped = {};
    for (std::size_t k = 0; k < axes; ++k)
    {
        const auto axis = static_cast<unsigned>(k + 1);
        const std::int64_t taps = WithinLevel(inputs[1].value.Shape()[axis], MaxWindow, "window");
        if (layer.window.dilation[k] > 1 && taps > 1)
            Refuse("TOSA has no dilated transposed convolution");
        stride[k] = WithinLevel(layer.window.stride[k], MaxWindow, "stride");
        // Negative padding crops, by less than a window. Slices do the rest.
        const std::int64_t full = std::int64_t{image.Shape()[axis] - 1} * stride[k] + taps;
        const std::int64_t before = layer.window.padBefore[k];
        pad[2 * k] = static_cast<std::int32_t>(std::max(-before, 1 - taps));
        pad[2 * k + 1] = WithinLevel(std::max(before + layer.size[k] - full, 1 - taps), MaxWindow, "padding");
        skipped[k] = static_cast<unsigned>(before + pad[2 * k]);
        shape = WithSize(shape, axis, full + pad[2 * k] + pad[2 * k + 1]);
    }
    Value sums = accumulation.ConvolveGroups(Op::TransposeConv2d, image, layer.groups, shape, {pad, stride});
    for (unsigned axis = 0; axis < axes; ++axis)
        sums = Slice(sums, axis + 1, skipped[axis], layer.size[axis]);
    return accumulation.FinishConvolution(sums);
}

Value Lower(const MatMulDescriptor& layer, Operands inputs, const TensorInfo& result)
{
    const Accumulation accumulation(inputs, result);
    Operand a = inputs[0];
    Operand b = inputs[1];
    const unsigned depth = a.value.Channels();
    if (b.value.Rank() == 2)
        a.value = Reshape(a.value, {static_cast<unsigned>(a.info.GetNumElements() / depth), depth});
    if (b.value.Rank() == 2 && b.value.IsConstant())
    {
        // TOSA expresses a fully connected layer as a 1 x 1 convolution.
        const Value weights = layer.transposeB ? b.value : TransposeMatrices(b.value);
        const unsigned rows = a.value.Shape()[0];
        const unsigned columns = weights.Shape()[0];
        const Value sums = accumulation.Convolve(Op::Conv2d, Reshape(a.value, {rows, 1, 1, depth}),
                                                 Reshape(weights, {columns, 1, 1, depth}), {rows, 1, 1, columns},
                                                 {Integers(4, 0), Integers(2, 1), Integers(2, 1)});
        return accumulation.Finish(sums, depth);
    }
    if (layer.transposeB)
        b.value = TransposeMatrices(b.value);
    const Value sums = MultiplyMatrices(a, b);
    return accumulation.Finish(accumulation.HasBias() ? sums + inputs[2].value : sums, depth);
}

} // namespace ulna::tosa
