// From a sorted and connected LayerGraph to primitives.
#pragma once

#include "readers/armnn/ops/LayerGraph.hpp"

#include <map>

namespace armnn::layers
{

struct LoweredNetwork
{
    Results outputs;
    /// The values on each layer's output slots. A layer that no Output layer depends on has none.
    std::vector<Results> slots;
};

/// With `keepEverySlot`, even a layer that changes nothing gets a tensor of its own, for debugging.
LoweredNetwork LowerNetwork(GraphBuilder& builder, const LayerGraph& graph, Span<ValueId> inputs,
                            bool keepEverySlot = false);

/// A unique name for each output slot. The engine identifies tensors by name, but layers' names may be empty or repeat.
using SlotNames = std::vector<std::vector<std::string>>;
SlotNames NameSlots(const LayerGraph& graph);

/// The parts of a model that runs the graph.
struct NetworkProgram
{
    std::vector<ulna::TensorSpec> inputs;
    std::vector<ulna::TensorSpec> outputs;
    ulna::internal::LowerModel lower;
};

/// A size that an Input layer leaves unspecified is open. Where a run's inputs have other shapes than the declared
/// ones, the shapes of the other slots are inferred.
NetworkProgram MakeProgram(std::shared_ptr<const LayerGraph> graph, SlotNames names, bool keepEverySlot = false);

} // namespace armnn::layers
