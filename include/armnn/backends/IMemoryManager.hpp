#pragma once

#include <ulna/Export.hpp>

#include <memory>

namespace armnn
{

/// Owns the memory of a backend's managed tensor handles. A handle's life begins at Manage() and ends at Allocate(),
/// so handles whose lives do not overlap may share memory. They have it from Acquire() to Release().
class ULNA_API IMemoryManager
{
public:
    virtual ~IMemoryManager() = default;
    virtual void Acquire() = 0;
    virtual void Release() = 0;
};
using IMemoryManagerUniquePtr = std::unique_ptr<IMemoryManager>;

} // namespace armnn
