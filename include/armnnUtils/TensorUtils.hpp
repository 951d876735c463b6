// Arithmetic on shapes. An axis that is out of range throws InvalidArgumentException.
#pragma once

#include <armnn/TypesUtils.hpp>

#include <memory>
#include <utility>
#include <vector>

namespace armnnUtils
{

/// These two take NCHW and NHWC, and the third NCDHW and NDHWC.
ULNA_API armnn::TensorShape GetTensorShape(unsigned batches, unsigned channels, unsigned height, unsigned width,
                                           armnn::DataLayout layout);
ULNA_API armnn::TensorInfo GetTensorInfo(unsigned batches, unsigned channels, unsigned height, unsigned width,
                                         armnn::DataLayout layout, armnn::DataType type);
ULNA_API armnn::TensorInfo GetTensorInfo(unsigned batches, unsigned channels, unsigned depth, unsigned height,
                                         unsigned width, armnn::DataLayout layout, armnn::DataType type);

/// Drops sizes of 1, outermost first, until the rank is that low or there are no more.
ULNA_API armnn::TensorShape ReduceDims(const armnn::TensorShape& shape, unsigned rank);
ULNA_API armnn::TensorInfo ReduceDims(const armnn::TensorInfo& info, unsigned rank);
/// Inserts a size of 1. A negative axis counts from the end of the result.
ULNA_API armnn::TensorShape ExpandDims(const armnn::TensorShape& shape, int axis);
/// Puts sizes of 1 in front.
ULNA_API armnn::TensorShape ExpandDimsToRank(const armnn::TensorShape& shape, unsigned rank);
/// The sizes that are not 1.
ULNA_API std::vector<unsigned> SqueezeDims(const armnn::TensorShape& shape);

ULNA_API unsigned GetUnsignedAxis(unsigned rank, int axis);
/// The product of the sizes from axis `first` up to, but not including, axis `last`.
ULNA_API unsigned GetNumElementsBetween(const armnn::TensorShape& shape, unsigned first, unsigned last);
ULNA_API unsigned GetNumElementsAfter(const armnn::TensorShape& shape, unsigned axis);
/// How many neighbouring elements share a scale, and the scales. The tensor must be quantized per axis.
ULNA_API std::pair<unsigned, std::vector<float>> GetPerAxisParams(const armnn::TensorInfo& info);

/// The least and the greatest element of a dense float32 tensor.
ULNA_API std::pair<float, float> FindMinMax(armnn::ITensorHandle* handle);

/// Dequantizes the bytes of an integer tensor.
ULNA_API std::unique_ptr<float[]> ToFloatArray(const std::vector<std::uint8_t>& bytes, const armnn::TensorInfo& info);

template <typename Element>
std::unique_ptr<float[]> ToFloatArray(const std::vector<Element>& elements, const armnn::TensorInfo& info)
{
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(elements.data());
    return ToFloatArray(std::vector<std::uint8_t>(bytes, bytes + elements.size() * sizeof(Element)), info);
}

} // namespace armnnUtils
