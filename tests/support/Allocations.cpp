// Replaces the global allocation functions. Each form is given, since a sanitizer's own do not call one another.
#include "support/Allocations.hpp"

#include <ulna/Exceptions.hpp>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>
#include <string_view>
#include <utility>

namespace
{

std::atomic<std::size_t> allocations = 0;
std::atomic<std::size_t> deletions = 0;
/// The allocation that brings this to 0 fails.
thread_local std::size_t countdown = 0;

void* TryAllocate(std::size_t size, std::align_val_t alignment = {}) noexcept
{
    if (countdown > 0 && --countdown == 0)
        return nullptr;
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

void Free(void* memory) noexcept
{
    deletions += memory != nullptr;
    std::free(memory);
}

} // namespace

std::size_t ulna::test::CountAllocations() { return allocations; }
std::size_t ulna::test::CountLiveAllocations() { return allocations - deletions; }

std::size_t ulna::test::ForEachFailedAllocation(const std::function<void(const Attempt&)>& trial)
{
    std::size_t failures = 0;
    bool failed = false;
    const Attempt attempt = [&](const std::function<void()>& action) {
        countdown = failures + 1;
        try
        {
            action();
        }
        catch (const std::bad_alloc&)
        {
            // The caller learns of it through `failed`.
        }
        catch (const RuntimeException& error)
        {
            if (std::string_view(error.what()).find("out of memory") == std::string_view::npos)
                throw;
        }
        failed = std::exchange(countdown, 0) == 0;
    };
    for (;; ++failures)
    {
        trial(attempt);
        if (!failed)
            return failures;
    }
}

// clang-format off
#define ULNA_REPLACE(New, Delete)                                                                                      \
    void* operator New(std::size_t size) { return Allocate(size); }                                                    \
    void* operator New(std::size_t size, std::align_val_t to) { return Allocate(size, to); }                           \
    void* operator New(std::size_t size, const std::nothrow_t&) noexcept { return TryAllocate(size); }                 \
    void* operator New(std::size_t size, std::align_val_t to, const std::nothrow_t&) noexcept                          \
    {                                                                                                                  \
        return TryAllocate(size, to);                                                                                  \
    }                                                                                                                  \
    void operator Delete(void* memory) noexcept { Free(memory); }                                                      \
    void operator Delete(void* memory, std::size_t) noexcept { Free(memory); }                                         \
    void operator Delete(void* memory, std::align_val_t) noexcept { Free(memory); }                                    \
    void operator Delete(void* memory, std::size_t, std::align_val_t) noexcept { Free(memory); }
// clang-format on

ULNA_REPLACE(new, delete)
ULNA_REPLACE(new[], delete[])
