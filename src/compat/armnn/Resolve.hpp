// From an INetwork to the Model that runs it.
#pragma once

#include "compat/armnn/Network.hpp"

#include <map>
#include <string>

namespace armnn
{

struct ResolveOptions
{
    bool inferShapes = false;   ///< An output slot may lack its info, or some sizes.
    bool keepEverySlot = false; ///< Even a layer that changes nothing gets a tensor of its own, for debugging.
};

struct SlotId
{
    LayerGuid layer;
    unsigned slot;
};

/// A snapshot of a network. It stays valid after that network is changed or destroyed.
struct ResolvedNetwork
{
    ulna::Model model;
    /// The binding id of each input and output of the model. A parsed model may have range checks as its last outputs,
    /// and those have no id.
    std::vector<LayerBindingId> inputIds;
    std::vector<LayerBindingId> outputIds;
    /// The network's layers, sorted, with the same guids. Every slot that an output depends on has its info.
    std::shared_ptr<const layers::LayerGraph> graph;
    std::optional<ParsedModel> parsed = {}; ///< As in the network.
    /// Maps the name of a tensor in the model to the output slot that it stands for, including those of Input layers.
    /// Tensors that are not listed are intermediate results within a layer. It is empty for a parsed network.
    std::map<std::string, SlotId> slots = {};
    /// The names of the tensors that pass through Debug layers.
    std::vector<std::string> watched = {};
};

/// Checks the network and infers its shapes. Throws GraphValidationException for a cycle, LayerValidationException
/// for any other fault, and UnimplementedException, each with the layer's name.
ResolvedNetwork Resolve(const INetwork& network, const ResolveOptions& options);

} // namespace armnn
