// NumPy's file format for one array.
#pragma once

#include "io/Files.hpp"

#include <ulna/Tensor.hpp>

#include <string>
#include <string_view>

namespace ulna::cli
{

/// Reads versions 1 to 3, in either byte order and either axis order. The result is row-major and not quantized.
/// Errors name `path`.
OwnedTensor DecodeNpy(const std::string& path, std::string_view file);

/// Adds a file with a dense tensor's stored values.
void WriteNpy(PendingFiles& files, const std::string& path, const Tensor& tensor);

} // namespace ulna::cli
