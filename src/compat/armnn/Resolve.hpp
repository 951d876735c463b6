// From an INetwork to the Model that runs it, and back.
#pragma once

#include <armnn/INetwork.hpp>
#include <ulna/Model.hpp>

#include <map>
#include <string>

namespace armnn
{

struct ResolveOptions
{
    bool inferShapes = false;       ///< An output slot may lack its info, or some sizes.
    bool allowExpandedDims = false; ///< A slot's shape may differ from the inferred one in sizes of 1.
    bool keepEverySlot = false;     ///< Even a layer that changes nothing gets a tensor of its own, for debugging.
};

struct SlotId
{
    LayerGuid layer;
    unsigned slot;
};

/// What a network was at one moment. It does not depend on that network's life.
struct ResolvedNetwork
{
    ulna::Model model;
    /// For each of the model's inputs and outputs, but for the range checks that may end a parsed model's outputs.
    std::vector<LayerBindingId> inputIds;
    std::vector<LayerBindingId> outputIds;
    /// A copy with the same guids, in which every slot has its info.
    std::shared_ptr<const INetwork> layers;
    /// By the name of its tensor in the model, the output slot of each layer, Input layers included. The model's
    /// other tensors are steps within a layer. It is empty for a parsed network.
    std::map<std::string, SlotId> slots;
    /// The tensors that pass through Debug layers.
    std::vector<std::string> watched;
};

/// Checks the network and infers its shapes. Throws GraphValidationException for a cycle, LayerValidationException
/// for any other fault, and UnimplementedException, each with the layer's name.
ResolvedNetwork Resolve(const INetwork& network, const ResolveOptions& options);

/// A network of Input layers, one PreCompiled layer and Output layers, which stands for a parsed model and cannot be
/// changed. There is one id for each of the model's inputs and outputs, as in ResolvedNetwork.
INetworkPtr WrapModel(const ulna::Model& model, const std::vector<LayerBindingId>& inputIds,
                      const std::vector<LayerBindingId>& outputIds);

} // namespace armnn
