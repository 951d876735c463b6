// Convolutions, plain and transposed.
#include "graph/compose/Rearrange.hpp"
#include "graph/compose/Spatial.hpp"
#include "graph/compose/Term.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/onnx/ops/Windows.hpp"

#include <algorithm>

namespace ulna::onnx
{
namespace
{

using rules::Require;

/// Adds the node's bias, and gives the result in ONNX's layout and the image's own type.
Results Convolve(const Call& call, const SymOperation& convolution, ValueId image, ValueId weights)
{
    GraphBuilder& builder = call.builder;
    const std::optional<ValueId> bias =
        call.Has(2) ? std::optional(AsWorkingFloats(call, call.Input(2))) : std::nullopt;
    const ValueId result =
        compose::MatMulOrConvolution(builder, convolution, image, weights, bias, builder.Info(image));
    return LeaveImage(call, result);
}

Results Conv(const Call& call)
{
    const ValueId image = EnterImage(call, 0);
    const ValueId weights = EnterImage(call, 1);
    return Convolve(call, ReadConvolution(call, call.builder.Shape(image), call.builder.Shape(weights)), image,
                    weights);
}

std::optional<UnaryDescriptor> FindFusedActivation(const NodeAttributes& attrs)
{
    using enum UnaryFunction;
    const std::string_view name = attrs.Text("activation", "");
    const std::vector<float> parameters = attrs.Floats("activation_params");
    if (name == "Relu")
        return {{Clamp, 0, std::numeric_limits<float>::infinity()}};
    if (name == "Tanh" || name == "Sigmoid")
        return {{name == "Tanh" ? Tanh : Sigmoid}};
    if (name == "LeakyRelu" && parameters.size() == 1)
        return {{LeakyRelu, parameters[0]}};
    if ((name == "Clip" || name == "HardSigmoid") && parameters.size() == 2)
        return {{name == "Clip" ? Clamp : HardSigmoid, parameters[0], parameters[1]}};
    if (name == "HardSwish")
        return {{HardSwish}};
    return std::nullopt;
}

/// ONNX Runtime writes it into the models that it has optimised: Conv, then an addend and an activation.
Results FusedConv(const Call& call)
{
    ValueId result = Conv(call)[0];
    if (call.Has(3))
        result = compose::Binary(call.builder, BinaryFunction::Add, result, call.Input(3));
    if (const std::optional<UnaryDescriptor> activation = FindFusedActivation(call))
        return {call.builder.Add(*activation, {result})};
    if (const std::string_view name = call.Text("activation", ""); !name.empty())
        Throw<UnimplementedException>("the activation {} is not supported with {} parameters", name,
                                      call.Floats("activation_params").size());
    return {result};
}

/// A depthwise convolution over a stream, which carries its last samples from one call to the next.
Results CausalConvWithState(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const ValueId samples = EnterImage(call, 0);
    const ValueId weights = EnterImage(call, 1);
    const SymShape shape = builder.Shape(samples);
    Require(shape.GetNumDimensions() == 3 && builder.Rank(weights) == 3, "expects samples and weights of 3 axes");
    const SymWindow window = {.dilation = ReadSizes(call, "dilation", 1, 1)};
    const SymShape kept = compose::MakeShape({shape[0], Extent(window, 0, builder.Shape(weights)[1]) - 1, shape[2]});
    const ValueId past = call.Has(3)
                             ? EnterImage(call, 3)
                             : compose::BroadcastTo(builder, compose::Zero(builder, builder.Info(samples)), kept);
    Require(builder.Shape(past) == kept, "expects a state of {} samples for each channel", kept[1]);
    const ValueId stream = builder.Add(ConcatDescriptor{1}, {past, samples});
    const SymConvolution depthwise = {window, static_cast<unsigned>(shape[2].Pin())};
    ValueId result = shape[1] == 0 ? call.Input(0) : Convolve(call, depthwise, stream, weights)[0];
    if (call.Choice("activation", {"none", "silu", "swish"}) != 0)
        result = builder.Add(UnaryDescriptor{UnaryFunction::Silu}, {result});
    return {result, LeaveImage(call, compose::Narrow(builder, stream, 1, shape[1], kept[1]))[0]};
}

/// With `channels_last`, its samples and its states are [batch, length, channels...].
Results MicrosoftCausalConvWithState(const Call& call)
{
    if (!call.Flag("channels_last"))
        return CausalConvWithState(call);
    const compose::Term samples(call.builder, call.Input(0));
    Call channelsFirst = call;
    for (const std::size_t input : {0U, 3U})
    {
        if (call.Has(input))
            channelsFirst.inputs[input] =
                compose::Term(call.builder, call.Input(input)).MergeAxesFrom(2).MoveAxis(2, 1).Id();
    }
    Results results = CausalConvWithState(channelsFirst);
    for (ValueId& result : results)
    {
        const compose::Term moved = compose::Term(call.builder, result).MoveAxis(1, 2);
        SymShape shape = samples.Shape();
        shape[1] = moved.Size(1);
        result = moved.Reshape(shape).Id();
    }
    return results;
}

/// ONNX Runtime has these forms only for GPUs.
std::string CheckCausalConvSupport(const NodeAttributes& attrs)
{
    for (const char* name :
         {"input_channel_offset", "input_channels", "state_length", "state_update_capacity", "state_window"})
    {
        if (attrs.Flag(name))
            return Format("with {}", name);
    }
    if (attrs.Int("state_channels_last", -1) != -1)
        return "with state_channels_last";
    return attrs.Int("ndim", 1) != 1 ? "with more than one spatial axis" : "";
}

/// Its image and its weights have their channels last.
Results NhwcConv(const Call& call)
{
    Call channelsFirst = call;
    for (const std::size_t input : {0U, 1U})
    {
        const ValueId moved = ChannelsFirst(call.builder, call.Input(input));
        channelsFirst.inputs[input] = moved;
    }
    return {ChannelsLast(call.builder, Conv(channelsFirst)[0])};
}

/// If the node specifies the output size, the padding is whatever crops the full result to that size.
SymTransposedConvolution ReadTransposed(const NodeAttributes& attrs, const SymShape& image, const SymShape& weights)
{
    const unsigned axes = CountSpatialAxes(image);
    const SymConvolution plain = ReadConvolution(attrs, image, weights);
    SymTransposedConvolution layer = {plain.window, plain.groups};
    SymWindow& window = layer.window;
    const AutoPad mode = ReadAutoPad(attrs);
    const PerSpatialAxis extra = ReadSizes(attrs, "output_padding", axes, 0);
    // Some exporters give the batch and the channels too.
    const SymShape asked = compose::MakeShape(attrs.Ints("output_shape"));
    const unsigned given = asked.GetNumDimensions();
    Require(given == 0 || given == axes || given == axes + 2, "'output_shape' {} does not suit {} spatial axes", asked,
            axes);
    for (unsigned axis = 0; axis < axes; ++axis)
    {
        const Dim spread = compose::MakeShape({image[axis + 1] * window.stride[axis]})[0];
        const Dim full = spread - window.stride[axis] + Extent(window, axis, weights[axis + 1]) + extra[axis];
        Dim size = full - window.padBefore[axis] - window.padAfter[axis];
        if (given > 0 || mode == AutoPad::SameUpper || mode == AutoPad::SameLower)
        {
            size = given > 0 ? asked[given - axes + axis] : MinOf(spread, full);
            const Dim cut = MaxOf(full - size, 0);
            window.padBefore[axis] = compose::MakeShape({mode == AutoPad::SameUpper ? cut / 2 : cut - cut / 2})[0];
        }
        Require(size >= 0, "its padding leaves nothing of the {} elements along spatial axis {}", full, axis);
        layer.size[axis] = compose::MakeShape({size})[0];
    }
    window.padAfter = {};
    return layer;
}

/// From [inChannels, outChannels / groups, spatial...] to the weights of a convolution.
ValueId SwapChannels(GraphBuilder& builder, ValueId weights, unsigned groups)
{
    const SymShape shape = builder.Shape(weights);
    Require(shape[0] % groups == 0, "{} input channels do not divide into {} groups", shape[0], groups);
    std::vector<unsigned> from;
    for (unsigned axis = 1; axis < shape.GetNumDimensions(); ++axis)
        from.push_back(axis);
    from.push_back(0);
    if (groups == 1)
        return compose::Transpose(builder, weights, from);
    SymShape result = compose::MakeShape({groups * shape[1]});
    for (unsigned axis = 2; axis < shape.GetNumDimensions(); ++axis)
        result.Append(shape[axis]);
    result.Append(shape[0] / groups);
    const SymShape split = compose::ResolveShape({groups, shape[0] / groups, -1}, shape.GetNumElements());
    return compose::Reshape(builder, compose::Transpose(builder, compose::Reshape(builder, weights, split), {0, 2, 1}),
                            result);
}

/// With no strides, it is a plain convolution by the mirrored kernel, unless that would need a negative padding.
std::optional<SymConvolution> AsPlain(const SymTransposedConvolution& layer, const SymShape& image,
                                      const SymShape& weights)
{
    SymConvolution plain = {layer.window, layer.groups};
    for (unsigned axis = 0; axis < CountSpatialAxes(image); ++axis)
    {
        const Dim cut = layer.window.padBefore[axis];
        const Dim before = Extent(layer.window, axis, weights[axis + 1]) - 1 - cut;
        const Dim after = layer.size[axis] + cut - image[axis + 1];
        if (layer.window.stride[axis] != 1 || before < 0 || after < 0 || image[axis + 1] == 0 || layer.size[axis] == 0)
            return std::nullopt;
        plain.window.padBefore[axis] = before;
        plain.window.padAfter[axis] = compose::MakeShape({after})[0];
    }
    return plain;
}

Results ConvTranspose(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const ValueId image = EnterImage(call, 0);
    const ValueId stored = AsWorkingFloats(call, call.Input(1));
    const SymShape kernel = builder.Shape(ChannelsLast(builder, stored));
    const SymTransposedConvolution layer = ReadTransposed(call, builder.Shape(image), kernel);
    const ValueId weights = SwapChannels(builder, stored, layer.groups);

    // Backends have depthwise kernels for the plain form.
    const std::optional<SymConvolution> plain = AsPlain(layer, builder.Shape(image), kernel);
    if (!plain || layer.groups == 1)
        return Convolve(call, layer, image, weights);
    PerAxis<bool> spatial = {};
    std::fill_n(spatial.begin() + 1, CountSpatialAxes(kernel), true);
    return Convolve(call, *plain, image, compose::Reverse(builder, weights, spatial));
}

} // namespace

Span<OperatorEntry> ConvolutionOperators()
{
    static const std::vector<OperatorEntry> entries = {
        {.name = "Conv", .lower = Conv, .limitations = "more than 3 spatial axes"},
        {.name = "ConvTranspose", .lower = ConvTranspose, .limitations = "more than 3 spatial axes"},
        {"CausalConvWithState", CausalConvWithState},
        {.name = "com.microsoft.CausalConvWithState",
         .lower = MicrosoftCausalConvWithState,
         .limitations = "more than one spatial axis, a window of states, the attributes that only CUDA has",
         .findUnsupportedReason = CheckCausalConvSupport},
        {.name = "com.microsoft.FusedConv", .lower = FusedConv, .limitations = "more than 3 spatial axes"},
        {.name = "com.microsoft.NhwcConv", .lower = NhwcConv, .limitations = "more than 3 spatial axes"},
    };
    return entries;
}

} // namespace ulna::onnx
