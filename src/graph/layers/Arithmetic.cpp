#include "graph/layers/Rules.hpp"

namespace ulna::rules
{
Outputs Infer(const UnaryDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    RequireFloat32(inputs);
    Require(layer.function != UnaryFunction::Clamp || layer.alpha <= layer.beta, "cannot clamp to [{}, {}]",
            layer.alpha, layer.beta);
    return {inputs[0]};
}

Outputs Infer(const BinaryDescriptor& /*layer*/, Inputs inputs)
{
    RequireInputs(inputs, 2, 2);
    RequireFloat32(inputs);
    const TensorShape& a = inputs[0].GetShape();
    return {WithShape(inputs[0], Broadcast(a, inputs[1].GetShape(), a.GetNumDimensions()))};
}

Outputs Infer(const ReduceDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    RequireFloat32(inputs);
    TensorShape shape = inputs[0].GetShape();
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
    {
        if (layer.axes[axis])
            shape[axis] = 1;
    }
    return {WithShape(inputs[0], shape)};
}

} // namespace ulna::rules
