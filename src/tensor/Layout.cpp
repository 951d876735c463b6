#include "tensor/Layout.hpp"

#include "base/Format.hpp"

namespace ulna
{
namespace
{

/// Types that compute::DataType lacks get an unsigned one of their size.
compute::DataType ToLayoutType(const TensorInfo& info)
{
    using Type = compute::DataType;
    switch (info.GetDataType())
    {
        case DataType::Float16: return Type::F16;
        case DataType::Float32: return Type::F32;
        case DataType::Float64: return Type::F64;
        case DataType::BFloat16: return Type::BFLOAT16;
        case DataType::QAsymmU8: return Type::QASYMM8;
        case DataType::QAsymmS8: return Type::QASYMM8_SIGNED;
        case DataType::QSymmS8: return info.HasPerAxisQuantization() ? Type::QSYMM8_PER_CHANNEL : Type::QSYMM8;
        case DataType::QSymmS16: return Type::QSYMM16;
        case DataType::Signed8: return Type::S8;
        case DataType::Signed16: return Type::S16;
        case DataType::Signed32: return Type::S32;
        case DataType::Signed64: return Type::S64;
        case DataType::Unsigned16: return Type::U16;
        case DataType::Unsigned32: return Type::U32;
        case DataType::Unsigned64:
        case DataType::Complex64: return Type::U64;
        default: return Type::U8;
    }
}

compute::DataLayout ToLayoutOrder(DataLayout layout)
{
    switch (layout)
    {
        case DataLayout::NCHW: return compute::DataLayout::NCHW;
        case DataLayout::NDHWC: return compute::DataLayout::NDHWC;
        case DataLayout::NCDHW: return compute::DataLayout::NCDHW;
        default: return compute::DataLayout::NHWC;
    }
}

void Describe(compute::TensorInfo& result, const TensorInfo& info, DataLayout layout)
{
    result.set_data_layout(ToLayoutOrder(layout)).set_are_values_constant(info.IsConstant());
    if (info.HasMultipleQuantizationScales())
        result.set_quantization_info(compute::QuantizationInfo(info.GetQuantizationScales()));
    else if (info.IsQuantized())
        result.set_quantization_info({info.GetQuantizationScale(), info.GetQuantizationOffset()});
}

} // namespace

compute::TensorShape ToLayoutShape(const TensorShape& shape)
{
    compute::TensorShape result(1U);
    const unsigned rank = shape.GetNumDimensions();
    for (unsigned axis = 0; axis < rank; ++axis)
        result.set(axis, shape[rank - 1 - axis], false);
    return result;
}

compute::Coordinates ToCoordinates(const TensorShape& shape, const unsigned* origin)
{
    compute::Coordinates result;
    const unsigned rank = shape.GetNumDimensions();
    for (unsigned axis = 0; axis < rank; ++axis)
        result.set(axis, static_cast<int>(origin[rank - 1 - axis]));
    return result;
}

compute::TensorInfo MakeDenseLayout(const TensorInfo& info, DataLayout layout)
{
    compute::TensorInfo result(ToLayoutShape(info.GetShape()), 1, ToLayoutType(info));
    Describe(result, info, layout);
    return result;
}

compute::TensorInfo MakeStridedLayout(const TensorInfo& info, const ByteStrides& strides, std::uint64_t offset,
                                      std::uint64_t totalSize)
{
    compute::Strides reversed;
    reversed.set(0, GetDataTypeSize(info.GetDataType()));
    const unsigned rank = info.GetNumDimensions();
    for (unsigned axis = 0; axis < rank; ++axis)
        reversed.set(axis, static_cast<std::uint64_t>(strides[rank - 1 - axis]));
    compute::TensorInfo result;
    result.init(ToLayoutShape(info.GetShape()), 1, ToLayoutType(info), reversed, offset, totalSize);
    Describe(result, info, DataLayout::NHWC);
    result.set_lock_paddings(true);
    return result;
}

ByteStrides ReadStrides(const TensorInfo& info, const compute::ITensorInfo& layout)
{
    const TensorShape& shape = info.GetShape();
    const unsigned size = GetDataTypeSize(info.GetDataType());
    unsigned rank = shape.GetNumDimensions();
    ByteStrides strides = {};
    bool matches = layout.element_size() == size * layout.num_channels();
    if (layout.num_channels() != 1)
    {
        matches = matches && rank > 0 && shape[rank - 1] == layout.num_channels();
        if (matches)
            strides[--rank] = size;
    }
    for (unsigned axis = 0; matches && axis < MaxNumOfTensorDimensions; ++axis)
    {
        matches = layout.dimension(axis) == (axis < rank ? shape[rank - 1 - axis] : 1);
        if (axis < rank)
            strides[rank - 1 - axis] = static_cast<std::int64_t>(layout.strides_in_bytes()[axis]);
    }
    if (!matches)
        Throw<InvalidArgumentException>("the tensor is {}, but its layout has the sizes [{}], innermost first, and "
                                        "elements of {} bytes",
                                        info, Join(layout.tensor_shape(), ","), layout.element_size());
    return strides;
}

} // namespace ulna
