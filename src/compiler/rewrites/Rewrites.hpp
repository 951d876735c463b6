// Changes to a graph that suit every backend and keep its results, but for rounding.
#pragma once

#include "graph/Constants.hpp"
#include "graph/Graph.hpp"

namespace ulna
{

/// Runs the passes in order, and checks the graph. Inputs and outputs keep their order and their names.
void Rewrite(Graph& graph, ConstantFolder folder);

} // namespace ulna
