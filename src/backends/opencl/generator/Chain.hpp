// Dynamic fusion: finds chains of elementwise layers, and generates the code for each chain within a single kernel.
#pragma once

#include "generator/Family.hpp"

#include <ulna/backends/IBackend.hpp>

namespace ulna::opencl
{

/// Groups each layer for which `canLead` is true (the *head*) with the elementwise layers that follow it. Those may
/// form any graph, as in x * sigmoid(x), provided that they all have the same shape and only the last result is read
/// outside the group.
std::vector<Substitution> FindChains(const Subgraph& subgraph, bool (*canLead)(const Layer& layer));

/// For a site whose head is also elementwise. It defines the macro CHAIN(n, row, channel), which computes and stores n
/// results, and returns the numbers of channels and rows. Axes are merged to make the rows as long as possible, so
/// these numbers need not match the tensor's shape.
std::pair<int, int> AddWholeChain(Kernel& kernel, const Site& site);

} // namespace ulna::opencl
