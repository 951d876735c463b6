#pragma once

#include <armnn/Types.hpp>
#include <armnn/utility/IgnoreUnused.hpp>
#include <ulna/Export.hpp>

#include <cstddef>

namespace armnn
{

/// The program's own source of working memory. Networks that run at once may call it at once.
class ULNA_API ICustomAllocator
{
public:
    virtual ~ICustomAllocator() = default;

    /// Null if there is not enough.
    virtual void* allocate(std::size_t size, std::size_t alignment) = 0;
    virtual void free(void* memory) = 0;

    /// The backends that run on the CPU use only an allocator that says Malloc.
    virtual MemorySource GetMemorySourceType() = 0;

    /// Ulna never calls it.
    virtual void* GetMemoryRegionAtOffset(void* /*buffer*/, std::size_t /*offset*/, std::size_t /*alignment*/ = 0)
    {
        throw UnimplementedException("this allocator has no GetMemoryRegionAtOffset");
    }
};

} // namespace armnn
