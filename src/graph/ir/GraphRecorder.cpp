#include "graph/ir/GraphRecorder.hpp"

#include "base/Format.hpp"
#include "graph/ir/Fingerprint.hpp"
#include "graph/ir/FoldingCost.hpp"

#include <algorithm>

namespace ulna
{
namespace
{

/// Per-channel scales match the shape that the model declares, but the actual shape may differ from that.
void RequireScalesFit(const TensorInfo& info)
{
    if (!info.HasMultipleQuantizationScales())
        return;
    const unsigned axis = info.GetQuantizationDim().value_or(0);
    const std::size_t count = info.GetQuantizationScales().size();
    if (axis >= info.GetNumDimensions() || info.GetShape()[axis] != count)
        Throw<LayerValidationException>("{} cannot have {} scales along axis {}", info, count, axis);
}

} // namespace

ConstantPtr internal::GenerateConstant(const TensorInfo& info, std::string_view formula,
                                       std::function<void(void*)> fill)
{
    const ConstantId identity = Fingerprint().AddBytes(formula.data(), formula.size()).Add(info).Get();
    return MakeGeneratedConstant(info, identity, std::move(fill));
}

void GraphRecorder::BeginLayer(std::string name, std::string type)
{
    SetOrigin(std::make_shared<Origin>(Origin{std::move(name), std::move(type)}));
}

ValueId GraphRecorder::AddInput(const TensorInfo& info, std::string name)
{
    info.GetNumBytes(); // Refuses a tensor that is too large to count.
    Value value = {info, std::move(name)};
    value.info.SetConstant(false);
    return m_Graph.inputs.emplace_back(m_Graph.AddValue(std::move(value)));
}

ValueId GraphRecorder::AddConstant(ConstantPtr constant, std::string name)
{
    TensorInfo info = constant->GetInfo();
    return m_Graph.AddValue({std::move(info), std::move(name), std::move(constant)});
}

ValueId GraphRecorder::AddConstant(const TensorInfo& info, const void* bytes)
{
    return AddConstant(MakeConstant(info, bytes));
}

std::vector<ValueId> GraphRecorder::AddLayer(const Operation& operation, Span<ValueId> inputs, Span<TensorInfo> like)
{
    std::vector<TensorInfo> infos;
    std::vector<ConstantPtr> constants;
    infos.reserve(inputs.size());
    for (const ValueId input : inputs)
    {
        infos.push_back(m_Graph.values[input].info);
        if (const ConstantPtr& constant = m_Graph.values[input].constant)
            constants.push_back(constant);
    }
    infos = operation.InferOutputs(infos);
    for (std::size_t k = 0; k < std::min(infos.size(), like.size()); ++k)
    {
        if (infos[k].IsQuantized() && like[k].IsQuantized())
        {
            const TensorShape shape = infos[k].GetShape();
            infos[k] = like[k];
            infos[k].SetShape(shape);
            infos[k].SetConstant(false);
            RequireScalesFit(infos[k]);
        }
    }

    std::vector<ValueId> outputs;
    if (std::ranges::all_of(infos, [](const TensorInfo& info) { return info.GetNumElements() == 0; }))
    {
        // An empty result does not depend on the inputs. Making it a constant means that backends never see an empty
        // layer.
        for (const TensorInfo& info : infos)
            outputs.push_back(AddConstant(info, nullptr));
    }
    else if (constants.size() == inputs.size())
    {
        // A small result is evaluated immediately, together with everything that it depends on, so check the limits
        // first.
        if (infos[0].GetNumBytes() <= EagerBytes)
            EstimateFolding(constants).Check();
        for (ConstantPtr& result : MakeLazyConstants({operation, std::move(constants), std::move(infos), m_Folder}))
            outputs.push_back(AddConstant(std::move(result)));
    }
    else
    {
        for (TensorInfo& info : infos)
            outputs.push_back(m_Graph.AddValue({std::move(info), {}}));
        m_Graph.nodes.push_back({operation, {inputs.begin(), inputs.end()}, outputs, {m_Origin}});
    }
    return outputs;
}

void GraphRecorder::Name(ValueId value, const std::string& name)
{
    if (m_Graph.values[value].name.empty())
        m_Graph.values[value].name = name;
}

void GraphRecorder::SetGuardValues(std::vector<ConstantPtr> guardValues)
{
    m_GuardValues = std::move(guardValues);
    m_NextGuardValue = 0;
}

ConstantPtr GraphRecorder::ReadConstant(ValueId value) const
{
    const Value& wanted = m_Graph.values[value];
    if (wanted.constant)
    {
        EstimateFolding({wanted.constant}).Check();
        return wanted.constant;
    }
    if (m_NextGuardValue < m_GuardValues.size())
        return m_GuardValues[m_NextGuardValue++];
    throw UnknownValueException(Format("a shape depends on '{}', whose values are known only at run time", wanted.name),
                                value);
}

std::vector<std::int64_t> GraphRecorder::ReadIntegers(ValueId value) const
{
    const Value& known = m_Graph.values[value];
    const DataType type = known.info.GetDataType();
    if (type != DataType::Signed32 && type != DataType::Signed64)
        Throw<LayerValidationException>("'{}' must be int32 or int64, not {}", known.name, type);
    if (known.info.GetNumElements() == 0)
        return {};
    const std::shared_ptr<const void> bytes = ReadConstant(value)->Read();
    const auto widen = [&](const auto* first) {
        return std::vector<std::int64_t>(first, first + known.info.GetNumElements());
    };
    return type == DataType::Signed32 ? widen(static_cast<const std::int32_t*>(bytes.get()))
                                      : widen(static_cast<const std::int64_t*>(bytes.get()));
}

Graph GraphRecorder::Finish(Span<ValueId> outputs) &&
{
    std::vector<bool> free(m_Graph.values.size());
    for (const Node& node : m_Graph.nodes)
    {
        for (std::size_t k = 0; k < node.outputs.size(); ++k)
        {
            free[node.outputs[k]] = true;
            Name(node.outputs[k], Format("{}:{}", node.Name(), GetLayerKindName(node.Kind())));
        }
    }
    for (ValueId output : outputs)
    {
        // An input, a constant or a repeated output already has its own memory, so it is copied to the caller's buffer.
        if (!free[output])
        {
            Value copy = {Info(output), m_Graph.values[output].name};
            copy.info.SetConstant(false);
            const auto origin = std::make_shared<Origin>(Origin{copy.name, "output"});
            const ValueId made = m_Graph.AddValue(std::move(copy));
            m_Graph.nodes.push_back({ReshapeDescriptor{Shape(output)}, {output}, {made}, {origin}});
            output = made;
        }
        else
            free[output] = false;
        m_Graph.outputs.push_back(output);
    }
    return std::move(m_Graph);
}

} // namespace ulna
