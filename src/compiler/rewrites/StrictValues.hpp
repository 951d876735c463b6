// Finds the values whose last bit matters. What computes such a value is *strict*: no rule or kernel may regroup it.
//
// A comparison, a Floor or a cast to an integer is a step: it turns an error in the last place into a whole unit. A
// square root, a logarithm or a division has an edge: it turns a sum that should be exactly 0 into a NaN or a huge
// number. Each makes its operand strict, and the demand goes back through every layer that could have been exact. It
// ends at trained weights, whose sums round in any order. Quantization and a final arg-max are meant to absorb noise,
// and demand nothing.
#pragma once

#include "compiler/rewrites/Rewrites.hpp"

namespace ulna::rewrites
{

class StrictValues
{
public:
    /// Why a value is strict. A later one goes back through more kinds of layer.
    enum class Demand : std::uint8_t
    {
        None,
        Edge,
        Step,
    };

    /// Marks the outputs that are carried on, since a later stage may compare them. Strict math marks every value.
    StrictValues(const Graph& graph, const RewriteOptions& options);

    /// Passes the demand on a node's outputs to its inputs, so take the nodes from last to first. Of the graph, it
    /// reads only the values.
    void MarkInputs(const Graph& graph, const Node& node);
    /// For a value that takes another's place.
    void Inherit(ValueId heir, ValueId from) { Raise(heir, DemandOn(from)); }

    bool Has(ValueId value) const { return m_All || DemandOn(value) != Demand::None; }
    /// An edge needs only that nothing is regrouped. A step also needs each of the model's own roundings.
    bool MeetsStep(ValueId value) const { return m_All || DemandOn(value) == Demand::Step; }

private:
    Demand DemandOn(ValueId value) const { return value < m_Demands.size() ? m_Demands[value] : Demand::None; }
    void Raise(ValueId value, Demand demand);

    bool m_All;
    std::vector<Demand> m_Demands; ///< For each value, as far as the last that is marked.
};

} // namespace ulna::rewrites
