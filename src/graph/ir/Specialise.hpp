#pragma once

#include "graph/ir/Constants.hpp"
#include "graph/ir/SymGraph.hpp"
#include "graph/sizes/SizeValues.hpp"

namespace ulna
{

/// What becomes of the tensors that follow from the sizes alone, such as masks.
enum class SizeLayers
{
    Run,  ///< Layers compute them in each run, so that the graph can be resized.
    Fold, ///< They become constants, and the graph serves only the sizes that it was made for.
};

/// Returns the concrete graph for the sizes of one run. Values keep their ids.
Graph Specialise(const SymGraph& graph, const SizeValues& sizes, SizeLayers sizeLayers, ConstantFolder folder);

} // namespace ulna
