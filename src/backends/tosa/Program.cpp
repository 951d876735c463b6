#include "Program.hpp"

#include "Lowerings.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ulna::tosa
{
namespace
{

/// Several of TOSA's operators take no scalars.
TensorShape HeldShape(const TensorInfo& info)
{
    return info.GetNumDimensions() == 0 ? TensorShape{1} : info.GetShape();
}

/// For biases and indices, whose numbers seldom need their 64 bits.
Value AddNarrowedConstant(Graph& graph, const Port& port)
{
    const std::shared_ptr<const void> memory = port.constant->Read();
    const Span<std::int64_t> numbers(static_cast<const std::int64_t*>(memory.get()), port.info.GetNumElements());
    if (!std::ranges::all_of(numbers, [](std::int64_t number) { return std::in_range<std::int32_t>(number); }))
        Refuse("its int64 constant does not fit TOSA's int32");
    return Reshape(graph.AddConstant(DataType::Signed32, std::vector<double>(numbers.begin(), numbers.end())),
                   HeldShape(port.info));
}

Value AddConstant(Graph& graph, const Port& port)
{
    if (port.info.GetDataType() == DataType::Signed64)
        return AddNarrowedConstant(graph, port);
    const TensorInfo info(HeldShape(port.info), HeldType(port.info));
    const auto read = [info, port] {
        OwnedTensor held(info);
        auto* bytes = static_cast<std::uint8_t*>(held.GetMemoryArea());
        std::memcpy(bytes, port.constant->Read().get(), info.GetNumBytes());
        if (IsUnsigned(port.info))
            std::for_each_n(bytes, info.GetNumBytes(), [](std::uint8_t& byte) { byte -= 128; });
        return held;
    };
    return graph.Add({.op = Op::Const, .info = info, .read = read});
}

using Lowering = Value (*)(const Layer& layer, Operands inputs, const TensorInfo& result);

template <typename Descriptor>
Value LowerAs(const Layer& layer, Operands inputs, const TensorInfo& result)
{
    return Lower(*layer.As<Descriptor>(), inputs, result);
}

Lowering FindLowering(LayerKind kind)
{
    switch (kind)
    {
#define ULNA_CASE(Name)                                                                                                \
    case LayerKind::Name: return LowerAs<Name##Descriptor>;
        ULNA_TOSA_PRIMITIVES(ULNA_CASE)
#undef ULNA_CASE
        default: Refuse(std::string("it has no TOSA form of ") + GetLayerKindName(kind));
    }
}

} // namespace

Program::Program(Span<Layer> layers, Span<ValueId> outputs)
{
    for (const Layer& layer : layers)
    {
        const Lowering lower = FindLowering(layer.GetKind());
        const Port& output = layer.GetOutputs()[0];
        // A lowering may count on a result that TOSA can hold.
        const TensorInfo held(HeldShape(output.info), HeldType(output.info));
        RequireWithinLevel(held);
        std::vector<Operand> inputs;
        for (const Port& port : layer.GetInputs())
            inputs.push_back({FindInput(port), port.info});
        const Value result = Reshape(lower(layer, inputs, output.info), held.GetShape());
        m_Values.emplace(output.value, result);
        if (std::ranges::find(outputs, output.value) != outputs.end())
            AddOutput(output, result);
    }
}

Value Program::FindInput(const Port& port)
{
    if (const auto known = m_Values.find(port.value); known != m_Values.end())
        return known->second;
    if (port.constant)
        return m_Values[port.value] = AddConstant(m_Graph, port);
    const Value input = m_Graph.Add({.info = {HeldShape(port.info), HeldType(port.info)}});
    m_Inputs.push_back({port.value, input.id});
    return m_Values[port.value] = IsUnsigned(port.info) ? FromUnsigned(input) : input;
}

void Program::AddOutput(const Port& port, Value value)
{
    // A layer that changes nothing has added no node, and each output needs one of its own.
    const Op op = value.GetNode().op;
    const bool isTaken =
        op == Op::Input || op == Op::Const || std::ranges::count(m_Outputs, value.id, &IoBinding::node) > 0;
    if (IsUnsigned(port.info))
        value = ToUnsigned(value);
    else if (isTaken)
        value = Apply(Op::Identity, {value});
    m_Outputs.push_back({port.value, value.id});
}

} // namespace ulna::tosa
