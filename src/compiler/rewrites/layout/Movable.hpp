// Movable layers are those that can compute in a different memory layout from the model's, such as elementwise layers.
#pragma once

#include "compiler/rewrites/layout/Order.hpp"

namespace ulna::rewrites
{

class Rewriter;

class Movable
{
public:
    /// Empty for a layer that needs its axes in fixed positions, such as a convolution.
    static std::optional<Movable> Of(const GraphBuilder& graph, const SymNode& node);

    /// The inputs that change layout together with the output. They are the node's first inputs, and have the output's
    /// rank.
    Span<ValueId> Operands() const { return {m_Node->inputs.begin(), m_Operands}; }
    /// Returns the layout, among those that the layer supports, that comes closest to storing a tensor of `shape` in
    /// `order`.
    std::optional<Layout> FindLayout(const SymShape& shape, const Order& order) const;
    /// The same result, computed in that layout between transposes.
    ValueId Move(Rewriter& builder, const Layout& layout) const;

private:
    const SymNode* m_Node = nullptr;
    std::size_t m_Operands = 1;
    PerAxis<bool> m_Whole = {};
    bool m_WorksOnRows = false; ///< The innermost axis must remain innermost.
};

/// Whether each output element depends only on the corresponding element of each input, after broadcasting.
bool IsElementwise(const GraphBuilder& graph, const SymNode& node);
/// Whether the node is a MatMul, Convolution or TransposedConvolution. False for null.
bool IsMatMulOrConvolution(const SymNode* node);

} // namespace ulna::rewrites
