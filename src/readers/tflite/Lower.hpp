// One operator of the file as layers: what all lowerings need done before and after them.
#pragma once

#include "graph/program/Program.hpp"
#include "readers/tflite/file/ModelFile.hpp"

namespace ulna::tflite
{

/// For an operator that has no obstacle and is not one of the ControlOperators().
action::Compute::Results Lower(const FileSubgraph& graph, const FileOperator& op, GraphBuilder& builder,
                               std::vector<std::optional<ValueId>> inputs);

} // namespace ulna::tflite
