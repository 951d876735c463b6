// A layer outside any network, as a workload or a question about support has it.
#pragma once

#include "compat/armnn/layers/Layers.hpp"
#include "graph/program/Program.hpp"

namespace armnn
{

/// One that folds constants as an engine's does.
ulna::GraphBuilder MakeBuilder();

ulna::Model MakeModel(std::string name, std::vector<ulna::TensorSpec> inputs, std::vector<ulna::TensorSpec> outputs,
                      ulna::LowerModel lower);

struct SingleLayer
{
    layers::LayerSpec spec;
    std::vector<TensorInfo> inputs;
    layers::Declared outputs;
    bool allowExpandedDims = false;

    /// The infos of its outputs. Throws LayerValidationException or UnimplementedException.
    std::vector<TensorInfo> Infer() const;
    /// The same, where it must have all of its inputs and outputs.
    void Validate() const;
    ulna::Model MakeModel() const;
    /// Empty if those backends can run it.
    std::string FindObstacle(const std::vector<BackendId>& backends) const;
};

} // namespace armnn
