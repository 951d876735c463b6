#pragma once

#include <ulna/Types.hpp>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace ulna
{

class ITensorHandle;

struct MemoryRequirements
{
    std::uint64_t size = 0;
    std::uint64_t alignment = 1; ///< A power of two.
};

using DebugCallbackFunction = std::function<void(LayerGuid guid, unsigned slot, ITensorHandle* handle)>;

/// One layer, ready to run. Creation should be cheap, since it also happens for a plan that is only inspected: at
/// that time the handles have layouts, and no memory.
class IWorkload
{
public:
    virtual ~IWorkload() = default;

    /// Called before the first Execute(), and again whenever the arena has moved. The place to pack weights.
    virtual void PostAllocationConfigure() = 0;
    virtual void Execute() const = 0;

    virtual LayerGuid GetGuid() const = 0;
    virtual const std::string& GetName() const = 0;
    /// The routine that will run, for reports.
    virtual std::string GetKernelName() const { return "unnamed"; }

    /// False for a constant input that the workload reads through Port::constant. Its handle then gets no memory.
    virtual bool ReadsInputHandle(unsigned /*slot*/) const { return true; }

    /// Scratch memory, whose content does not last from one Execute() to the next.
    virtual std::optional<MemoryRequirements> GetMemoryRequirements() { return std::nullopt; }
    /// The memory manager passes the scratch: for host memory, its address.
    virtual void SetScratch(void* /*memory*/) {}

    /// A replacement has the layout of the handle that it replaces. A workload that supports this must ask its
    /// handles for their address on every Execute().
    virtual bool SupportsTensorHandleReplacement() const = 0;
    virtual void ReplaceInputTensorHandle(ITensorHandle* handle, unsigned slot) = 0;
    virtual void ReplaceOutputTensorHandle(ITensorHandle* handle, unsigned slot) = 0;

    /// For a workload that has tensors of its own to show. The engine reports every layer's outputs by itself.
    virtual void RegisterDebugCallback(const DebugCallbackFunction& /*callback*/) {}
};

} // namespace ulna
