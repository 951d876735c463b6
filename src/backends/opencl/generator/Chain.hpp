// Dynamic fusion: finding the chains of elementwise layers, and writing each as one stretch of a kernel.
#pragma once

#include "generator/Family.hpp"

#include <ulna/backends/IBackend.hpp>

namespace ulna::opencl
{

/// Groups each layer for which `canLead` holds with the elementwise layers that follow it. They may form any graph, as
/// x * sigmoid(x) does, provided that all have one shape and only the last result is read outside.
std::vector<Substitution> FindChains(const Subgraph& subgraph, bool (*canLead)(const Layer& layer));

/// For a site whose head is elementwise too. It defines CHAIN(n, row, channel), which computes and stores n results,
/// and gives the numbers of channels and of rows. Those are not the tensor's, but as few and long rows as can be.
std::pair<int, int> AddWholeChain(Kernel& kernel, const Site& site);

} // namespace ulna::opencl
