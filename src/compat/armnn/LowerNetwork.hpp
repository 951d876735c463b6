#pragma once

#include "compat/armnn/layers/Layers.hpp"

namespace armnn
{

struct LoweredNetwork
{
    layers::Results outputs;
    /// For each layer, the values on its output slots. There are none if no Output layer depends on it.
    std::vector<layers::Results> slots;
};

/// The network's layers must be sorted and connected, as Resolve() leaves them.
LoweredNetwork LowerNetwork(ulna::GraphBuilder& builder, const NetworkImpl& network, ulna::Span<ulna::ValueId> inputs);

} // namespace armnn
