#pragma once

#include "compiler/Schedule.hpp"
#include "runtime/memory/Buffer.hpp"
#include "runtime/state/UndoLog.hpp"

#include <map>

namespace ulna
{

/// The Scatter layers of a plan that write to the state itself. See compiler/InPlaceUpdates.hpp.
class InPlaceScatters
{
public:
    /// The schedule must outlive it.
    explicit InPlaceScatters(const Schedule& schedule);

    bool Has(NodeId node) const { return m_Scatters.contains(node); }
    /// Saves the slices that a layer is about to overwrite, except in rows that this run has appended. `indices` is the
    /// handle of its second input, and `outputs` has the plan's buffers.
    void SaveSlices(NodeId node, const ITensorHandle& indices, Span<Buffer> outputs, UndoLog& log);

private:
    struct Scatter
    {
        InPlaceUpdate update;
        /// From the first run, if the indices are constant. Their handle may then be left unfilled.
        std::shared_ptr<const void> indices = {};
    };

    const Graph& m_Graph;
    std::map<NodeId, Scatter> m_Scatters;
    std::vector<std::byte> m_Indices;
};

} // namespace ulna
