#pragma once

#include "graph/compose/Compose.hpp"

namespace ulna::compose
{

struct IndexedPooling
{
    PerSpatialAxis size = {1, 1, 1};
    Window window = {};
    bool wantsIndices = true;
    bool columnMajor = false; ///< The indices count along the first spatial axis first.
};

/// A max pool of a channels-first image of any real type, whose result has the shape `result` and is not empty. Gives
/// the maxima, and if wanted the int64 index of each in the whole image. Of equal elements it takes the first in
/// memory.
std::vector<ValueId> ArgMaxPool(GraphBuilder& builder, ValueId image, const TensorShape& result,
                                const IndexedPooling& pooling);

} // namespace ulna::compose
