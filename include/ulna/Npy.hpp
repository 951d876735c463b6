// NumPy's .npy format, which holds one array.
#pragma once

#include <ulna/Export.hpp>
#include <ulna/Tensor.hpp>

#include <string>
#include <string_view>

namespace ulna
{

/// Reads the content of a .npy file of version 1 to 3, in either byte order and in C or Fortran order. The result is
/// row-major and not quantized. Throws ParseException if the file is damaged, or holds a type that Ulna lacks.
ULNA_API OwnedTensor DecodeNpy(std::string_view file);

/// The start of a .npy file for such a tensor, which the tensor's bytes complete:
///
///     file << EncodeNpyHeader(tensor.GetInfo());
///     file.write(static_cast<const char*>(tensor.GetMemoryArea()), tensor.GetNumBytes());
///
/// A quantized tensor is saved as its stored integers. Throws InvalidArgumentException for a type that NumPy lacks.
ULNA_API std::string EncodeNpyHeader(const TensorInfo& info);

} // namespace ulna
