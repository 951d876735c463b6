// The elements of dense tensors of any type, as numbers.
#pragma once

#include <ulna/Tensor.hpp>

#include <cstdint>
#include <string>

namespace ulna::cli
{

/// The real value of an element: a quantized one is dequantized, and a complex one gives its magnitude.
double GetReal(const Tensor& tensor, std::uint64_t index);

/// Like GetReal, but as text, in which integers are exact and a complex number has both parts.
std::string DescribeElement(const Tensor& tensor, std::uint64_t index);

/// The real values of any tensor, rounded to nearest.
OwnedTensor ToFloat32(const Tensor& tensor);

struct Quantized
{
    OwnedTensor tensor;
    std::uint64_t clipped = 0; ///< How many values lay outside the type's range.
    bool hasNan = false;       ///< If set, the conversion stopped early.
};

/// Rounds to nearest, ties to even. `info` is quantized, and has the shape of `floats`.
Quantized Quantize(const Tensor& floats, const TensorInfo& info);

/// Floats in -1..1, quantized values over their whole range, and 0 or 1 for the rest, which may be indices.
OwnedTensor MakeSeeded(const TensorInfo& info, unsigned seed);

} // namespace ulna::cli
