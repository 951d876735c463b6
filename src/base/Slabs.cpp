#include "base/Slabs.hpp"

#include "base/Budget.hpp"
#include "base/Format.hpp"
#include "base/Platform.hpp"
#include "base/Rounding.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <utility>

namespace ulna::platform
{
namespace
{

constexpr std::size_t SlabBytes = 32 * HugePageBytes;
/// A smaller block would waste too much of its last page, and a larger one has huge pages of its own.
constexpr std::uint64_t LeastBlockBytes = std::uint64_t{32} * 1024;
constexpr std::uint64_t MostBlockBytes = 4 * HugePageBytes;
constexpr std::uint64_t BytesBeforeSlabs = 2 * HugePageBytes;

/// The result is aligned to a huge page. It takes no memory until it is touched.
std::shared_ptr<void> MapSlab()
{
    constexpr std::size_t size = SlabBytes + HugePageBytes;
    void* mapping = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        Throw<RuntimeException>("out of memory: cannot allocate {} bytes", size);
    std::byte* first = static_cast<std::byte*>(mapping) + -reinterpret_cast<std::uintptr_t>(mapping) % HugePageBytes;
    madvise(first, SlabBytes, MADV_HUGEPAGE);
    return {first, [mapping](void* /*first*/) { munmap(mapping, size); }};
}

} // namespace

std::shared_ptr<void> Slabs::Allocate(std::uint64_t bytes)
{
    if (bytes < LeastBlockBytes || bytes > MostBlockBytes || (m_TotalBytes += bytes) <= BytesBeforeSlabs)
        return AllocatePages(bytes);
    budget::Charge charge(bytes);
    static const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const std::size_t size = RoundUp(static_cast<std::size_t>(bytes), page);
    std::shared_ptr<void> slab = m_Slab.lock();
    if (!slab || size > static_cast<std::size_t>(m_End - m_Next))
    {
        if (slab)
            madvise(m_Next, static_cast<std::size_t>(m_End - m_Next), MADV_DONTNEED);
        m_Slab = slab = MapSlab();
        m_Next = static_cast<std::byte*>(slab.get());
        m_End = m_Next + SlabBytes;
    }
    std::byte* memory = std::exchange(m_Next, m_Next + size);
#ifdef MADV_POPULATE_WRITE
    madvise(memory, size, MADV_POPULATE_WRITE); // Where huge pages are off, this spares a fault for each page.
#endif
    // A deleter lasts as long as any weak pointer does, so it lets go of what it holds by itself.
    return {memory, [slab = std::move(slab), size, charge = std::move(charge)](void* block) mutable {
                madvise(block, size, MADV_DONTNEED);
                slab.reset();
                charge.Refund();
            }};
}

} // namespace ulna::platform
