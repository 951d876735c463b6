// Replaces the global allocation functions. Each form is given, since a sanitizer's own do not call one another.
#include "support/Allocations.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace
{

std::atomic<std::size_t> allocations = 0;

void* TryAllocate(std::size_t size, std::align_val_t alignment = {}) noexcept
{
    ++allocations;
    void* memory = nullptr;
    const std::size_t least = alignof(std::max_align_t);
    const int error = posix_memalign(&memory, std::max(static_cast<std::size_t>(alignment), least), size);
    return error == 0 ? memory : nullptr;
}

void* Allocate(std::size_t size, std::align_val_t alignment = {})
{
    if (void* memory = TryAllocate(size, alignment))
        return memory;
    throw std::bad_alloc();
}

} // namespace

std::size_t ulna::test::CountAllocations() { return allocations; }

// clang-format off
#define ULNA_REPLACE(New, Delete)                                                                                      \
    void* operator New(std::size_t size) { return Allocate(size); }                                                    \
    void* operator New(std::size_t size, std::align_val_t to) { return Allocate(size, to); }                           \
    void* operator New(std::size_t size, const std::nothrow_t&) noexcept { return TryAllocate(size); }                 \
    void* operator New(std::size_t size, std::align_val_t to, const std::nothrow_t&) noexcept                          \
    {                                                                                                                  \
        return TryAllocate(size, to);                                                                                  \
    }                                                                                                                  \
    void operator Delete(void* memory) noexcept { std::free(memory); }                                                 \
    void operator Delete(void* memory, std::size_t) noexcept { std::free(memory); }                                    \
    void operator Delete(void* memory, std::align_val_t) noexcept { std::free(memory); }                               \
    void operator Delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }
// clang-format on

ULNA_REPLACE(new, delete)
ULNA_REPLACE(new[], delete[])
