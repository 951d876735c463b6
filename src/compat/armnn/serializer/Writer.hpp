#pragma once

#include "readers/armnn/ops/LayerGraph.hpp"

namespace armnn
{

/// Whether the format has a table for layers of this type.
bool HasTable(LayerType type);

/// The bytes of an .armnn file, with every version flag set. The graph is sorted and connected, each of its layers has
/// a table, and its products are as MoveWeightsToInputs() leaves them. Throws UnimplementedException for a type that
/// the format lacks, or past its 2 GiB.
std::string WriteFile(const layers::LayerGraph& graph);

} // namespace armnn
