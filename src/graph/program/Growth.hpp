// Keeps a loop from copying, on every iteration, a tensor that it only appends to or partly updates.
//
// Suppose that a stage passes Concat(x, row) or Scatter(x, index, row) on to the next, and the engine owns x's memory.
// That layer is then removed from the graph. The graph outputs only the row, and the engine writes it into x's buffer
// after the graph has run.
//
// The axis that a Concat extends becomes *open*: its length is a symbol of the next stage, so all iterations share one
// plan.
#pragma once

#include "graph/ir/GraphRecorder.hpp"

#include <unordered_map>
#include <unordered_set>

namespace ulna
{

/// Copying a smaller tensor costs less than avoiding the copy does, for example by running one more stage.
constexpr std::uint64_t LargeTensorBytes = std::uint64_t{128} * 1024;

/// The graph builder for one stage. It also tracks what each instruction does with the tensors that the engine owns.
class StageBuilder : public GraphRecorder
{
public:
    using GraphRecorder::GraphRecorder;
    using Inputs = Span<std::optional<ValueId>>;

    /// A Concat or Scatter, and which of its inputs it extends or updates.
    struct Step
    {
        NodeId node;
        std::size_t slot;
    };

    const SymGraph& GetGraph() const { return m_Graph; }

    /// Marks an input of the graph whose memory is the engine's.
    void Hold(ValueId input, std::optional<unsigned> openAxis);

    /// Records an instruction that has added the nodes from `first` on. `outputs` is empty if it stopped at a graph
    /// break.
    ///
    /// Returns false, and records nothing, if `mayBreak` is set and the instruction reads a large tensor that this
    /// stage has changed only slightly. Ending the stage before the instruction then saves a copy of that tensor.
    bool NoteInstruction(Inputs inputs, Span<ValueId> outputs, NodeId first, bool mayBreak);

    /// If the value is a large lazy constant made by a Concat or Scatter, replaces it with a layer that runs. Folding
    /// each iteration of an unrolled loop would copy the whole tensor every time, whereas layers can share its memory.
    ValueId Unfold(ValueId value);

    /// Returns those of the values passed to the next stage that the engine can write in place, because no layer reads
    /// them.
    std::unordered_set<ValueId> FindWritable(Span<ValueId> handedOn, std::optional<ValueId> needed) const;
    /// For such a value, or for an engine-owned input, these return the input that it derives from, the Concats and
    /// Scatters applied since, and the open axis.
    ValueId GetRoot(ValueId value) const { return m_Lineages.at(value).root; }
    std::vector<Step> ListSteps(ValueId value) const;
    std::optional<unsigned> GetOpenAxis(ValueId value) const;

    /// Removes the layers that the outputs do not need, and returns for each value whether it is still used.
    std::vector<bool> Prune(Span<ValueId> outputs);
    /// Whether an instruction may have used the shape of a held input.
    bool WasSeen(ValueId input) const { return m_Seen.contains(input); }

private:
    /// How a value comes from a held input.
    struct Lineage
    {
        ValueId root;
        std::optional<unsigned> openAxis;
        std::optional<Step> step = {}; ///< The last Concat or Scatter applied. The input itself has none.
    };

    std::optional<Step> FindStep(Span<ValueId> outputs, NodeId first) const;
    bool IsWorthABreak(const Lineage& lineage) const;
    ValueId GetBase(const Step& step) const { return m_Graph.nodes[step.node].inputs[step.slot]; }
    std::vector<bool> MarkLive(Span<ValueId> outputs) const;

    std::unordered_map<ValueId, Lineage> m_Lineages;
    std::unordered_set<ValueId> m_Seen;
};

} // namespace ulna
