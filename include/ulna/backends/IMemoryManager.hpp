#pragma once

#include <ulna/Export.hpp>
#include <ulna/backends/IWorkload.hpp>

#include <cstdint>
#include <string>

namespace ulna
{

/// Owns the arena of one memory space. The compiler decides every offset in it, for two pools that share its bytes
/// over time: the inter-layer pool of tensors, and the intra-layer pool of scratch.
class ULNA_API IMemoryManager
{
public:
    virtual ~IMemoryManager() = default;

    /// Backends whose managers give the same name share the first one's, so those must be of one class.
    virtual std::string GetMemorySpace() const = 0;

    /// What a managed handle needs, with any padding that workloads have asked for.
    virtual MemoryRequirements GetRequirements(const ITensorHandle& handle) const = 0;

    /// Makes the next Acquire() provide at least so many bytes.
    virtual void Reserve(std::uint64_t bytes) = 0;
    /// Allocates the arena if it is missing or too small. Whatever was bound must then be bound again.
    virtual void Acquire() = 0;
    virtual void Release() = 0;

    /// The inter-layer pool.
    virtual void Bind(ITensorHandle& handle, std::uint64_t offset) = 0;
    /// The intra-layer pool.
    virtual void BindScratch(IWorkload& workload, std::uint64_t offset) = 0;
};

} // namespace ulna
