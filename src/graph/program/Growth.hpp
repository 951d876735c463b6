// Keeps a loop from copying, on every trip, a tensor that it only extends or updates in part.
//
// When a stage hands on Concat(x, row) or Scatter(x, index, row), and x is a tensor that the engine holds, that layer
// is taken out of the graph. The graph gives the row, and the engine writes it into x's buffer after the graph has run.
// The length that a Concat changes is then *open*: it is no part of a cursor's identity, so all trips share one plan.
// A stage that does anything else with the tensor gets a *guard*, and serves only the length that it was lowered for.
#pragma once

#include "graph/ir/GraphBuilder.hpp"

#include <unordered_map>
#include <unordered_set>

namespace ulna
{

/// The builder of a stage. It follows what instructions do with the tensors that the engine holds.
class StageBuilder : public GraphBuilder
{
public:
    using GraphBuilder::GraphBuilder;
    using Inputs = Span<std::optional<ValueId>>;

    /// A Concat or Scatter, and which of its inputs it extends or updates.
    struct Step
    {
        NodeId node;
        std::size_t slot;
    };

    const Graph& GetGraph() const { return m_Graph; }

    /// Marks an input of the graph whose memory is the engine's.
    void Hold(ValueId input, std::optional<unsigned> openAxis);

    /// Notes an instruction that has added the nodes from `first` on. It has no outputs if it had to stop for a value.
    /// If it reads a large tensor that this stage has changed only a little, and `mayBreak`, this notes nothing and
    /// gives false: ending the stage before the instruction then spares a copy of that tensor.
    bool NoteInstruction(Inputs inputs, Span<ValueId> outputs, NodeId first, bool mayBreak);

    /// If the value is a large constant that a Concat or a Scatter makes, gives the same from a layer that runs.
    /// Folding each trip of an unrolled loop would copy the whole tensor each time, where layers can share its memory.
    ValueId Unfold(ValueId value);

    /// Of the values that a stage hands on, those that the engine can make in place, since no layer reads them.
    std::unordered_set<ValueId> FindWritable(Span<ValueId> handedOn, std::optional<ValueId> needed) const;
    /// For such a value, or for a held input itself: that input, the steps from there, and the axis that is open.
    ValueId GetRoot(ValueId value) const { return m_Lineages.at(value).root; }
    std::vector<Step> ListSteps(ValueId value) const;
    std::optional<unsigned> GetOpenAxis(ValueId value) const;

    /// Drops the layers that the outputs do not need, and tells for each value whether the rest read it.
    std::vector<bool> Prune(Span<ValueId> outputs);
    /// Whether an instruction may have used the shape of a held input.
    bool WasSeen(ValueId input) const { return m_Seen.contains(input); }

private:
    /// How a value comes from a held input.
    struct Lineage
    {
        ValueId root;
        std::optional<unsigned> openAxis;
        std::optional<Step> step = {}; ///< The last. The input itself has none.
    };

    std::optional<Step> FindStep(Span<ValueId> outputs, NodeId first) const;
    bool IsWorthABreak(const Lineage& lineage) const;
    ValueId GetBase(const Step& step) const { return m_Graph.nodes[step.node].inputs[step.slot]; }
    std::vector<bool> MarkLive(Span<ValueId> outputs) const;

    std::unordered_map<ValueId, Lineage> m_Lineages;
    std::unordered_set<ValueId> m_Seen;
};

} // namespace ulna
