// The reader of Arm NN's own format, .armnn.
#pragma once

#include "base/File.hpp"
#include "graph/program/FrontEnd.hpp"

namespace ulna::armnn_file
{

/// It looks only at the first bytes. Real files lack the identifier that the schema declares, so other FlatBuffers
/// without one pass too.
bool Recognise(const platform::Bytes& file);

/// The ranges that Read() does not touch: the elements of large tensors.
std::vector<platform::ByteRange> FindWeights(platform::FileImage& file);

/// Verifies all of the file that lowering will read. Throws ParseException.
std::unique_ptr<const FrontEnd> Read(const platform::Bytes& file);

/// Null unless the front end came from Read().
const armnn::layers::LayerGraph* GetLayers(const FrontEnd& frontEnd);

} // namespace ulna::armnn_file
