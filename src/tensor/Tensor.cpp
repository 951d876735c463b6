#include <ulna/Tensor.hpp>

#include "base/Format.hpp"
#include "base/Platform.hpp"

namespace ulna
{

void ConstTensor::RequireBytes(std::uint64_t bytes) const
{
    if (bytes != GetNumBytes())
        Throw<InvalidArgumentException>("{} takes {} bytes, but the vector holds {}", GetInfo(), GetNumBytes(), bytes);
}

OwnedTensor::OwnedTensor(const TensorInfo& info) : OwnedTensor(info, platform::Allocate(info.GetNumBytes())) {}

OwnedTensor::OwnedTensor(const TensorInfo& info, std::shared_ptr<void> memory)
    : Tensor(info, memory.get()), m_Owner(std::move(memory))
{}

} // namespace ulna
