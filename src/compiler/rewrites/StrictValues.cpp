#include "compiler/rewrites/StrictValues.hpp"

#include "compiler/rewrites/Numerics.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::rewrites
{
namespace
{

using Demand = StrictValues::Demand;

/// Drops an Edge demand. An edge matters only for a sum that should be 0, and a result such as a square or an
/// exponential is always on the safe side of 0.
Demand StepOnly(Demand demand) { return demand == Demand::Step ? demand : Demand::None; }

Demand DemandOfUnary(UnaryFunction function, Demand demand)
{
    using enum UnaryFunction;
    switch (function)
    {
        case Floor:
        case Ceil:
        case Round:
        case Sign: return Demand::Step;
        case Sqrt:
        case Rsqrt:
        case Log:
        case Log1P:
        case Asin:
        case Acos:
        case Acosh:
        case Atanh: return std::max(demand, Demand::Edge);
        case Clamp:
        case LeakyRelu:
        case Neg:
        case Abs: return demand;
        default: return StepOnly(demand);
    }
}

/// `other` is the operand that is not in `slot`.
Demand DemandOfBinary(BinaryFunction function, std::size_t slot, const SymValue& other, Demand demand)
{
    using enum BinaryFunction;
    switch (function)
    {
        case FloorDiv:
        case FloorMod:
        case TruncatedMod:
        case Atan2: return Demand::Step;
        case Div: return slot == 1 ? std::max(demand, Demand::Edge) : other.constant ? demand : StepOnly(demand);
        case Mul: return other.constant ? demand : StepOnly(demand);
        case Pow:
        {
            const std::optional<float> exponent = FloatScalarOf(other);
            const bool isPolynomial = exponent && *exponent >= 0 && *exponent == std::trunc(*exponent);
            return slot == 0 && !isPolynomial ? std::max(demand, Demand::Edge) : StepOnly(demand);
        }
        case SquaredDifference: return StepOnly(demand);
        default: return demand;
    }
}

/// A test for NaN or for infinity does not depend on rounding.
bool TestsFiniteness(const SymGraph& graph, const SymNode& compare)
{
    return compare.inputs[0] == compare.inputs[1] || std::ranges::any_of(compare.inputs, [&](ValueId input) {
               return !std::isfinite(FloatScalarOf(graph.values[input]).value_or(0));
           });
}

/// What a node asks of one input, given the demand on its outputs.
Demand DemandOfNode(const SymGraph& graph, const SymNode& node, std::size_t slot, Demand demand)
{
    using enum LayerKind;
    const bool isFloat = IsFloatType(graph.values[node.inputs[slot]].info.GetDataType());
    const SymInfo& result = graph.values[node.outputs[0]].info;
    switch (node.Kind())
    {
        case Unary: return DemandOfUnary(node.operation.As<UnaryDescriptor>()->function, demand);
        case Binary:
            return DemandOfBinary(node.operation.As<BinaryDescriptor>()->function, slot,
                                  graph.values[node.inputs[1 - slot]], demand);
        case Compare: return TestsFiniteness(graph, node) ? Demand::None : Demand::Step;
        case Convert:
        {
            const bool staysFloat = IsFloatType(result.GetDataType()) || result.GetDataType() == DataType::Complex64;
            return result.IsQuantized() ? Demand::None : isFloat && !staysFloat ? Demand::Step : demand;
        }
        case Bitcast: return isFloat ? Demand::Step : demand;
        case NonZero:
        case Unique: return Demand::Step;
        // An arg-max that is used as an index is not a final one.
        case Gather:
        case Scatter: return slot == 1 ? Demand::Step : demand;
        case Convolution:
        case TransposedConvolution:
        case MatMul:
        {
            const ConstantPtr& weights = graph.values[node.inputs[1]].constant;
            const bool passes = demand != Demand::None && (!weights || SurveyWeights(*weights).areFixedPoint);
            return passes ? demand : Demand::None;
        }
        case DynamicQuantize:
        case Softmax:
        case LogSoftmax:
        case Normalization:
        case Attention:
        case DecoderAttention:
        case WeightOnlyMatMul:
        case DynamicBlockMatMul:
        case Recurrent:
        case Fourier:
        case NonMaxSuppression: return Demand::None;
        default: return demand;
    }
}

} // namespace

void StrictValues::Raise(ValueId value, Demand demand)
{
    if (demand <= DemandOn(value))
        return;
    m_Demands.resize(std::max<std::size_t>(m_Demands.size(), value + 1));
    m_Demands[value] = demand;
}

StrictValues::StrictValues(const SymGraph& graph, const RewriteOptions& options)
    : m_All(options.strictMath), m_Demands(graph.values.size())
{
    for (std::size_t place = options.firstCarriedOutput; place < graph.outputs.size(); ++place)
    {
        if (!graph.values[graph.outputs[place]].info.IsQuantized())
            Raise(graph.outputs[place], Demand::Step);
    }
}

void StrictValues::MarkInputs(const SymGraph& graph, const SymNode& node)
{
    if (m_All)
        return;
    Demand demand = Demand::None;
    for (const ValueId output : node.outputs)
        demand = std::max(demand, DemandOn(output));
    for (std::size_t slot = 0; slot < node.inputs.size(); ++slot)
    {
        const SymValue& input = graph.values[node.inputs[slot]];
        if (!input.constant && !input.info.IsQuantized())
            Raise(node.inputs[slot], DemandOfNode(graph, node, slot, demand));
    }
}

} // namespace ulna::rewrites
