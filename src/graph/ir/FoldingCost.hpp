// Estimates, from shapes alone, the memory needed to evaluate lazy constants, so that a model that exceeds a limit is
// refused before any of the work is done.
#pragma once

#include "graph/ir/Constants.hpp"
#include "graph/ir/Graph.hpp"

namespace ulna
{

/// These are lower bounds. They leave out weights that a lazy constant widens to float, because a backend may keep
/// those in their stored type.
struct FoldingCost
{
    std::uint64_t keptBytes = 0; ///< The total size of the final results.
    std::uint64_t peakBytes = 0; ///< The most memory in use at once while any one result is being computed.
    TensorInfo largest = {};     ///< The largest intermediate or final result.

    /// Throws LimitExceededException unless the model's limits leave room for this cost plus `otherBytes`.
    void Check(std::uint64_t otherBytes = 0) const;
};

/// Whether a lazy constant widens weights that the model stores in fewer bits, as opposed to a broadcast of them.
bool WidensWeights(const Constant& constant);

FoldingCost EstimateFolding(Span<ConstantPtr> constants);
/// Of the constants that the graph's layers read.
FoldingCost EstimateFolding(const Graph& graph);

/// MakeLazyConstants(), within the limits.
std::vector<ConstantPtr> FoldConstants(LazyOp lazyOp);

} // namespace ulna
