#include "readers/armnn/ops/Layers.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace armnn
{

const char* GetLayerTypeAsCString(LayerType type)
{
#define X(Name) #Name,
    return detail::NameOf(type, {LIST_OF_LAYER_TYPE});
#undef X
}

namespace layers
{
namespace
{

const Rule& FindRule(LayerType type)
{
    static const std::vector<Rule> table = [] {
        std::vector<Rule> rules;
        for (const std::vector<Rule>& family : {ArithmeticRules(), MovementRules(), RecurrentRules(), SpatialRules()})
            rules.insert(rules.end(), family.begin(), family.end());
        return rules;
    }();
    const auto found = std::ranges::find(table, type, &Rule::type);
    if (found == table.end())
        Throw<UnimplementedException>("there is no layer of type {}", GetLayerTypeAsCString(type));
    return *found;
}

class RelabelledConstant final : public ulna::Constant
{
public:
    RelabelledConstant(ulna::ConstantPtr original, TensorInfo info)
        : m_Original(std::move(original)), m_Info(std::move(info))
    {}

    const TensorInfo& GetInfo() const override { return m_Info; }
    ulna::ConstantId GetIdentity() const override { return m_Original->GetIdentity(); }
    std::shared_ptr<const void> Read() const override { return m_Original->Read(); }
    bool CopyPart(std::uint64_t offset, std::uint64_t size, void* to) const override
    {
        return m_Original->CopyPart(offset, size, to);
    }

private:
    ulna::ConstantPtr m_Original;
    TensorInfo m_Info;
};

bool IsHalf(DataType type) { return type == DataType::Float16 || type == DataType::BFloat16; }

/// Per-channel scales are not checked, because a channel of zeros commonly has the scale 0.
void RequireUsableScale(const TensorInfo& info)
{
    const float scale = info.GetQuantizationScale();
    if (info.IsQuantized() && !info.HasMultipleQuantizationScales())
        Require(scale > 0 && std::isfinite(scale), "{} cannot have the scale {}", info, scale);
}

/// Arm NN takes a zero point that the type cannot hold. We bound it, so that subtracting it cannot overflow.
void RequireUsableOffset(const TensorInfo& info)
{
    Require(!info.IsQuantized() || std::in_range<std::int16_t>(info.GetQuantizationOffset()),
            "{} cannot have the zero point {}", info, info.GetQuantizationOffset());
}

TensorShape Squeezed(const TensorShape& shape)
{
    TensorShape squeezed;
    for (const unsigned size : shape)
    {
        if (size != 1)
            squeezed.Append(size);
    }
    return squeezed;
}

/// Combines a result's inferred shape with its declared one. Returns nothing if they conflict.
std::optional<TensorShape> Reconcile(const TensorShape& inferred, const TensorShape& declared)
{
    // Where a reduction leaves no axis, Arm NN gives the shape [1] in place of a scalar.
    const TensorShape natural = inferred.GetNumDimensions() > 0 ? inferred : TensorShape{1};
    if (declared.GetDimensionality() == Dimensionality::NotSpecified)
        return natural;
    if (declared.AreAllDimensionsSpecified() && Squeezed(declared) == Squeezed(natural))
        return declared;
    bool agree = declared.GetNumDimensions() == natural.GetNumDimensions();
    for (unsigned axis = 0; agree && axis < natural.GetNumDimensions(); ++axis)
        agree = declared[axis] == natural[axis] || !declared.GetDimensionSpecificity(axis);
    return agree ? std::optional(natural) : std::nullopt;
}

ValueId Conform(GraphBuilder& builder, ValueId result, std::size_t slot, const std::optional<TensorInfo>& declared)
{
    const TensorInfo info = builder.Info(result);
    const std::optional<TensorShape> shape =
        Reconcile(info.GetShape(), declared ? declared->GetShape() : TensorShape(Dimensionality::NotSpecified));
    if (!declared)
        return compose::Reshape(builder, result, *shape);
    Require(shape && (declared->GetDataType() == info.GetDataType() || (declared->IsQuantized() && info.IsQuantized())),
            "output {} is declared as {}, but its inputs give {}", slot, *declared, info);
    return compose::Convert(builder, compose::Reshape(builder, result, *shape), Canonical(*declared));
}

Results LowerByRule(Call call)
{
    const Rule& rule = FindRule(call.layer.type);
    if (rule.work == Work::Moves)
        return rule.lower(call);

    GraphBuilder& builder = call.builder;
    const DataType type = builder.Type(call.Input(0));
    for (std::optional<ValueId>& input : call.inputs)
    {
        if (input && IsHalf(builder.Type(*input)))
            input = compose::Convert(builder, *input, DataType::Float32);
        else if (input)
            RequireUsableScale(builder.Info(*input));
    }
    for (const std::optional<TensorInfo>& output : call.declared)
        RequireUsableScale(output.value_or(TensorInfo()));
    Results results = rule.lower(call);
    for (std::size_t k = 0; k < std::min(results.size(), call.declared.size()); ++k)
    {
        const DataType wanted = call.declared[k] ? call.declared[k]->GetDataType() : type;
        if (IsHalf(wanted) && builder.Type(results[k]) == DataType::Float32)
            results[k] = compose::Convert(builder, results[k], wanted);
    }
    return results;
}

template <typename Descriptor>
unsigned CountProductInputs(const LayerSpec& layer)
{
    const bool hasBias = layer.Get<Descriptor>().m_BiasEnabled;
    if (layer.constants.empty())
        return hasBias ? 3 : 2;
    if (hasBias && !layer.constants[1])
        Throw<InvalidArgumentException>("{}: its descriptor enables a bias, but it has none", layer.Describe());
    return 1;
}

template <typename Descriptor>
SlotCounts CountNamedSlots(const Descriptor& descriptor)
{
    return {descriptor.m_NumInputSlots, descriptor.m_NumOutputSlots};
}

} // namespace

LayerSpec::LayerSpec(LayerType layerType, const BaseDescriptor& descriptor, std::string layerName)
    : type(layerType), name(std::move(layerName)), parameters(FindRule(type).copyDescriptor(descriptor))
{}

std::string LayerSpec::Describe() const { return Format("layer '{}' ({})", name, GetLayerTypeAsCString(type)); }

SlotCounts CountSlots(const LayerSpec& layer)
{
    using enum LayerType;
    switch (layer.type)
    {
        case Convolution2d: return {CountProductInputs<Convolution2dDescriptor>(layer), 1};
        case Convolution3d: return {CountProductInputs<Convolution3dDescriptor>(layer), 1};
        case DepthwiseConvolution2d: return {CountProductInputs<DepthwiseConvolution2dDescriptor>(layer), 1};
        case FullyConnected: return {CountProductInputs<FullyConnectedDescriptor>(layer), 1};
        case TransposeConvolution2d: return {CountProductInputs<TransposeConvolution2dDescriptor>(layer), 1};
        case Concat: return {layer.Get<OriginsDescriptor>().GetNumViews(), 1};
        case Splitter: return {1, layer.Get<ViewsDescriptor>().GetNumViews()};
        case Stack: return {layer.Get<StackDescriptor>().m_NumInputs, 1};
        case Fused: return CountNamedSlots(layer.Get<FusedDescriptor>());
        case PreCompiled: return CountNamedSlots(layer.Get<PreCompiledDescriptor>());
        case StandIn: return {layer.Get<StandInDescriptor>().m_NumInputs, layer.Get<StandInDescriptor>().m_NumOutputs};
        default: return FindRule(layer.type).slots;
    }
}

ulna::ConstantPtr WithInfo(ulna::ConstantPtr constant, const TensorInfo& info)
{
    // TensorInfo's own comparison passes over the scale of a type that is not quantized, such as a bias's.
    const TensorInfo& own = constant->GetInfo();
    if (own == info && own.GetQuantizationScales() == info.GetQuantizationScales() &&
        own.GetQuantizationOffset() == info.GetQuantizationOffset())
        return constant;
    return std::make_shared<RelabelledConstant>(std::move(constant), info);
}

TensorInfo Canonical(TensorInfo info)
{
    if (!info.IsQuantized())
        return {info.GetShape(), info.GetDataType(), 1, 0, info.IsConstant()};
    if (!info.HasMultipleQuantizationScales())
        info.SetQuantizationDim(std::nullopt);
    return info;
}

ValueId Reinterpret(GraphBuilder& builder, ValueId value, const TensorInfo& info)
{
    const TensorInfo given = builder.Info(value);
    if (given.GetShape() == info.GetShape() && given.IsTypeSpaceMatch(info))
        return value;
    Require(given.GetNumElements() == info.GetNumElements() &&
                compose::StoredType(given.GetDataType()) == compose::StoredType(info.GetDataType()),
            "{} cannot be seen as {}", given, info);
    if (given.HasMultipleQuantizationScales())
        value = compose::Stored(builder, value);
    return compose::Bitcast(builder, compose::Reshape(builder, value, info.GetShape()), Canonical(info));
}

Results Lower(GraphBuilder& builder, const LayerSpec& layer, Span<ValueId> operands, const Declared& declared)
{
    const auto lower = [&] {
        builder.BeginLayer(layer.name, GetLayerTypeAsCString(layer.type));
        Call call = {builder, layer, {operands.begin(), operands.end()}, declared};
        for (const ulna::ConstantPtr& constant : layer.constants)
        {
            call.inputs.emplace_back();
            if (constant)
                call.inputs.back() = builder.AddConstant(WithInfo(constant, Canonical(constant->GetInfo())));
        }
        for (const std::optional<ValueId>& input : call.inputs)
            RequireUsableOffset(input ? TensorInfo(builder.Info(*input)) : TensorInfo());
        for (const std::optional<TensorInfo>& output : declared)
            RequireUsableOffset(output.value_or(TensorInfo()));
        Results results = LowerByRule(std::move(call));
        Require(results.size() <= declared.size(), "it gives {} outputs, not {}", results.size(), declared.size());
        for (std::size_t k = 0; k < results.size(); ++k)
            results[k] = Conform(builder, results[k], k, declared[k]);
        return results;
    };
    return ulna::WithContext([&] { return layer.Describe(); }, lower);
}

ValueId Call::Input(std::size_t index) const
{
    Require(Optional(index).has_value(), "tensor {} of its inputs and weights is missing", index);
    return *inputs[index];
}

std::optional<ValueId> Call::Optional(std::size_t index) const
{
    return index < inputs.size() ? inputs[index] : std::nullopt;
}

TensorInfo Call::Like(std::size_t output, std::size_t input) const
{
    const TensorInfo info = builder.Info(Input(input));
    const bool isRequantized = info.IsQuantized() && declared[output] && declared[output]->IsQuantized();
    return Canonical(isRequantized ? *declared[output] : info);
}

const TensorInfo& Call::Output() const
{
    Require(declared[0].has_value(), "its output cannot be inferred: call SetTensorInfo() on the slot");
    return *declared[0];
}

const TensorShape* Call::DeclaredShape(std::size_t output) const
{
    const bool isKnown = declared[output] && declared[output]->GetShape().AreAllDimensionsSpecified();
    return isKnown ? &declared[output]->GetShape() : nullptr;
}

ValueId Call::Dequantized(ValueId value) const
{
    return builder.Info(value).IsQuantized() ? compose::Convert(builder, value, DataType::Float32) : value;
}

bool IsChannelsFirst(DataLayout layout) { return layout == DataLayout::NCHW || layout == DataLayout::NCDHW; }

TensorShape ShapeOfRank(const Call& call, ValueId value, unsigned rank)
{
    const TensorShape shape = call.builder.Shape(value);
    Require(shape.GetNumDimensions() == rank, "expects a tensor of {} dimensions, not {}", rank, shape);
    return shape;
}

/// Rotates all the axes but the first, if the channels come first.
static ValueId RotateAxes(GraphBuilder& builder, ValueId image, DataLayout layout, bool toChannelsLast)
{
    std::vector<unsigned> from(builder.Rank(image));
    Require(from.size() >= 3, "expects an image, not {}", builder.Shape(image));
    if (!IsChannelsFirst(layout))
        return image;
    std::iota(from.begin(), from.end(), 0U);
    std::rotate(from.begin() + 1, toChannelsLast ? from.begin() + 2 : from.end() - 1, from.end());
    return compose::Transpose(builder, image, from);
}

ValueId Call::ToChannelsLast(ValueId image, DataLayout layout) const
{
    return RotateAxes(builder, image, layout, true);
}

ValueId Call::FromChannelsLast(ValueId image, DataLayout layout) const
{
    return RotateAxes(builder, image, layout, false);
}

} // namespace layers
} // namespace armnn
