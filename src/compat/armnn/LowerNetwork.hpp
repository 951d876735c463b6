#pragma once

#include "compat/armnn/layers/Layers.hpp"

namespace armnn
{

struct LoweredNetwork
{
    layers::Results outputs;
    /// The values on each layer's output slots. A layer that no Output layer depends on has none.
    std::vector<layers::Results> slots;
};

/// The network's layers must be sorted and connected, as Resolve() leaves them.
LoweredNetwork LowerNetwork(layers::GraphBuilder& builder, const NetworkImpl& network,
                            ulna::Span<ulna::ValueId> inputs);

} // namespace armnn
