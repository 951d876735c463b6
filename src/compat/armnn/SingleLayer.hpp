// One layer outside any network, as used by a workload or a support query.
#pragma once

#include "compat/armnn/layers/Layers.hpp"

namespace armnn
{

struct SingleLayer
{
    layers::LayerSpec spec;
    std::vector<TensorInfo> inputs;
    layers::Declared outputs;
    bool allowExpandedDims = false;

    /// Infers the outputs' infos. Throws LayerValidationException or UnimplementedException.
    std::vector<TensorInfo> Infer() const;
    /// Like Infer(), and also checks that no input or output is missing.
    void Validate() const;
    ulna::Model MakeModel() const;
    /// Why those backends cannot run the layer. Empty if they can.
    std::string FindUnsupportedReason(const std::vector<BackendId>& backends) const;
};

} // namespace armnn
