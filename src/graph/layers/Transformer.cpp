// Validation and shape inference for normalization and attention.
#include "graph/layers/Rules.hpp"

namespace ulna::rules
{

Outputs Infer(const NormalizationDescriptor& /*layer*/, Inputs inputs)
{
    RequireInputs(inputs, 1, 3);
    RequireFloat32(inputs);
    Require(inputs[0].GetNumDimensions() > 0, "a scalar has no axis to normalise");
    const Dim length = inputs[0].GetShape()[inputs[0].GetNumDimensions() - 1];
    for (std::size_t k = 1; k < inputs.size(); ++k)
        Require(inputs[k].GetShape() == SymShape{length}, "expects a gain and a bias [{}], not {}", length, inputs[k]);
    return {inputs[0]};
}

Outputs Infer(const AttentionDescriptor& /*layer*/, Inputs inputs)
{
    RequireInputs(inputs, 3, 3 + AttentionDescriptor::maxMasks);
    for (std::size_t k = 0; k < inputs.size(); ++k)
    {
        Require(inputs[k].GetNumDimensions() == 4, "expects four dimensions, but got {}", inputs[k]);
        if (k < 3 || inputs[k].GetDataType() != DataType::Boolean)
            RequireFloat32({inputs[k]});
    }
    const SymShape& q = inputs[0].GetShape();
    const SymShape& k = inputs[1].GetShape();
    const SymShape& v = inputs[2].GetShape();
    Require(k[0] == q[0] && k[3] == q[3] && k[2] > 0 && q[2] % k[2] == 0, "keys {} do not suit queries {}", k, q);
    Require(v[0] == k[0] && v[1] == k[1] && v[2] == k[2], "values {} do not suit keys {}", v, k);
    const SymShape scores = {q[0], q[2], q[1], k[1]};
    for (std::size_t mask = 3; mask < inputs.size(); ++mask)
    {
        const SymShape& shape = inputs[mask].GetShape();
        Require(Broadcast(scores, shape, 4) == scores, "a mask {} does not broadcast to scores {}", shape, scores);
    }
    return {WithShape(inputs[0], {q[0], q[1], q[2], v[3]})};
}

} // namespace ulna::rules
