#pragma once

#include "base/File.hpp"
#include "graph/program/FrontEnd.hpp"
#include "internal/Interface.hpp"

namespace ulna::onnx
{

/// ONNX files have no magic number, so this also accepts some other protocol buffers, which Read() then refuses.
bool Recognise(const platform::Bytes& file);

/// The ranges that Read() does not touch: the elements of large tensors.
std::vector<platform::ByteRange> FindWeights(platform::FileImage& file);

/// `path` is nothing if the model did not come from a file. Throws ParseException, or FileNotFoundException for
/// external data.
std::unique_ptr<const FrontEnd> Read(const platform::Bytes& file, const std::optional<std::string>& path);

/// A hash of the first bytes of each tensor in external data. A copy of the model's file can use it to check that it
/// has found the same weights. It is all zeros for a model of another format.
ConstantId GetExternalDigest(const FrontEnd& frontEnd);
/// The files that hold its external data, in the order of their names.
std::vector<platform::Bytes> GetExternalFiles(const FrontEnd& frontEnd);

// See the functions of the same names in the internal interface.
internal::OnnxInputs ListOnnxInputs(const FrontEnd& frontEnd);
std::unique_ptr<const FrontEnd> OpenOnnxInputs(const FrontEnd& frontEnd, const std::vector<std::string>& names);

} // namespace ulna::onnx
