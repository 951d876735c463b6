// Lowers one TFLite operator to layers, with the steps that every lowering needs before and after it.
#pragma once

#include "graph/program/Program.hpp"
#include "readers/tflite/file/ModelFile.hpp"

namespace ulna::tflite
{

/// The operator must be supported, and must not be one of the ControlOperators().
action::Compute::Results Lower(const FileSubgraph& graph, const FileOperator& op, GraphBuilder& builder,
                               OptionalValues inputs);

} // namespace ulna::tflite
