// The types of a parsed network's inputs and outputs. Programs choose and size their buffers by the types that Arm NN's
// parsers report, and those are not always the model's.
#pragma once

#include "compat/armnn/parsers/Parsing.hpp"

namespace armnn::internal
{

/// Gives the model's inputs and outputs the types of GetBoundaryInfo(), with a conversion wherever that changes a type.
///
/// For each output that is narrowed from int64, the model gains a *range check*: one more output, after the model's own
/// and with the same name. It is a single bool, which is true if an element did not fit in int32.
ulna::Model ConvertAtBoundary(const ulna::Model& model, FileFormat format);

} // namespace armnn::internal
