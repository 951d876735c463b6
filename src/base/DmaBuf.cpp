#include "base/DmaBuf.hpp"

#include "base/Format.hpp"

#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <linux/dma-buf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace ulna::platform
{
namespace
{

/// Returns 0 on success, and otherwise errno.
int SyncDmaBuf(int descriptor, std::uint64_t phase, DmaBufMapping::Access access)
{
    constexpr std::uint64_t directions[] = {DMA_BUF_SYNC_READ, DMA_BUF_SYNC_WRITE, DMA_BUF_SYNC_RW};
    dma_buf_sync request = {phase | directions[static_cast<int>(access)]};
    while (ioctl(descriptor, DMA_BUF_IOCTL_SYNC, &request) != 0)
    {
        // Ordinary files and shared memory do not support this ioctl, and need no synchronization.
        if (errno == ENOTTY || errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP)
            return 0;
        if (errno != EINTR && errno != EAGAIN)
            return errno;
    }
    return 0;
}

} // namespace

DmaBufMapping::DmaBufMapping(int descriptor, std::uint64_t bytes, Descriptor use)
    : m_Descriptor(use == Descriptor::Duplicate ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : descriptor), m_Use(use),
      m_Bytes(bytes)
{
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, m_Descriptor, 0);
    m_IsWritable = memory != MAP_FAILED;
    if (!m_IsWritable)
        memory = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, m_Descriptor, 0);
    m_Memory = memory == MAP_FAILED ? nullptr : static_cast<std::byte*>(memory);
}

DmaBufMapping::~DmaBufMapping()
{
    for (const Access access : {Access::Read, Access::Write, Access::ReadWrite})
        EndAccess(access);
    if (m_Memory)
        munmap(m_Memory, m_Bytes);
    if (m_Use == Descriptor::Duplicate && m_Descriptor >= 0)
        close(m_Descriptor);
}

void DmaBufMapping::BeginAccess(Access access)
{
    if (const int error = SyncDmaBuf(m_Descriptor, DMA_BUF_SYNC_START, access))
        Throw<RuntimeException>("the driver of a DMA-BUF does not give the CPU access to it: {}",
                                std::generic_category().message(error));
    ++m_OpenAccesses[static_cast<int>(access)];
}

void DmaBufMapping::EndAccess(Access access) noexcept
{
    std::atomic<std::uint64_t>& open = m_OpenAccesses[static_cast<int>(access)];
    std::uint64_t count = open;
    while (count > 0 && !open.compare_exchange_weak(count, count - 1))
        continue;
    if (count > 0)
        SyncDmaBuf(m_Descriptor, DMA_BUF_SYNC_END, access);
}

} // namespace ulna::platform
