// What the operators on sequences share with those on tensors.
#pragma once

#include "graph/ir/GraphRecorder.hpp"

namespace ulna::onnx
{

/// There is at least one part. Those with no elements add nothing, whatever their other sizes.
ValueId ConcatenateValues(GraphBuilder& builder, Span<ValueId> parts, unsigned axis);
/// The sizes must add up to the axis's own.
std::vector<ValueId> SplitAxis(GraphBuilder& builder, ValueId value, unsigned axis, Span<Dim> sizes);

} // namespace ulna::onnx
