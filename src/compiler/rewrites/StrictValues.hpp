// Finds the values whose last bit matters. A layer that computes such a value is *strict*: no rule or kernel may
// regroup its arithmetic.
//
// Two kinds of function make their operand strict. A *step* is discontinuous, like a comparison, a Floor or a cast to
// an integer, and turns an error in the last place into a whole unit. A function with an *edge* to its domain, like a
// square root, a logarithm or a division, turns a sum that should be exactly 0 into a NaN or a huge number.
//
// The demand propagates backwards through every layer that could have been exact. It stops at trained weights, whose
// sums are rounded in any order. Quantization and a final arg-max are meant to absorb noise, and demand nothing.
#pragma once

#include "compiler/rewrites/Rewrites.hpp"

namespace ulna::rewrites
{

class StrictValues
{
public:
    /// Why a value is strict. Each enumerator propagates back through more kinds of layer than the one before it.
    enum class Demand : std::uint8_t
    {
        None,
        Edge,
        Step,
    };

    /// Marks the outputs that go to a later stage or run, which may compare them. With strict math, every value is
    /// strict.
    StrictValues(const SymGraph& graph, const RewriteOptions& options);

    /// Propagates the demand on a node's outputs to its inputs. Call it for the nodes from last to first. It reads only
    /// the graph's values, and not its nodes.
    void MarkInputs(const SymGraph& graph, const SymNode& node);
    /// Gives `heir`, which replaces `from`, at least the same demand.
    void Inherit(ValueId heir, ValueId from) { Raise(heir, DemandOn(from)); }

    bool Has(ValueId value) const { return m_All || DemandOn(value) != Demand::None; }
    /// Whether the value reaches a step. It then needs each of the model's own roundings, whereas an edge needs only
    /// that nothing is regrouped.
    bool MeetsStep(ValueId value) const { return m_All || DemandOn(value) == Demand::Step; }

private:
    Demand DemandOn(ValueId value) const { return value < m_Demands.size() ? m_Demands[value] : Demand::None; }
    void Raise(ValueId value, Demand demand);

    bool m_All;
    std::vector<Demand> m_Demands; ///< For each value, as far as the last that is marked.
};

} // namespace ulna::rewrites
