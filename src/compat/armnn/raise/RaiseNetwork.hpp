// Raises all the primitives of a model.
#pragma once

#include "compat/armnn/Network.hpp"

namespace armnn
{

/// What becomes of a primitive that has no layer in Arm NN.
enum class WithoutLayer
{
    Refuse, ///< UnimplementedException, which names it.
    StandIn,
};

/// The result is sorted. Its Input and Output layers have the names and binding ids of those in `ends`, which may lack
/// the model's last outputs. Throws UnimplementedException for a model with state or a graph break.
layers::LayerGraph RaiseModel(const ulna::Model& model, bool rewritten, const layers::LayerGraph& ends,
                              WithoutLayer policy);

/// The same for a parsed network, whose own layers are `ends`. It takes the primitives as the model wrote them, or
/// after the rewrites if those suit Arm NN better.
layers::LayerGraph RaiseParsed(const ParsedModel& parsed, const layers::LayerGraph& ends, WithoutLayer policy);

} // namespace armnn
