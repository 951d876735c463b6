#include "compat/tflite/c_api/TensorSlot.hpp"

#include <algorithm>
#include <cstring>

namespace ulna::c_api
{
namespace
{

TfLiteType ToTfLiteType(DataType type)
{
    switch (type)
    {
        case DataType::Float16: return kTfLiteFloat16;
        case DataType::BFloat16: return kTfLiteBFloat16;
        case DataType::Float32: return kTfLiteFloat32;
        case DataType::Float64: return kTfLiteFloat64;
        case DataType::Complex64: return kTfLiteComplex64;
        case DataType::Boolean: return kTfLiteBool;
        case DataType::QSymmS4: return kTfLiteInt4;
        case DataType::QSymmS8:
        case DataType::QAsymmS8:
        case DataType::Signed8: return kTfLiteInt8;
        case DataType::QAsymmU8:
        case DataType::Unsigned8: return kTfLiteUInt8;
        case DataType::QSymmS16:
        case DataType::Signed16: return kTfLiteInt16;
        case DataType::Unsigned16: return kTfLiteUInt16;
        case DataType::Signed32: return kTfLiteInt32;
        case DataType::Unsigned32: return kTfLiteUInt32;
        case DataType::Signed64: return kTfLiteInt64;
        case DataType::Unsigned64: return kTfLiteUInt64;
    }
    return kTfLiteNoType;
}

template <typename Array, typename Element>
Array* MakeArray(Array* (*create)(int), const std::vector<Element>& elements)
{
    Array* array = create(static_cast<int>(elements.size()));
    if (!array)
        throw std::bad_alloc();
    std::ranges::copy(elements, +array->data);
    return array;
}

} // namespace

TensorSlot::TensorSlot(const internal::TfLiteFile::Tensor& declared, const Reporter& reporter)
    : m_Declared(declared), m_Sizes(MakeArray(TfLiteIntArrayCreate, std::vector<int>(MaxNumOfTensorDimensions))),
      m_Signature(MakeArray(TfLiteIntArrayCreate, declared.shapeSignature))
{
    m_Struct.name = declared.name.c_str();
    m_Struct.dims = m_Sizes.get();
    m_Struct.dims_signature = m_Signature.get();
    m_Struct.allocation = &reporter;
    m_Struct.allocation_type = declared.isVariable ? kTfLiteArenaRwPersistent : kTfLiteArenaRw;
    m_Struct.buffer_handle = kTfLiteNullBufferHandle;
    m_Struct.is_variable = declared.isVariable;
    DescribeQuantization();
    SetInfo(declared.info);
    if (declared.constant && declared.isNumeric)
    {
        m_Constant = declared.constant->Read();
        m_Struct.data.raw_const = static_cast<const char*>(m_Constant.get());
        m_Struct.allocation_type = kTfLiteMmapRo;
    }
}

void TensorSlot::DescribeQuantization()
{
    if (m_Declared.scales.empty())
        return;
    m_Scales.reset(MakeArray(TfLiteFloatArrayCreate, m_Declared.scales));
    m_ZeroPoints.reset(MakeArray(TfLiteIntArrayCreate, m_Declared.zeroPoints));
    m_Affine = {m_Scales.get(), m_ZeroPoints.get(), static_cast<std::int32_t>(m_Declared.quantizedAxis)};
    m_Struct.quantization = {kTfLiteAffineQuantization, &m_Affine};
    if (m_Declared.scales.size() == 1)
        m_Struct.params = {m_Declared.scales[0], m_Declared.zeroPoints[0]};
}

void TensorSlot::SetInfo(const TensorInfo& info)
{
    if (!std::ranges::all_of(info.GetShape(), [](unsigned size) { return std::in_range<int>(size); }))
        Throw<RuntimeException>("'{}' is {}, but the C API's sizes must fit in an int", m_Declared.name, info);
    m_Struct.bytes = info.GetNumBytes(); // It may throw, so it comes first.
    m_Struct.type = m_Declared.isNumeric ? ToTfLiteType(info.GetDataType()) : kTfLiteNoType;
    m_Struct.data.data = nullptr;
    m_Sizes->size = static_cast<int>(info.GetNumDimensions());
    std::ranges::copy(info.GetShape(), +m_Sizes->data);
    m_Info = info;
}

void TensorSlot::Allocate(bool isDynamic)
{
    if (m_CallersMemory)
    {
        if (m_CallersMemory->bytes < m_Struct.bytes)
            Throw<InvalidArgumentException>("'{}' is {} and needs {} bytes, but its custom allocation has {}",
                                            m_Declared.name, m_Info, m_Struct.bytes, m_CallersMemory->bytes);
        m_Struct.data.data = m_CallersMemory->data;
        return;
    }
    if (!m_Memory.GetMemoryArea() || m_Memory.GetNumBytes() < m_Struct.bytes)
    {
        // An empty tensor gets memory too, since bindings take a null pointer to mean that it is not allocated.
        m_Memory = OwnedTensor(m_Struct.bytes > 0 ? m_Info : TensorInfo({1}, DataType::Unsigned8));
        std::memset(m_Memory.GetMemoryArea(), 0, m_Memory.GetNumBytes());
    }
    m_Struct.data.data = m_Memory.GetMemoryArea();
    m_Struct.allocation_type = isDynamic ? kTfLiteDynamic : kTfLiteArenaRw;
}

void TensorSlot::UseCallersMemory(const TfLiteCustomAllocation& memory)
{
    m_CallersMemory = memory;
    m_Memory = {};
    m_Struct.data.data = memory.bytes >= m_Struct.bytes ? memory.data : nullptr;
    m_Struct.allocation_type = kTfLiteCustom;
}

Reporter TensorSlot::FindReporter(const TfLiteTensor* tensor)
{
    return tensor && tensor->allocation ? *static_cast<const Reporter*>(tensor->allocation) : Reporter();
}

} // namespace ulna::c_api
