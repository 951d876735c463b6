#include "compat/armnn/raise/Raiser.hpp"

#include "compat/armnn/parsers/Parsing.hpp"

namespace armnn::raise
{
namespace
{

using namespace layers;

/// Arm NN has no scalars but [1], and no plain integers of 8 or 16 bits.
TensorInfo Spell(const TensorInfo& info)
{
    TensorInfo spelled = internal::GetBoundaryInfo(info, internal::FileFormat::TfLite);
    if (spelled.GetNumDimensions() == 0)
        spelled.SetShape({1});
    spelled.SetConstant(false);
    return spelled;
}

/// Applies a helper of graph/compose to a constant, lazily.
template <typename Rearrange>
Operand Fold(const Operand& operand, const Rearrange& rearrange)
{
    const std::unique_ptr<GraphBuilder> builder = ulna::internal::CreateGraphBuilder();
    const ValueId result = rearrange(*builder, builder->AddConstant(WithInfo(operand.constant, operand.info)));
    return {builder->Info(result), builder->GetConstant(result)};
}

} // namespace

bool IsFloatOrQuantized(const ulna::Port& port)
{
    return port.info.IsQuantized() || ulna::IsFloatType(port.info.GetDataType());
}

void Raiser::Need(bool condition, std::string_view what)
{
    if (!condition)
        Throw<UnimplementedException>("Arm NN has no layer for {}", what);
}

Operand Raiser::Find(const ulna::Port& port) const
{
    return port.constant ? Operand{Spell(port.info), port.constant} : m_Values.at(port.value);
}

TensorInfo Raiser::Output() const { return Spell(m_Primitive->GetOutputs()[0].info); }

void Raiser::AddInput(const ulna::Port& port, const std::string& name, LayerBindingId binding)
{
    const TensorInfo info = Spell(port.info);
    m_Values[port.value] = {info, {}, m_Graph.Add({{LayerType::Input, NullDescriptor(), name}, {}, {info}, binding})};
}

void Raiser::AddOutput(const ulna::Port& port, const std::string& name, LayerBindingId binding)
{
    m_Graph.Add({{LayerType::Output, NullDescriptor(), name}, {{m_Values.at(port.value).slot}}, {}, binding});
}

Connection Raiser::Connect(const Operand& operand)
{
    if (!operand.constant)
        return {operand.slot};
    TensorInfo info = operand.info;
    info.SetConstant();
    // An entry may be of a layer that a refusal has taken back, or show the constant with another info.
    SlotRef& slot = m_Constants[operand.constant.get()];
    const GraphLayer* known = slot.layer < m_Graph.layers.size() ? &m_Graph.layers[slot.layer] : nullptr;
    if (!known || known->spec.type != LayerType::Constant || *known->outputs[0] != info ||
        known->outputs[0]->GetQuantizationScales() != info.GetQuantizationScales() ||
        known->spec.constants[0]->GetIdentity() != operand.constant->GetIdentity())
        slot = m_Graph.AddConstant(WithInfo(operand.constant, info), m_Primitive->GetName() + ":constant");
    return {slot};
}

Operand Raiser::Add(const std::vector<LayerSpec>& choices, const std::vector<Operand>& inputs, const TensorInfo& output)
{
    std::vector<Connection> connections;
    for (const Operand& input : inputs)
        connections.push_back(Connect(input));
    std::vector<std::string> reasons;
    for (const LayerSpec& choice : choices)
    {
        GraphLayer layer = {choice, connections, {output}};
        const std::string reason = m_Veto ? m_Veto(layer, m_Graph.GetInputInfos(layer)) : "";
        if (reason.empty())
            return {output, {}, m_Graph.Add(std::move(layer))};
        reasons.push_back(Format("as {}, {}", GetLayerTypeAsCString(choice.type), reason));
    }
    throw UnimplementedException(ulna::Join(reasons, ", and "));
}

Operand Raiser::Reshape(const Operand& operand, const TensorShape& shape)
{
    if (operand.Shape() == shape)
        return operand;
    if (operand.constant)
        return Fold(operand,
                    [&](GraphBuilder& builder, ValueId value) { return compose::Reshape(builder, value, shape); });
    return Add({Spec(LayerType::Reshape, ReshapeDescriptor(shape))}, {operand},
               ulna::rules::WithShape(operand.info, shape));
}

Operand Raiser::Transpose(const Operand& operand, const std::vector<unsigned>& from)
{
    if (operand.constant)
        return Fold(operand,
                    [&](GraphBuilder& builder, ValueId value) { return compose::Transpose(builder, value, from); });
    Need(!operand.info.HasMultipleQuantizationScales(), "moving a tensor that is quantized per axis");
    const auto rank = static_cast<unsigned>(from.size());
    TensorInfo output = operand.info;
    std::vector<unsigned> to(rank);
    for (unsigned axis = 0; axis < rank; ++axis)
    {
        output.GetShape()[axis] = operand.Shape()[from[axis]];
        to[from[axis]] = axis;
    }
    return Add({Spec(LayerType::Transpose, TransposeDescriptor({from.data(), rank})),
                Spec(LayerType::Permute, PermuteDescriptor({to.data(), rank}))},
               {operand}, output);
}

Operand Raiser::Binary(BinaryOperation operation, const Operand& a, const Operand& b, const TensorInfo& output)
{
    using enum LayerType;
    // Before release 23.05 the first six operations were types of their own, and backends may know only those.
    constexpr std::array older = {Addition, Division, Maximum, Minimum, Multiplication, Subtraction};
    std::vector<LayerSpec> choices = {Spec(ElementwiseBinary, ElementwiseBinaryDescriptor(operation))};
    if (const auto index = static_cast<std::size_t>(operation); index < older.size())
        choices.push_back(Spec(older[index]));
    return Add(choices, {a, b}, output);
}

void Raiser::Raise(const ulna::Layer& primitive)
{
    m_Primitive = &primitive;
    for (const std::vector<ulna::Port>* side : {&primitive.GetInputs(), &primitive.GetOutputs()})
    {
        for (const ulna::Port& port : *side)
        {
            Need(Spell(port.info).GetDataType() <= DataType::Signed64, Format("{} tensors", port.info.GetDataType()));
            Need(port.info.GetNumElements() > 0, "empty tensors");
        }
    }
    const std::size_t before = m_Graph.layers.size();
    try
    {
        for (const auto rule : {RaiseArithmetic, RaiseMovement, RaiseSpatial})
        {
            if (const std::optional<Operand> result = rule(*this))
            {
                // Each output needs a slot of its own, even if nothing was left to compute.
                const bool isComputed = result->slot.IsConnected() && result->slot.layer >= before;
                const TensorShape shape = Output().GetShape();
                m_Values[primitive.GetOutputs()[0].value] =
                    isComputed ? Reshape(*result, shape)
                               : Add({Spec(LayerType::Reshape, ReshapeDescriptor(shape))}, {*result}, Output());
                return;
            }
        }
        Need(false, ulna::GetLayerKindName(primitive.GetKind()));
    }
    catch (const UnimplementedException&)
    {
        m_Graph.layers.erase(m_Graph.layers.begin() + static_cast<std::ptrdiff_t>(before), m_Graph.layers.end());
        throw;
    }
}

void Raiser::AddStandIn(const ulna::Layer& primitive)
{
    m_Primitive = &primitive;
    const std::vector<ulna::Port>& outputs = primitive.GetOutputs();
    GraphLayer layer = {Spec(LayerType::StandIn, StandInDescriptor(static_cast<unsigned>(primitive.GetInputs().size()),
                                                                   static_cast<unsigned>(outputs.size())))};
    for (const ulna::Port& input : primitive.GetInputs())
        layer.inputs.push_back(Connect(Find(input)));
    for (unsigned slot = 0; slot < outputs.size(); ++slot)
    {
        layer.outputs.emplace_back(Spell(outputs[slot].info));
        m_Values[outputs[slot].value] = {*layer.outputs.back(), {}, {m_Graph.layers.size(), slot}};
    }
    m_Graph.Add(std::move(layer));
}

} // namespace armnn::raise
