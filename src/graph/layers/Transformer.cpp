// Validation and shape inference for normalization, attention and rotary embeddings.
#include "graph/layers/Rules.hpp"

#include <cmath>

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

Outputs Infer(const DecoderAttentionDescriptor& layer, Inputs inputs)
{
    using At = DecoderAttentionInputs;
    const unsigned firstMask = At::FirstMask(layer);
    RequireInputs(inputs, firstMask, firstMask + AttentionDescriptor::maxMasks);
    std::vector<SymInfo> shared(inputs.begin(), inputs.begin() + At::positions);
    shared.insert(shared.end(), inputs.begin() + firstMask, inputs.end());
    Outputs outputs = Infer(layer.layer, shared);

    const SymShape& queries = inputs[0].GetShape();
    for (const unsigned slot : {At::positions, At::lengths})
    {
        const SymShape& shape = inputs[slot].GetShape();
        Require(inputs[slot].GetDataType() == DataType::Signed32 && shape.GetNumDimensions() == 1 &&
                    (shape[0] == 1 || shape[0] == queries[0]),
                "expects positions and lengths int32 [{}] or [1], not {}", queries[0], inputs[slot]);
    }
    if (layer.hasSinks)
    {
        RequireFloat32({inputs[At::sinks]});
        Require(inputs[At::sinks].GetShape() == SymShape{queries[2]}, "expects sinks [{}], not {}", queries[2],
                inputs[At::sinks]);
    }
    Require(std::isfinite(layer.softcap), "its soft cap must be finite, not {}", layer.softcap);
    return outputs;
}

Outputs Infer(const RotaryDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 3, 3);
    RequireFloat32(inputs);
    const SymShape& x = inputs[0].GetShape();
    const SymShape& angles = inputs[1].GetShape();
    Require(x.GetNumDimensions() > 0, "a scalar has no pairs to turn");
    const unsigned last = x.GetNumDimensions() - 1;
    Require(layer.size > 0 && layer.size % 2 == 0 && layer.size <= x[last], "cannot turn {} elements of {} in pairs",
            layer.size, x);
    Require(inputs[2].GetShape() == angles && Broadcast(x, angles, last) == x &&
                (angles[last] == layer.size || angles[last] == layer.size / 2),
            "cosines {} and sines {} cannot turn {} elements of {}", angles, inputs[2].GetShape(), layer.size, x);
    return {inputs[0]};
}

} // namespace ulna::rules
