// A network of Arm NN's layers as plain data. Files, INetworks and raised primitives all become one.
#pragma once

#include "readers/armnn/ops/Layers.hpp"

#include <limits>

namespace armnn::layers
{

/// An output slot.
struct SlotRef
{
    static constexpr std::size_t NoLayer = std::numeric_limits<std::size_t>::max();

    std::size_t layer = NoLayer; ///< An index into LayerGraph::layers.
    unsigned slot = 0;

    bool IsConnected() const { return layer != NoLayer; }
    auto operator<=>(const SlotRef&) const = default;
};

/// An input slot.
struct Connection
{
    SlotRef source;
    std::optional<TensorInfo> info = {}; ///< If set, the layer sees its input's bytes with this shape and quantization.
};

struct GraphLayer
{
    LayerSpec spec;
    std::vector<Connection> inputs = {};
    Declared outputs = {};
    LayerBindingId binding = 0; ///< Of an Input or an Output.
    LayerGuid guid = 0;         ///< That of the INetwork's layer, if it stands for one.
};

struct LayerGraph
{
    std::vector<GraphLayer> layers;

    /// Returns the new layer's first output slot.
    SlotRef Add(GraphLayer layer);
    SlotRef AddConstant(ulna::ConstantPtr constant, std::string name);

    /// The info that a layer sees on a slot that is connected. With none declared, its rank is unspecified.
    TensorInfo GetInfo(const Connection& input) const;
    std::vector<TensorInfo> GetInputInfos(const GraphLayer& layer) const;
    /// The Input layers or the Output layers, in their order.
    std::vector<const GraphLayer*> Find(LayerType type) const;

    /// Throws LayerValidationException if an input slot is not connected.
    void RequireConnected() const;
    /// The indices of the layers: the inputs first and the outputs last, each in their order, and each layer after
    /// those that it reads. Throws GraphValidationException for a cycle.
    std::vector<std::size_t> FindOrder() const;
    /// Keeps only these layers, in this order, in which each must follow those that it reads.
    void Keep(const std::vector<std::size_t>& order);
    void Sort() { Keep(FindOrder()); }
    /// For each layer of a sorted graph, whether it is an input or an output depends on it.
    std::vector<bool> FindNeeded() const;
    /// Sorts the graph, and drops the other layers.
    void Prune();

    /// Gives products the form that they have had since release 22.05, with weights and biases from Constant layers.
    /// Depthwise weights in an older order stay arguments. It leaves the graph unsorted.
    void MoveWeightsToInputs();
};

/// Whether the weights of a DepthwiseConvolution2d are known to be [1, H, W, I * M].
bool HasChannelsLastWeights(const LayerGraph& graph, const GraphLayer& layer);

} // namespace armnn::layers
