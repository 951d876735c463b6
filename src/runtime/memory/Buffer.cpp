#include "runtime/memory/Buffer.hpp"

#include "base/Platform.hpp"
#include "tensor/Layout.hpp"
#include "tensor/Strides.hpp"

#include <ulna/Exceptions.hpp>

namespace ulna
{

Buffer::Buffer(const ConstTensor& tensor)
    : memory(tensor.GetMemoryArea()), source(tensor.GetMemorySource()), span(tensor.GetNumBytes())
{
    if (!memory && span > 0)
        throw InvalidArgumentException("its memory is null");
    if (const compute::ITensorInfo* layout = tensor.GetLayout())
    {
        offset = layout->offset_first_element_in_bytes();
        if (const ByteStrides given = ReadStrides(tensor.GetInfo(), *layout); !IsDense(tensor.GetInfo(), given))
        {
            strides = given;
            span = SpanBytes(tensor.GetInfo(), given);
        }
    }
}

bool Buffer::MayOverlap(const Buffer& other) const
{
    if (source != other.source || span == 0 || other.span == 0)
        return false;
    if (source == MemorySource::DmaBuf &&
        !platform::AreSameFile(*static_cast<const int*>(memory), *static_cast<const int*>(other.memory)))
        return false;
    const auto start = [](const Buffer& buffer) {
        return (buffer.source == MemorySource::DmaBuf ? 0 : reinterpret_cast<std::uintptr_t>(buffer.memory)) +
               buffer.offset;
    };
    return start(*this) < start(other) + other.span && start(other) < start(*this) + span;
}

} // namespace ulna
