// The types of a parsed network's inputs and outputs. Programs choose and size their buffers by the types that Arm NN's
// parsers report, and those are not always the model's.
#pragma once

#include "compat/armnn/parsers/Parsing.hpp"
#include "graph/program/Program.hpp"

namespace armnn
{

/// Arm NN has no plain 8- or 16-bit integers, so those are quantized types with a scale of 1. Its ONNX parser has no
/// 64-bit integers, so those are Signed32.
TensorInfo GetBoundaryInfo(TensorInfo info, FileFormat format);

/// Gives the main entry's inputs and outputs those types, with a conversion wherever they differ from the model's.
///
/// For each output that is narrowed from int64, the entry gains a *range check*: a further output of one bool, after
/// the model's own and with the name of that output, which is true if an element did not fit.
void ConvertAtBoundary(ulna::Program& program, FileFormat format);

} // namespace armnn
