#pragma once

#include "base/Platform.hpp"
#include "readers/armnn/ops/LayerGraph.hpp"

namespace ulna::armnn_file
{

/// The file's layers, sorted and connected, with every index, count and constant checked. Their shapes and parameters
/// are checked when they are lowered. Throws ParseException.
armnn::layers::LayerGraph ParseFile(const platform::Bytes& bytes);

} // namespace ulna::armnn_file
