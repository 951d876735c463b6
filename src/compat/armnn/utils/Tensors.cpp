// The functions of armnnUtils on shapes and elements. Those on elements run CpuRef's kernels.
#include <armnnUtils/FloatingPointConverter.hpp>
#include <armnnUtils/Permute.hpp>
#include <armnnUtils/TensorUtils.hpp>
#include <armnnUtils/Transpose.hpp>

#include "readers/armnn/ops/Layers.hpp"
#include "tensor/Strides.hpp"

#include <armnn/backends/ITensorHandle.hpp>
#include <ulna/backends/Reference.hpp>

#include <span>

namespace armnnUtils
{
namespace
{

using namespace armnn;
using armnn::layers::Require;

PermutationVector Invert(const PermutationVector& mappings)
{
    PermutationVector::ArrayType inverse = {};
    for (unsigned axis = 0; axis < mappings.GetSize(); ++axis)
        inverse[mappings[axis]] = axis;
    return {inverse.data(), mappings.GetSize()};
}

void ConvertElements(const TensorInfo& info, const void* from, DataType type, void* to)
{
    Require(from && to, "cannot convert elements to or from a null pointer");
    ulna::ComputeReference(ulna::ConvertDescriptor{type}, {{info, from}}, {{{info.GetShape(), type}, to}});
}

TensorInfo VectorOf(std::size_t count, DataType type)
{
    return {ulna::compose::MakeShape({static_cast<std::int64_t>(count)}), type};
}

} // namespace

TensorShape TransposeTensorShape(const TensorShape& shape, const PermutationVector& mappings)
{
    Require(shape.GetNumDimensions() == mappings.GetSize(), "{} cannot be reordered by {} numbers", shape,
            mappings.GetSize());
    TensorShape result;
    for (const unsigned axis : mappings)
        result.Append(shape[axis]);
    return result;
}

TensorInfo TransposeTensorShape(const TensorInfo& info, const PermutationVector& mappings)
{
    TensorInfo result = info;
    result.SetShape(TransposeTensorShape(info.GetShape(), mappings));
    if (const ulna::OptionalAxis axis = info.GetQuantizationDim())
        result.SetQuantizationDim(Invert(mappings)[*axis]);
    return result;
}

void Transpose(const TensorShape& fromShape, const PermutationVector& mappings, const void* from, void* to,
               std::size_t elementSize)
{
    Require(from && to, "cannot reorder elements to or from a null pointer");
    const TensorShape toShape = TransposeTensorShape(fromShape, mappings);
    const auto size = static_cast<std::int64_t>(elementSize);
    const ulna::ByteStrides dense = ulna::DenseStrides(fromShape, size);
    ulna::ByteStrides walk = {};
    std::ranges::transform(mappings, walk.begin(), [&](unsigned axis) { return dense[axis]; });
    const ulna::LoopNest loops(toShape, {ulna::DenseStrides(toShape, size), walk});
    ulna::CopyRows(loops, size, to, from, 0, loops.Rows(), 0, loops.RowLength());
}

TensorShape Permuted(const TensorShape& shape, const PermutationVector& mappings)
{
    return TransposeTensorShape(shape, Invert(mappings));
}

TensorInfo Permuted(const TensorInfo& info, const PermutationVector& mappings)
{
    return TransposeTensorShape(info, Invert(mappings));
}

void Permute(const TensorShape& toShape, const PermutationVector& mappings, const void* from, void* to,
             std::size_t elementSize)
{
    Transpose(TransposeTensorShape(toShape, mappings), Invert(mappings), from, to, elementSize);
}

void FloatingPointConverter::ConvertFloat32To16(const float* from, std::size_t count, void* to)
{
    ConvertElements(VectorOf(count, DataType::Float32), from, DataType::Float16, to);
}

void FloatingPointConverter::ConvertFloat16To32(const void* from, std::size_t count, float* to)
{
    ConvertElements(VectorOf(count, DataType::Float16), from, DataType::Float32, to);
}

void FloatingPointConverter::ConvertFloat32ToBFloat16(const float* from, std::size_t count, void* to)
{
    ConvertElements(VectorOf(count, DataType::Float32), from, DataType::BFloat16, to);
}

void FloatingPointConverter::ConvertBFloat16ToFloat32(const void* from, std::size_t count, float* to)
{
    ConvertElements(VectorOf(count, DataType::BFloat16), from, DataType::Float32, to);
}

TensorShape GetTensorShape(unsigned batches, unsigned channels, unsigned height, unsigned width, DataLayout layout)
{
    Require(layout == DataLayout::NCHW || layout == DataLayout::NHWC, "{} has no four axes", GetDataLayoutName(layout));
    return layout == DataLayout::NCHW ? TensorShape{batches, channels, height, width}
                                      : TensorShape{batches, height, width, channels};
}

TensorInfo GetTensorInfo(unsigned batches, unsigned channels, unsigned height, unsigned width, DataLayout layout,
                         DataType type)
{
    return {GetTensorShape(batches, channels, height, width, layout), type};
}

TensorInfo GetTensorInfo(unsigned batches, unsigned channels, unsigned depth, unsigned height, unsigned width,
                         DataLayout layout, DataType type)
{
    Require(layout == DataLayout::NCDHW || layout == DataLayout::NDHWC, "{} has no depth", GetDataLayoutName(layout));
    return {layout == DataLayout::NCDHW ? TensorShape{batches, channels, depth, height, width}
                                        : TensorShape{batches, depth, height, width, channels},
            type};
}

TensorShape ReduceDims(const TensorShape& shape, unsigned rank)
{
    TensorShape result;
    unsigned left = shape.GetNumDimensions();
    for (const unsigned size : shape)
    {
        if (size == 1 && left > rank)
            --left;
        else
            result.Append(size);
    }
    return result;
}

TensorInfo ReduceDims(const TensorInfo& info, unsigned rank)
{
    TensorInfo result = info;
    result.SetShape(ReduceDims(info.GetShape(), rank));
    return result;
}

TensorShape ExpandDims(const TensorShape& shape, int axis)
{
    std::vector<unsigned> sizes(shape.begin(), shape.end());
    sizes.insert(sizes.begin() + GetUnsignedAxis(shape.GetNumDimensions() + 1, axis), 1);
    return ulna::compose::MakeShape(sizes);
}

TensorShape ExpandDimsToRank(const TensorShape& shape, unsigned rank) { return ulna::compose::RaiseRank(shape, rank); }

std::vector<unsigned> SqueezeDims(const TensorShape& shape)
{
    const TensorShape squeezed = ReduceDims(shape, 0);
    return {squeezed.begin(), squeezed.end()};
}

unsigned GetUnsignedAxis(unsigned rank, int axis) { return ulna::compose::NormalizeAxis(axis, rank); }

unsigned GetNumElementsBetween(const TensorShape& shape, unsigned first, unsigned last)
{
    Require(first <= last && last <= shape.GetNumDimensions(), "{} has no axes from {} to {}", shape, first, last);
    return static_cast<unsigned>(TensorShape(last - first, shape.begin() + first).GetNumElements());
}

unsigned GetNumElementsAfter(const TensorShape& shape, unsigned axis)
{
    return GetNumElementsBetween(shape, axis + 1, shape.GetNumDimensions());
}

std::pair<unsigned, std::vector<float>> GetPerAxisParams(const TensorInfo& info)
{
    return {GetNumElementsAfter(info.GetShape(), info.GetQuantizationDim().value()), info.GetQuantizationScales()};
}

std::pair<float, float> FindMinMax(ITensorHandle* handle)
{
    Require(handle && handle->GetShape().GetNumElements() > 0, "the tensor has no elements");
    const auto* first = static_cast<const float*>(handle->Map());
    const auto [least, most] = std::ranges::minmax(std::span(first, handle->GetShape().GetNumElements()));
    handle->Unmap();
    return {least, most};
}

std::unique_ptr<float[]> ToFloatArray(const std::vector<std::uint8_t>& bytes, const TensorInfo& info)
{
    Require(bytes.size() == info.GetNumBytes(), "{} bytes do not make {}", bytes.size(), info);
    auto floats = std::make_unique<float[]>(info.GetNumElements());
    const TensorInfo stored(info.GetShape(), ulna::compose::StoredType(info.GetDataType()));
    ConvertElements(stored, bytes.data(), DataType::Float32, floats.get());
    // Unlike Ulna's own conversion, this heeds the scale of an int32 tensor too.
    const unsigned run = info.HasMultipleQuantizationScales() ? GetPerAxisParams(info).first : 1;
    const std::vector<float> scales = info.GetQuantizationScales();
    for (std::uint64_t k = 0; k < info.GetNumElements(); ++k)
        floats[k] = (floats[k] - static_cast<float>(info.GetQuantizationOffset())) * scales[k / run % scales.size()];
    return floats;
}

} // namespace armnnUtils
