#pragma once

#include <cstddef>

#include <sys/mman.h>
#include <unistd.h>

namespace ulna::test
{

/// Bytes that end, or else begin, at a page that faults when it is touched.
class FencedMemory
{
public:
    explicit FencedMemory(std::size_t bytes, bool atEnd = true)
    {
        const std::size_t inner = (bytes + m_Page - 1) / m_Page * m_Page;
        m_Size = inner + 2 * m_Page;
        m_Mapping = static_cast<std::byte*>(mmap(nullptr, m_Size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        mprotect(m_Mapping + m_Page, inner, PROT_READ | PROT_WRITE);
        m_First = m_Mapping + m_Page + (atEnd ? inner - bytes : 0);
    }
    ~FencedMemory() { munmap(m_Mapping, m_Size); }
    FencedMemory(const FencedMemory&) = delete;
    FencedMemory& operator=(const FencedMemory&) = delete;

    void* Get() const { return m_First; }
    void MakeReadOnly() const { mprotect(m_Mapping + m_Page, m_Size - 2 * m_Page, PROT_READ); }

private:
    std::size_t m_Page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    std::size_t m_Size;
    std::byte* m_Mapping;
    std::byte* m_First;
};

} // namespace ulna::test
