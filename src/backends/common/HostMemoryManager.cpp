#include <ulna/backends/HostMemory.hpp>

#include "base/Format.hpp"
#include "base/Platform.hpp"

#include <algorithm>

namespace ulna
{
namespace
{

/// The largest alignment that a workload may request for its scratch.
constexpr std::uint64_t ArenaAlignment = 4096;

template <typename Host, typename Handle>
Host& AsHost(Handle& handle)
{
    // Each resize asks about many handles, and comparing the types is several times quicker than the cast.
    auto* host = typeid(handle) == typeid(Host) ? static_cast<Host*>(&handle) : dynamic_cast<Host*>(&handle);
    if (!host || handle.GetParent())
        throw InvalidArgumentException("the host memory manager takes only HostTensorHandles that are not views");
    return *host;
}

} // namespace

MemoryRequirements HostMemoryManager::GetRequirements(const ITensorHandle& handle) const
{
    return {AsHost<const HostTensorHandle>(handle).GetRootBytes(), platform::MemoryAlignment};
}

void HostMemoryManager::Reserve(std::uint64_t bytes) { m_Reserved = std::max(m_Reserved, bytes); }

void HostMemoryManager::Acquire()
{
    if (m_Arena && m_Acquired >= m_Reserved)
        return;
    // Free the old arena first, so that the two are never resident together. If the allocation fails, the reservation
    // is dropped.
    const std::uint64_t wanted = std::exchange(m_Reserved, m_Acquired);
    Release();
    const std::uint64_t bytes = std::max(wanted, wanted + ArenaAlignment);
    const std::shared_ptr<void> memory = m_Allocator ? m_Allocator(bytes) : platform::AllocatePages(bytes);
    if (!memory)
        Throw<RuntimeException>("out of memory: the program's allocator cannot give {} bytes", bytes);
    const std::uint64_t skip = -reinterpret_cast<std::uintptr_t>(memory.get()) % ArenaAlignment;
    m_Arena = {memory, static_cast<std::byte*>(memory.get()) + skip};
    m_Acquired = m_Reserved = wanted;
}

void HostMemoryManager::Release()
{
    m_Arena = nullptr;
    m_Acquired = 0;
}

std::byte* HostMemoryManager::GetRange(std::uint64_t offset, std::uint64_t bytes) const
{
    if (!m_Arena || offset > m_Acquired || bytes > m_Acquired - offset)
        Throw<InvalidArgumentException>("{} bytes at offset {} lie outside the {} acquired", bytes, offset, m_Acquired);
    return GetArena() + offset;
}

void HostMemoryManager::Bind(ITensorHandle& handle, std::uint64_t offset)
{
    auto& host = AsHost<HostTensorHandle>(handle);
    std::shared_ptr<const HostMemoryManager> self = host.m_Manager.lock();
    if (self.get() != this)
        throw InvalidArgumentException("this tensor handle is not managed by this memory manager");
    GetRange(offset, host.GetRootBytes());
    host.FixPadding();
    host.m_BoundTo = std::move(self);
    host.m_ArenaOffset = offset;
}

void HostMemoryManager::BindScratch(IWorkload& workload, std::uint64_t offset)
{
    const MemoryRequirements needs = workload.GetMemoryRequirements().value_or(MemoryRequirements{});
    if (needs.alignment > ArenaAlignment)
        Throw<InvalidArgumentException>("workload '{}' asks for scratch with an alignment of {}, but the limit is {}",
                                        workload.GetName(), needs.alignment, ArenaAlignment);
    workload.SetScratch(GetRange(offset, needs.size));
}

} // namespace ulna
