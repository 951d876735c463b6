// The layers that can compute in another layout than the model's.
#pragma once

#include "compiler/rewrites/Order.hpp"

namespace ulna::rewrites
{

class Movable
{
public:
    /// Empty for a layer whose axes have their places, such as a convolution.
    static std::optional<Movable> Of(const GraphBuilder& graph, const Node& node);

    /// The inputs that take the layout, as the output does. They come first, and have its rank.
    Span<ValueId> Operands() const { return {m_Node->inputs.data(), m_Operands}; }
    /// The nearest layout that suits the layer to the one in which one of its tensors has that order.
    std::optional<Layout> FindLayout(const TensorShape& shape, const Order& order) const;
    /// The same result, computed in that layout between transposes.
    ValueId Move(GraphBuilder& builder, const Layout& layout) const;

private:
    const Node* m_Node = nullptr;
    std::size_t m_Operands = 1;
    PerAxis<bool> m_Whole = {};
    bool m_WorksOnRows = false; ///< The innermost axis must stay so.
};

/// Whether each element of the result comes from its like in the inputs, which broadcast.
bool IsElementwise(const GraphBuilder& graph, const Node& node);
/// False for null.
bool IsProduct(const Node* node);

} // namespace ulna::rewrites
