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

CallerBuffer::CallerBuffer(const TensorShape& shape, const Arrangement& arrangement)
    : m_Info(F32(shape)), m_NeedsLayout(arrangement.gap + arrangement.offset > 0),
      m_Start(GuardBytes + arrangement.shift), m_First(m_Start + arrangement.offset)
{
    std::int64_t stride = sizeof(float);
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

void CallerBuffer::Write(const Floats& elements)
{
    CopyStrided(m_Info, BytesOf(m_Memory) + m_First, m_Strides, elements.data(), DenseStrides(m_Info));
}

Floats CallerBuffer::Read() const
{
    Floats elements(m_Info.GetNumElements());
    CopyStrided(m_Info, elements.data(), DenseStrides(m_Info), BytesOf(m_Memory) + m_First, m_Strides);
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
