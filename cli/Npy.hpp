// NumPy's file format for one array.
#pragma once

#include <ulna/Tensor.hpp>

#include <string>

namespace ulna::cli
{

/// Reads versions 1 to 3, in either byte order and either axis order. The result is row-major and not quantized.
OwnedTensor ReadNpy(const std::string& path);

/// Writes a dense tensor's stored values.
void WriteNpy(const std::string& path, const Tensor& tensor);

} // namespace ulna::cli
