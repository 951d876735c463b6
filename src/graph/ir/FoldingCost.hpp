// What following lazy constants will take, told from their shapes, so that a limit is met before any of the work is
// done.
#pragma once

#include "graph/ir/Constants.hpp"
#include "graph/ir/Graph.hpp"

namespace ulna
{

/// Lower bounds. They leave out weights that a lazy constant widens, since a backend may keep those narrow.
struct FoldingCost
{
    std::uint64_t keptBytes = 0; ///< Of the results together.
    std::uint64_t peakBytes = 0; ///< The most that one result and the steps to it hold at a time.
    TensorInfo largest = {};     ///< Of all the steps' results.

    /// Throws LimitExceededException unless the model's limits leave room for this and so many other bytes.
    void Check(std::uint64_t otherBytes = 0) const;
};

/// Whether a lazy constant widens weights that the model stores in fewer bits, as opposed to a broadcast of them.
bool WidensWeights(const Constant& constant);

FoldingCost EstimateFolding(Span<ConstantPtr> constants);
/// Of the constants that the graph's layers read.
FoldingCost EstimateFolding(const Graph& graph);

} // namespace ulna
