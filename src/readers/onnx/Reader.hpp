#pragma once

#include "graph/FrontEnd.hpp"
#include "tensor/Platform.hpp"

namespace ulna::onnx
{

/// ONNX has no signature, so this also takes other protocol buffers, which Read() then refuses.
bool Recognise(const platform::Bytes& file);

/// `path` is nothing if the model did not come from a file. Throws ParseException, or FileNotFoundException for
/// external data.
std::unique_ptr<const FrontEnd> Read(const platform::Bytes& file, const std::optional<std::string>& path);

} // namespace ulna::onnx
