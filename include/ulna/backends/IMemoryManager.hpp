#pragma once

#include <ulna/Export.hpp>
#include <ulna/backends/IWorkload.hpp>

#include <cstdint>
#include <string>

namespace ulna
{

/// Owns the arena of one memory space. The compiler decides every offset in it. Tensors (Arm NN's inter-layer pool) and
/// scratch (its intra-layer pool) share the same bytes over time. The engine calls it like this:
///
///     manager.Reserve(arenaBytes);
///     manager.Acquire();
///     manager.Bind(handle, offset); // For each tensor, and BindScratch() for each workload with scratch.
class ULNA_API IMemoryManager
{
public:
    virtual ~IMemoryManager() = default;

    /// Backends whose managers return the same name all use the first such manager, so those managers must be of the
    /// same class.
    virtual std::string GetMemorySpace() const = 0;

    /// What a managed handle needs, with any padding that workloads have asked for.
    virtual MemoryRequirements GetRequirements(const ITensorHandle& handle) const = 0;

    /// Makes the next Acquire() provide at least so many bytes.
    virtual void Reserve(std::uint64_t bytes) = 0;
    /// Allocates the arena if it is missing or too small. Whatever was bound must then be bound again.
    virtual void Acquire() = 0;
    virtual void Release() = 0;

    /// Places a managed handle at an offset in the arena.
    virtual void Bind(ITensorHandle& handle, std::uint64_t offset) = 0;
    /// Places a workload's scratch at an offset in the arena, by calling its SetScratch().
    virtual void BindScratch(IWorkload& workload, std::uint64_t offset) = 0;
};

} // namespace ulna
