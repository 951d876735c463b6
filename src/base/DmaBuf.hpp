#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace ulna::platform
{

/// A shared mapping of a DMA-BUF, or of any other file descriptor that can be mapped. On some machines devices are not
/// coherent with the CPU's caches, so the CPU may touch the memory only between BeginAccess() and EndAccess().
class DmaBufMapping
{
public:
    enum class Access
    {
        Read,
        Write,
        ReadWrite,
    };
    enum class Descriptor
    {
        Borrow,    ///< The caller keeps it open for as long as the mapping lives.
        Duplicate, ///< The caller may close it.
    };

    /// The mapping is writable if the descriptor is.
    DmaBufMapping(int descriptor, std::uint64_t bytes, Descriptor use);
    /// Ends any access that is still open.
    ~DmaBufMapping();
    DmaBufMapping(const DmaBufMapping&) = delete;
    DmaBufMapping& operator=(const DmaBufMapping&) = delete;

    /// Null if the descriptor cannot be mapped.
    std::byte* GetMemory() const { return m_Memory; }
    bool IsWritable() const { return m_IsWritable; }
    /// The widest access that the descriptor allows.
    Access GetFullAccess() const { return m_IsWritable ? Access::ReadWrite : Access::Read; }

    /// Waits for the devices that use the buffer. Accesses may nest. Throws RuntimeException if the driver refuses.
    void BeginAccess(Access access);
    /// Ends an access that BeginAccess() began with the same argument. Does nothing if no such access is open.
    void EndAccess(Access access) noexcept;

private:
    int m_Descriptor;
    Descriptor m_Use;
    std::uint64_t m_Bytes;
    std::byte* m_Memory = nullptr;
    bool m_IsWritable = true;
    std::atomic<std::uint64_t> m_OpenAccesses[3] = {}; ///< By Access.
};

} // namespace ulna::platform
