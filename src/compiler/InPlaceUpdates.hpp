// State that a graph updates in place, such as a key-value cache.
//
// An *update* is a chain of layers from an input to an output, both of which are state:
//
//     past -> Concat(past, new rows) -> Scatter(..., indices, rows) -> present
//
// It has at most one Concat, which appends, and any number of replacing Scatters after that. The engine gives the
// output the input's own memory, with spare rows along the Concat's axis. The chain's values then all become views of
// the output, so only the new rows are written.
#pragma once

#include "graph/ir/SymGraph.hpp"

namespace ulna
{

struct InPlaceUpdate
{
    std::size_t input; ///< Among the graph's inputs.
    std::size_t output;
    std::optional<unsigned> axis; ///< Of the Concat.
};

/// `mayChange` says for each of the graph's inputs whether the engine owns it and needs its value no more. The outputs
/// from `firstState` on are state.
std::vector<InPlaceUpdate> FindInPlaceUpdates(const SymGraph& graph, std::vector<bool> mayChange,
                                              std::size_t firstState);

} // namespace ulna
