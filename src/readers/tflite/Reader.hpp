#pragma once

#include "base/File.hpp"
#include "graph/program/FrontEnd.hpp"

namespace ulna::tflite
{

bool Recognise(const platform::Bytes& file);

/// The ranges that Read() does not touch: the elements of large tensors.
std::vector<platform::ByteRange> FindWeights(platform::FileImage& file);

/// Verifies all of the file that lowering will read. Throws ParseException. If `weights` is given, the buffers that
/// have an offset lie in that, and not in the file.
std::unique_ptr<const FrontEnd> Read(const platform::Bytes& file, const platform::Bytes* weights = nullptr);

} // namespace ulna::tflite
