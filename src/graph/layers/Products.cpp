#include "graph/layers/Rules.hpp"

namespace ulna::rules
{

Outputs Infer(const MatMulDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 2, 3);
    RequireFloat32(inputs);
    const TensorShape& a = inputs[0].GetShape();
    const TensorShape& b = inputs[1].GetShape();
    const unsigned rank = a.GetNumDimensions();
    const unsigned rankB = b.GetNumDimensions();
    Require(rank >= 2 && rankB >= 2, "cannot multiply {} by {}: both need two dimensions", a, b);
    const unsigned depth = b[rankB - (layer.transposeB ? 1 : 2)];
    const unsigned columns = b[rankB - (layer.transposeB ? 2 : 1)];
    Require(a[rank - 1] == depth, "expects rows of {} elements, but got {}", depth, inputs[0]);
    if (inputs.size() == 3)
        Require(inputs[2].GetShape() == TensorShape{columns}, "expects a bias [{}], not {}", columns, inputs[2]);
    TensorShape shape = rankB == 2 ? a : Broadcast(a, b, rank - 2);
    shape[rank - 1] = columns;
    return {WithShape(inputs[0], shape)};
}

} // namespace ulna::rules
