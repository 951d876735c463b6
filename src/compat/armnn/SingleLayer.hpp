// One layer outside any network, as used by a workload or a support query.
#pragma once

#include "readers/armnn/ops/Layers.hpp"

namespace armnn
{

struct SingleLayer
{
    layers::LayerSpec spec;
    std::vector<TensorInfo> inputs;
    layers::Declared outputs;

    /// Infers the outputs' infos. Throws LayerValidationException or UnimplementedException.
    std::vector<TensorInfo> Infer() const;
    /// Like Infer(), and also checks that no input or output is missing.
    void Validate() const;
    ulna::Model MakeModel() const;
};

} // namespace armnn
