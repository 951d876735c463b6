// Rules that turn dequantize -> float layer -> quantize (the QDQ pattern) into an integer layer. The integer layer
// rounds once where the float one rounded at each operation, so a result near a tie may differ by one quantized unit.
#include "compiler/rewrites/Dequantize.hpp"
#include "compiler/rewrites/layout/Movable.hpp"
#include "graph/compose/Compose.hpp"

#include <cmath>

namespace ulna::rewrites
{
namespace
{

/// How many layers may stand between the arithmetic and its quantization. It bounds the recursion.
constexpr unsigned MaxDepth = 12;

/// Rebuilds a float32 computation in one quantized type, from the integer tensors that its inputs were dequantized
/// from. Each method returns nothing if some layer would have to stay in float.
class Quantizer
{
public:
    Quantizer(Rewriter& graph, SymInfo type) : m_Graph(graph), m_Type(std::move(type)) {}

    Patch Quantize(ValueId value, unsigned depth = 0)
    {
        if (const std::optional<ValueId> integers = FindPerTensor(value))
            return compose::Convert(m_Graph, *integers, m_Type);
        const SymNode* node = SoleProducer(value);
        if (!node || depth == MaxDepth)
            return {};
        if (const Slots slots = FindPickedSlots(m_Graph, *node); !slots.empty())
            return QuantizeBeforePicking(*node, slots, depth);
        if (IsMatMulOrConvolution(node))
            return QuantizeGemm(*node, std::nullopt);
        switch (node->Kind())
        {
            case LayerKind::Unary: return QuantizeUnary(*node, depth);
            case LayerKind::Binary: return QuantizeBinary(*node);
            case LayerKind::Resize: return QuantizeResize(*node);
            case LayerKind::Pooling:
            case LayerKind::Reduce:
            case LayerKind::Softmax: return ApplyToIntegers(*node);
            default: return {};
        }
    }

private:
    /// A layer that something else reads would have to run in both forms.
    const SymNode* SoleProducer(ValueId value) const
    {
        return m_Graph.CountReads(value) == 1 ? m_Graph.Producer(value) : nullptr;
    }

    std::optional<ValueId> FindPerTensor(ValueId value)
    {
        const std::optional<ValueId> integers = FindIntegers(m_Graph, value);
        return integers && !m_Graph.Info(*integers).HasPerAxisQuantization() ? integers : std::nullopt;
    }

    Patch ApplyToIntegers(const SymNode& node)
    {
        const std::optional<ValueId> integers = FindPerTensor(node.inputs[0]);
        return integers ? m_Graph.Add(node.operation, {*integers}, {m_Type}) : Patch();
    }

    Patch QuantizeBeforePicking(const SymNode& node, Span<std::size_t> slots, unsigned depth)
    {
        std::vector<ValueId> inputs = node.inputs;
        bool gains = false;
        for (const std::size_t slot : slots)
        {
            const Patch part = Quantize(inputs[slot], depth + 1);
            gains = gains || part.has_value();
            inputs[slot] = part ? *part : compose::Convert(m_Graph, inputs[slot], m_Type);
        }
        return gains ? m_Graph.Add(node.operation, inputs) : Patch();
    }

    Patch QuantizeUnary(const SymNode& node, unsigned depth)
    {
        if (const Patch table = ApplyToIntegers(node))
            return table;
        if (node.operation.As<UnaryDescriptor>()->function != UnaryFunction::Clamp)
            return {};
        // Rounding is monotonic, so quantizing before a clamp gives the same result as quantizing after it.
        const Patch input = Quantize(node.inputs[0], depth + 1);
        return input ? m_Graph.Add(node.operation, {*input}) : Patch();
    }

    /// A resize interpolates the stored integers, so a different output scale would need a second rounding.
    Patch QuantizeResize(const SymNode& node)
    {
        const std::optional<ValueId> integers = FindPerTensor(node.inputs[0]);
        return integers && m_Graph.Info(*integers).IsTypeSpaceMatch(m_Type) ? ApplyToIntegers(node) : Patch();
    }

    /// Returns a quantized operand. A float scalar is quantized exactly, by using its own magnitude as the scale.
    std::optional<ValueId> FindOperand(ValueId value)
    {
        if (const std::optional<ValueId> integers = FindPerTensor(value))
            return integers;
        const auto scalar = static_cast<float>(m_Graph.ScalarOf(value).value_or(0));
        if (!std::isnormal(scalar))
            return std::nullopt;
        return compose::Convert(m_Graph, value, SymInfo({}, m_Type.GetDataType(), std::abs(scalar), 1));
    }

    Patch QuantizeBinary(const SymNode& node)
    {
        const bool adds = node.operation.As<BinaryDescriptor>()->function == BinaryFunction::Add;
        for (std::size_t side = 0; adds && side < 2; ++side)
        {
            const SymNode* gemm = SoleProducer(node.inputs[side]);
            if (IsMatMulOrConvolution(gemm) && gemm->inputs.size() == 2 &&
                m_Graph.Shape(node.inputs[side]) == m_Graph.Shape(node.outputs[0]))
                return QuantizeGemm(*gemm, node.inputs[1 - side]);
        }
        const std::optional<ValueId> a = FindOperand(node.inputs[0]);
        const std::optional<ValueId> b = a ? FindOperand(node.inputs[1]) : a;
        return a && b ? m_Graph.Add(node.operation, {*a, *b}, {m_Type}) : Patch();
    }

    /// `added` is a bias that the model adds in a layer of its own.
    Patch QuantizeGemm(const SymNode& node, std::optional<ValueId> added)
    {
        const std::optional<ValueId> data = FindPerTensor(node.inputs[0]);
        const std::optional<ValueId> weights = data ? FindIntegers(m_Graph, node.inputs[1]) : data;
        if (!data || !weights)
            return {};
        // Adding the layer without its bias first rejects weights whose scales are not per output channel.
        const ValueId unbiased = m_Graph.Add(node.operation, {*data, *weights}, {m_Type});
        const std::optional<ValueId> real = node.inputs.size() > 2 ? node.inputs[2] : added;
        if (!real)
            return unbiased;
        const auto channels = static_cast<unsigned>(m_Graph.Shape(unbiased)[m_Graph.Rank(unbiased) - 1].Pin());
        const Patch bias = QuantizeBias(*real, channels, m_Graph.Info(*data), m_Graph.Info(*weights));
        return bias ? m_Graph.Add(node.operation, {*data, *weights, *bias}, {m_Type}) : Patch();
    }

    /// Quantizes a bias to int32 in the accumulator's scale. A bias that was stored that way comes back exactly. Any
    /// other is rounded, provided that the scale is fine enough.
    Patch QuantizeBias(ValueId bias, unsigned channels, const SymInfo& data, const SymInfo& weights)
    {
        constexpr double largest = 1 << 30; // Half of an int32 is left for the products.
        const double tolerance = m_Type.GetQuantizationScale() / 8;
        const ConstantPtr constant = m_Graph.GetConstant(bias);
        const SymShape shape = m_Graph.Shape(bias);
        if (!constant || shape.GetNumElements() != channels || shape[shape.GetNumDimensions() - 1] != channels)
            return {};
        const std::shared_ptr<const void> bytes = constant->Read();
        std::vector<std::int32_t> counts(channels);
        for (unsigned channel = 0; channel < channels; ++channel)
        {
            const double real = static_cast<const float*>(bytes.get())[channel];
            const double unit = data.GetQuantizationScale() * weights.GetQuantizationScale(channel);
            const double count = std::rint(real / unit);
            const bool fits = std::abs(count) <= largest && std::abs(count * unit - real) <= tolerance;
            if (!fits)
                return {};
            counts[channel] = static_cast<std::int32_t>(count);
        }
        return m_Graph.AddConstant(TensorInfo({channels}, DataType::Signed32), counts.data());
    }

    Rewriter& m_Graph;
    SymInfo m_Type;
};

Patch FuseQuantization(Rewriter& graph, const SymNode& node)
{
    const SymInfo type = graph.Info(node.outputs[0]);
    if (graph.Type(node.inputs[0]) != DataType::Float32 || !IsQuantizedByte(type) || type.HasPerAxisQuantization())
        return {};
    return Quantizer(graph, type).Quantize(node.inputs[0]);
}

/// Drops a clamp that covers the whole quantized range. That is common, because quantizers usually fit a tensor's range
/// to its activation.
Patch DropIdleClamp(Rewriter& graph, const SymNode& node)
{
    const auto* clamp = node.operation.As<UnaryDescriptor>();
    const SymInfo type = graph.Info(node.outputs[0]);
    if (clamp->function != UnaryFunction::Clamp || !IsQuantizedByte(type) ||
        !type.IsTypeSpaceMatch(graph.Info(node.inputs[0])))
        return {};
    const auto stored = [&](double real) {
        return std::rint(real / type.GetQuantizationScale()) + type.GetQuantizationOffset();
    };
    const double least = type.GetDataType() == DataType::QAsymmU8 ? 0 : -128;
    return stored(clamp->alpha) <= least && stored(clamp->beta) >= least + 255 ? node.inputs[0] : Patch();
}

} // namespace

Span<Rule> QuantizingRules()
{
    static const std::vector<Rule> rules = {
        {LayerKind::Convert, FuseQuantization, "compute in integers", Effect::Regroups},
        {LayerKind::Unary, DropIdleClamp, "drop an idle clamp"},
    };
    return rules;
}

} // namespace ulna::rewrites
