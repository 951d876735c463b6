#pragma once

#include "graph/compose/Compose.hpp"

namespace ulna::compose
{

struct IndexedPooling
{
    PerSpatialAxis size = {1, 1, 1};
    SymWindow window = {};
    bool wantsIndices = true;
    bool columnMajor = false; ///< The indices count along the first spatial axis first.
};

/// Max pooling of a channels-first image of any real type. The result has the shape `result`, which must not be empty.
/// Returns the maxima and, if wanted, the int64 index of each within the whole image. Ties go to the element that comes
/// first in memory.
std::vector<ValueId> ArgMaxPool(GraphBuilder& builder, ValueId image, const SymShape& result,
                                const IndexedPooling& pooling);

} // namespace ulna::compose
