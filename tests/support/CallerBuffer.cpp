#include "support/CallerBuffer.hpp"

#include "tensor/Layout.hpp"
#include "tensor/Strides.hpp"

#include <algorithm>
#include <cstring>

namespace ulna::test
{
namespace
{

constexpr std::uint64_t GuardBytes = 128;
/// Four of them are a NaN, so a kernel that reads a gap spoils its result.
constexpr unsigned char Guard = 0xFF;

unsigned char* BytesOf(const Tensor& tensor) { return static_cast<unsigned char*>(tensor.GetMemoryArea()); }

} // namespace

CallerBuffer::CallerBuffer(const TensorShape& shape, const Arrangement& arrangement, TensorInfo like)
    : m_Info(std::move(like)), m_NeedsLayout(arrangement.gap + arrangement.offset > 0),
      m_Start(GuardBytes + arrangement.shift), m_First(m_Start + arrangement.offset)
{
    m_Info.SetShape(shape);
    std::int64_t stride = GetDataTypeSize(m_Info.GetDataType());
    for (unsigned axis = shape.GetNumDimensions(); axis-- > 0;)
    {
        m_Strides[axis] = stride + (axis == arrangement.gapAxis ? arrangement.gap : 0);
        stride = m_Strides[axis] * std::max(shape[axis], 1U);
    }
    const std::uint64_t size = arrangement.offset + SpanBytes(m_Info, m_Strides);
    m_Layout = MakeStridedLayout(m_Info, m_Strides, arrangement.offset, size);
    m_Memory = OwnedTensor({{static_cast<unsigned>(m_Start + size + GuardBytes)}, DataType::Unsigned8});
    std::memset(BytesOf(m_Memory), Guard, m_Memory.GetNumBytes());
}

Tensor CallerBuffer::Get() const
{
    Tensor tensor(m_Info, BytesOf(m_Memory) + m_Start);
    tensor.SetLayout(m_NeedsLayout ? &m_Layout : nullptr);
    return tensor;
}

void CallerBuffer::CopyFrom(const void* elements)
{
    CopyStrided(m_Info, BytesOf(m_Memory) + m_First, m_Strides, elements, DenseStrides(m_Info));
}

void CallerBuffer::CopyTo(void* elements) const
{
    CopyStrided(m_Info, elements, DenseStrides(m_Info), BytesOf(m_Memory) + m_First, m_Strides);
}

Floats CallerBuffer::Read() const
{
    Floats elements(m_Info.GetNumElements());
    CopyTo(elements.data());
    return elements;
}

bool CallerBuffer::AreGuardsIntact() const
{
    std::vector<unsigned char> bytes(BytesOf(m_Memory), BytesOf(m_Memory) + m_Memory.GetNumBytes());
    const std::vector<unsigned char> guards(bytes.size(), Guard);
    CopyStrided(m_Info, bytes.data() + m_First, m_Strides, guards.data(), {});
    return bytes == guards;
}

} // namespace ulna::test
