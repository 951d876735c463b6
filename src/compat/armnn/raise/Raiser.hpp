// Raising is the reverse of lowering: it turns Ulna's primitives back into Arm NN's layers. Backends that are written
// for Arm NN, the serializer, and ExecuteStrategy() on a parsed network all go through it.
#pragma once

#include "readers/armnn/ops/LayerGraph.hpp"

#include <map>

namespace armnn::raise
{

using layers::LayerSpec;

/// A tensor, with its info as Arm NN has it. A constant gets its Constant layer only when a layer reads it.
struct Operand
{
    TensorInfo info;
    ulna::ConstantPtr constant = {};
    layers::SlotRef slot = {};

    const TensorShape& Shape() const { return info.GetShape(); }
};

/// Builds a LayerGraph from primitives in running order. Most become one layer, and some a few.
class Raiser
{
public:
    /// Says why a layer on these inputs may not be used, or gives an empty string.
    using Veto = std::function<std::string(const layers::GraphLayer& layer, const std::vector<TensorInfo>& inputs)>;

    explicit Raiser(Veto veto = {}) : m_Veto(std::move(veto)) {}

    void AddInput(const ulna::Port& port, const std::string& name, LayerBindingId binding);
    void AddOutput(const ulna::Port& port, const std::string& name, LayerBindingId binding);
    /// Throws UnimplementedException, and adds nothing, if Arm NN has no such layer or all that it has are vetoed.
    void Raise(const ulna::Layer& primitive);
    /// Adds a StandIn layer in the primitive's place.
    void AddStandIn(const ulna::Layer& primitive);

    /// Its layers are in the order in which they were added.
    layers::LayerGraph& GetGraph() { return m_Graph; }

    // The rest is for the rules, which raise one primitive each.

    const ulna::Layer& GetPrimitive() const { return *m_Primitive; }
    Operand Input(std::size_t index) const { return Find(m_Primitive->GetInputs()[index]); }
    TensorInfo Output() const;

    template <typename Descriptor = NullDescriptor>
    LayerSpec Spec(LayerType type, const Descriptor& descriptor = {}) const
    {
        return {type, descriptor, m_Primitive->GetName()};
    }
    /// Adds the first of several equivalent layers that is not vetoed.
    Operand Add(const std::vector<LayerSpec>& choices, const std::vector<Operand>& inputs, const TensorInfo& output);
    /// These two add no layer if they change nothing, or if the operand is constant.
    Operand Reshape(const Operand& operand, const TensorShape& shape);
    Operand Transpose(const Operand& operand, const std::vector<unsigned>& from);
    Operand Binary(BinaryOperation operation, const Operand& a, const Operand& b, const TensorInfo& output);

    /// Throws UnimplementedException unless the condition holds. `what` completes "Arm NN has no layer for".
    static void Need(bool condition, std::string_view what);

private:
    Operand Find(const ulna::Port& port) const;
    layers::Connection Connect(const Operand& operand);

    Veto m_Veto;
    layers::LayerGraph m_Graph;
    std::map<ulna::ValueId, Operand> m_Values;
    /// The Constant layers, so that the readers of one constant share its layer.
    std::map<const ulna::Constant*, layers::SlotRef> m_Constants;
    const ulna::Layer* m_Primitive = nullptr;
};

/// A constant operand with these elements.
template <typename Element>
Operand MakeConstant(const TensorInfo& info, const std::vector<Element>& elements)
{
    const std::unique_ptr<layers::GraphBuilder> builder = ulna::internal::CreateGraphBuilder();
    return {info, builder->GetConstant(builder->AddConstant(info, elements.data()))};
}

/// Whether Arm NN's layers compute on the type as Ulna's primitives do. Its narrow integers are all quantized, and so
/// saturate where plain ones wrap.
bool IsFloatOrQuantized(const ulna::Port& port);

// Each file has the rules of one family. They give nothing for a primitive of another.
std::optional<Operand> RaiseArithmetic(Raiser& raiser);
std::optional<Operand> RaiseMovement(Raiser& raiser);
std::optional<Operand> RaiseSpatial(Raiser& raiser);

} // namespace armnn::raise
