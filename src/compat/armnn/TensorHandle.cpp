#include <armnn/backends/TensorHandle.hpp>

#include "base/Format.hpp"

#include <cstring>

namespace armnn
{
namespace
{

void Copy(void* to, const void* from, const TensorInfo& info)
{
    if (info.GetNumBytes() == 0)
        return;
    if (!to || !from)
        ulna::Throw<InvalidArgumentException>("cannot copy {} to or from a null pointer", info);
    std::memcpy(to, from, info.GetNumBytes());
}

} // namespace

TensorShape GetUnpaddedTensorStrides(const TensorInfo& info)
{
    TensorShape strides = info.GetShape();
    unsigned bytes = GetDataTypeSize(info.GetDataType());
    for (unsigned axis = strides.GetNumDimensions(); axis-- > 0;)
        bytes *= std::exchange(strides[axis], bytes);
    return strides;
}

void ConstTensorHandle::CopyInFrom(const void*) { throw InvalidArgumentException("the tensor handle is constant"); }

void ConstTensorHandle::CopyOutTo(void* memory) const { Copy(memory, Map(), GetTensorInfo()); }

void TensorHandle::CopyInFrom(const void* memory) { Copy(Map(), memory, GetTensorInfo()); }

ScopedTensorHandle::ScopedTensorHandle(const ConstTensor& tensor) : ScopedTensorHandle(tensor.GetInfo())
{
    if (!tensor.GetMemoryArea())
        return;
    ScopedTensorHandle::Allocate();
    TensorHandle::CopyInFrom(tensor.GetMemoryArea());
}

void ScopedTensorHandle::Allocate()
{
    if (!Map())
        m_Tensor = m_Owner = ulna::OwnedTensor(GetTensorInfo());
}

} // namespace armnn
