#include "compiler/MixedPrecision.hpp"

#include "graph/layers/Float16.hpp"

#include <algorithm>

namespace ulna
{
namespace
{

bool GainsByFloat16(const Node& node)
{
    using enum LayerKind;
    return node.Kind() == Convolution || node.Kind() == TransposedConvolution || node.Kind() == MatMul;
}

/// A GEMM applies these as it stores its results, so they follow wherever they lead.
bool IsEpilogue(const Node& node)
{
    const auto* unary = node.operation.As<UnaryDescriptor>();
    return unary && (unary->function == UnaryFunction::Clamp || unary->function == UnaryFunction::HardSwish);
}

bool MayFollow(const Node& node)
{
    if (const auto* unary = node.operation.As<UnaryDescriptor>())
    {
        using enum UnaryFunction;
        constexpr std::array bounded = {Clamp, LeakyRelu, HardSwish, Sigmoid,  Tanh, Abs,        Neg,
                                        Gelu,  GeluTanh,  Elu,       Softplus, Silu, HardSigmoid};
        return std::ranges::count(bounded, unary->function) > 0;
    }
    if (const auto* binary = node.operation.As<BinaryDescriptor>())
    {
        using enum BinaryFunction;
        const bool squares = binary->function == Mul && node.inputs[0] == node.inputs[1];
        return !squares && std::ranges::count(std::array{Add, Sub, Mul, Max, Min, Prelu}, binary->function) > 0;
    }
    return node.Kind() == LayerKind::Pooling || MovesFloat16(node.operation);
}

} // namespace

MixedPrecision::MixedPrecision(const Graph& graph)
    : m_Graph(graph), m_LeadsToGemm(graph.values.size()), m_IsRounded(graph.values.size())
{
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node)
    {
        if (!GainsByFloat16(*node) && !(MayFollow(*node) && m_LeadsToGemm[node->outputs[0]]))
            continue;
        for (const ValueId input : node->inputs)
            m_LeadsToGemm[input] = true;
    }
}

bool MixedPrecision::Suits(const Node& node) const
{
    if (node.operation.IsStrict() || node.outputs.size() != 1 ||
        m_Graph.values[node.outputs[0]].info.GetDataType() != DataType::Float32)
        return false;
    if (GainsByFloat16(node))
        return true;
    const auto isReady = [&](ValueId id) {
        const Value& value = m_Graph.values[id];
        return value.constant || value.info.GetDataType() != DataType::Float32 || m_IsRounded[id];
    };
    return MayFollow(node) && (m_LeadsToGemm[node.outputs[0]] || IsEpilogue(node)) &&
           std::ranges::all_of(node.inputs, isReady);
}

void MixedPrecision::Take(const Node& node) { m_IsRounded[node.outputs[0]] = true; }

} // namespace ulna
