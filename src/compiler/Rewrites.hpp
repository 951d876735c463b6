// Changes to a graph that suit every backend and keep its results.
#pragma once

#include "graph/Graph.hpp"

namespace ulna
{

/// Applies every rule to every node, drops the nodes that no output needs, and checks the graph.
void Rewrite(Graph& graph);

} // namespace ulna
