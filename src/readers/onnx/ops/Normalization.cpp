// The normalizations. Images are [batch, channels, spatial...].
#include "graph/compose/Arithmetic.hpp"
#include "graph/compose/Transformer.hpp"
#include "readers/onnx/ops/Terms.hpp"

namespace ulna::onnx
{
namespace
{

using enum ReduceFunction;
using enum UnaryFunction;

constexpr float DefaultEpsilon = 1e-5F;
constexpr float MicrosoftEpsilon = 1e-12F;

/// Unused layers are dropped later, so a lowering may compute all of these even if it needs only some.
struct Moments
{
    Term mean;
    Term deviations;
    Term variance;

    Term InverseDeviation(float epsilon) const { return (variance + epsilon).Apply(Rsqrt); }
};

/// About the mean, or if not `centred` about 0.
Moments Measure(const Term& x, Span<std::int64_t> axes, bool centred = true)
{
    const Term mean = x.Reduce(Mean, axes);
    const Term deviations = centred ? x - mean : x;
    return {mean, deviations, (deviations * deviations).Reduce(Mean, axes)};
}

Term ScaleAndShift(Term x, const std::optional<Term>& gain, const std::optional<Term>& bias)
{
    const SymShape shape = x.Shape();
    x = gain ? x * gain->As(x.Type()) : x;
    x = bias ? x + bias->As(x.Type()) : x;
    Require(x.Shape() == shape, "its scale and bias must broadcast to {}", shape);
    return x;
}

/// Over the axes from `firstAxis` on. The primitive has no float64.
Term Normalize(const NormalizationDescriptor& layer, const Term& x, unsigned firstAxis,
               const std::optional<Term>& gain = {}, const std::optional<Term>& bias = {})
{
    if (x.Type() == DataType::Float64)
    {
        const Moments moments = Measure(x, AxesFrom(firstAxis, x), layer.centred);
        return ScaleAndShift(moments.deviations * moments.InverseDeviation(layer.epsilon), gain, bias);
    }
    const auto id = [&](const std::optional<Term>& term) {
        return term ? std::optional(term->As(x.Type()).Id()) : std::nullopt;
    };
    return Term(x.Builder(), compose::Normalize(x.Builder(), layer, x.Id(), firstAxis, id(gain), id(bias)))
        .Reshape(x.Shape());
}

/// An input that has an element for each channel of the image, in the type and a shape to meet it.
Term GetPerChannel(const Call& call, std::size_t input, const Term& image)
{
    const Term vector = GetFloats(call, input).As(image.Type());
    SymShape column = {image.Size(1)};
    Require(vector.Shape() == column, "input {} must have an element for each of {} channels, but is {}", input,
            column[0], vector.Shape());
    while (column.GetNumDimensions() + 1 < image.Rank())
        column.Append(1);
    return vector.Reshape(column);
}

Results NormalizeByBatch(const Call& call, const Term& x, float epsilon)
{
    std::vector<std::int64_t> axes = AxesFrom(2, x);
    axes.push_back(0);
    const Moments moments = Measure(x, axes);
    const Term scale = moments.InverseDeviation(epsilon) * GetPerChannel(call, 1, x);
    const Term result = moments.deviations * scale + GetPerChannel(call, 2, x);

    const double momentum = call.Float("momentum", 0.9F);
    const auto update = [&](std::size_t input, const Term& measured) {
        const Term running = GetPerChannel(call, input, x) * momentum + measured * (1 - momentum);
        return running.Flatten().As(GetTerm(call, input).Type()).Id();
    };
    return {LikeInput(call, result.Reshape(GetTerm(call, 0).Shape())), update(3, moments.mean),
            update(4, moments.variance)};
}

Results LowerBatchNormalization(const Call& call)
{
    const Term given = GetFloats(call, 0);
    // A vector has one channel. Without `spatial`, each element of a sample is a channel of its own.
    const Term x = given.Rank() == 1 || !call.Flag("spatial", true) ? given.MergeAxesFrom(1) : given;
    const float epsilon = call.Float("epsilon", DefaultEpsilon);
    if (call.Flag("training_mode"))
        return NormalizeByBatch(call, x, epsilon);
    const compose::ChannelStatistics statistics = {call.Input(3), call.Input(4), call.Input(1), call.Input(2)};
    const ValueId result =
        compose::BatchNormalize(call.builder, x.Id(), 1, statistics, epsilon, call.builder.Info(x.Id()));
    return {LikeInput(call, Term(call.builder, result).Reshape(given.Shape()))};
}

std::string CheckBatchSupport(const NodeAttributes& attrs)
{
    const bool trains = attrs.Wants(1) || attrs.Wants(2) || attrs.Wants(3) || attrs.Wants(4);
    return trains && attrs.opset < 14 ? "in training mode before opset 14" : "";
}

Results LowerInstanceNormalization(const Call& call)
{
    const Term x = GetFloats(call, 0);
    const Term gain = GetPerChannel(call, 1, x);
    const Term bias = GetPerChannel(call, 2, x);
    const float epsilon = call.Float("epsilon", DefaultEpsilon);
    if (x.Rank() == 3)
        return {LikeInput(call, Normalize({epsilon}, x, 2, gain, bias))};
    // An image will run channels-last, where the primitive would need a transpose on each side.
    const Moments moments = Measure(x, AxesFrom(2, x));
    return {LikeInput(call, moments.deviations * (moments.InverseDeviation(epsilon) * gain) + bias)};
}

Results LowerGroupNormalization(const Call& call)
{
    const Term x = GetFloats(call, 0);
    const std::int64_t groups = call.Int("num_groups");
    Require(groups > 0 && x.Size(1) % groups == 0, "{} channels do not make {} groups", x.Size(1), groups);
    const Term rows = x.Reshape({x.Size(0), groups, compose::Extent(x.Shape(), 1, x.Rank()) / groups});
    const Term normal = Normalize({call.Float("epsilon", DefaultEpsilon)}, rows, 2);
    // Before opset 21, the scale and the bias have an element for each group.
    const Term image = call.opset < 21 ? normal : normal.Reshape(x.Shape());
    const Term result = ScaleAndShift(image, GetPerChannel(call, 1, image), GetPerChannel(call, 2, image));
    return {LikeInput(call, result.Reshape(x.Shape()))};
}

/// Inputs: an image, the gain and the bias. If it `Skips`, a skip and a bias for the image follow, and their sum with
/// the image is its second output.
template <bool Skips>
Results LowerMicrosoftGroupNorm(const Call& call)
{
    const std::int64_t channelAxis = call.Flag("channels_last", true) ? -1 : 1;
    const auto readImage = [&](std::size_t input) { return GetFloats(call, input).MoveAxis(channelAxis, -1); };
    Term x = readImage(0);
    Require(x.Rank() == 4, "expects an image of four axes, not {}", GetTerm(call, 0).Shape());
    const Dim batch = x.Size(0);
    const Dim channels = x.Size(3);
    const auto readVector = [&](std::size_t input) {
        const Term vector = GetFloats(call, input);
        Require(vector.Shape() == SymShape{channels},
                "input {} must have an element for each of {} channels, but is {}", input, channels, vector.Shape());
        return vector;
    };
    if (Skips)
    {
        const Term skip = GetTerm(call, 3).Rank() == 2 ? readImage(3).InsertAxis(1).InsertAxis(1) : readImage(3);
        x = ScaleAndShift(call.Has(4) ? x + readVector(4) : x, {}, skip);
    }
    const std::int64_t groups = call.Int("groups");
    Require(groups > 0 && channels % groups == 0, "{} channels do not make {} groups", channels, groups);
    const std::int64_t activation = call.Int("activation");
    Require(activation == 0 || activation == 1, "activation must be 0 for none or 1 for SiLU, not {}", activation);

    const SymShape grouped = {groups, channels / groups};
    const Moments moments = Measure(x.Reshape({batch, x.Size(1) * x.Size(2), grouped[0], grouped[1]}), {1, 3});
    const Term gain = moments.InverseDeviation(call.Float("epsilon", DefaultEpsilon)) * readVector(1).Reshape(grouped);
    const Term result = (moments.deviations * gain).Reshape(x.Shape()) + readVector(2);
    return {LikeInput(call, (activation == 1 ? result.Apply(Silu) : result).MoveAxis(-1, channelAxis)),
            LikeInput(call, x.MoveAxis(-1, channelAxis))};
}

Results LowerLayerNormalization(const Call& call)
{
    const Term x = GetFloats(call, 0);
    const unsigned axis = call.Axis(x.Id(), -1);
    const float epsilon = call.Float("epsilon", DefaultEpsilon);
    const ValueId result = LikeInput(call, Normalize({epsilon}, x, axis, GetFloats(call, 1), FindFloats(call, 2)));
    if (!call.Wants(1) && !call.Wants(2))
        return {result};
    const Moments moments = Measure(x, AxesFrom(axis, x));
    const DataType type = call.Type("stash_type", DataType::Float32);
    return {result, moments.mean.As(type).Id(), moments.InverseDeviation(epsilon).As(type).Id()};
}

/// Its result has the scale's type. ONNX Runtime's own form of it has a second output.
Results LowerRmsNormalization(const Call& call)
{
    const Term x = GetFloats(call, 0);
    const unsigned axis = call.Axis(x.Id(), -1);
    const float epsilon = call.Float("epsilon", DefaultEpsilon);
    const ValueId result = Normalize({epsilon, false}, x, axis, GetFloats(call, 1)).As(GetTerm(call, 1).Type()).Id();
    if (!call.Wants(1))
        return {result};
    const Term inverse = Measure(x, AxesFrom(axis, x), false).InverseDeviation(epsilon);
    return {result, inverse.As(call.Type("stash_type", DataType::Float32)).Id()};
}

/// Inputs: x, the skip, the gain, if centred a bias, and a bias for x.
template <bool Centred>
Results LowerSkipNormalization(const Call& call)
{
    // Add the bias first, so that it can be folded into the matrix product that made x.
    const Term sum = ScaleAndShift(GetFloats(call, 0), {}, FindFloats(call, Centred ? 4 : 3)) + GetFloats(call, 1);
    const NormalizationDescriptor layer = {call.Float("epsilon", MicrosoftEpsilon), Centred};
    const Term result =
        Normalize(layer, sum, sum.Axis(-1), GetFloats(call, 2), Centred ? FindFloats(call, 3) : std::nullopt);
    if (!call.Wants(1) && !call.Wants(2))
        return {LikeInput(call, result), ValueId{}, ValueId{}, LikeInput(call, sum)};
    const Moments moments = Measure(sum, {-1}, Centred);
    const Term mean = Centred ? moments.mean : sum.Number(0).BroadcastTo(moments.mean.Shape());
    return {LikeInput(call, result), mean.As(DataType::Float32).Id(),
            moments.InverseDeviation(layer.epsilon).As(DataType::Float32).Id(), LikeInput(call, sum)};
}

Results LowerLpNormalization(const Call& call)
{
    const Term x = GetFloats(call, 0);
    const std::int64_t axis = call.Int("axis", -1);
    const std::int64_t p = call.Int("p", 2);
    Require(p == 1 || p == 2, "p must be 1 or 2, not {}", p);
    const Term norm = p == 1 ? x.Apply(Abs).Reduce(Sum, {axis}) : (x * x).Reduce(Sum, {axis}).Apply(Sqrt);
    return {LikeInput(call, x / norm.Is(CompareFunction::NotEqual, 0).Select(norm, 1))};
}

Results LowerMeanVarianceNormalization(const Call& call)
{
    const Term x = GetFloats(call, 0);
    const std::vector<std::int64_t> axes =
        call.HasAttribute("axes") ? call.Ints("axes") : std::vector<std::int64_t>{0, 2, 3};
    const Moments moments = Measure(x, axes.empty() ? AxesFrom(0, x) : axes);
    return {LikeInput(call, moments.deviations / (moments.variance.Apply(Sqrt) + call.Float("epsilon", 1e-9F)))};
}

std::string CheckMeanVarianceSupport(const NodeAttributes& attrs) { return attrs.opset < 9 ? "before opset 9" : ""; }

Results LowerLrn(const Call& call)
{
    const std::int64_t size = call.Int("size");
    Require(size > 0 && size <= UINT32_MAX, "its window cannot have {} channels", size);
    const compose::LocalResponse response = {
        static_cast<unsigned>((size - 1) / 2), static_cast<unsigned>(size / 2), call.Float("bias", 1),
        call.Float("alpha", 1e-4F) / static_cast<double>(size), call.Float("beta", 0.75F)};
    return {compose::NormalizeLocally(call.builder, call.Input(0), {1}, response, call.builder.Info(call.Input(0)))};
}

constexpr OperatorEntry NormalizationEntries[] = {
    {.name = "BatchNormalization",
     .lower = LowerBatchNormalization,
     .limitations = "training before opset 14",
     .findUnsupportedReason = CheckBatchSupport},
    {"GroupNormalization", LowerGroupNormalization},
    {"InstanceNormalization", LowerInstanceNormalization},
    {"LRN", LowerLrn},
    {"LayerNormalization", LowerLayerNormalization},
    {"LpNormalization", LowerLpNormalization},
    {.name = "MeanVarianceNormalization",
     .lower = LowerMeanVarianceNormalization,
     .limitations = "before opset 9",
     .findUnsupportedReason = CheckMeanVarianceSupport},
    {"RMSNormalization", LowerRmsNormalization},
    {"SimplifiedLayerNormalization", LowerRmsNormalization},
    {"com.microsoft.GroupNorm", LowerMicrosoftGroupNorm<false>},
    {"com.microsoft.SkipGroupNorm", LowerMicrosoftGroupNorm<true>},
    {"com.microsoft.SkipLayerNormalization", LowerSkipNormalization<true>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", LowerSkipNormalization<false>},
};

} // namespace

Span<OperatorEntry> NormalizationOperators() { return {NormalizationEntries, std::size(NormalizationEntries)}; }

} // namespace ulna::onnx
