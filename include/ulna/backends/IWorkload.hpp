#pragma once

#include <ulna/Export.hpp>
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

/// The liberties that a workload takes, from which `ulna verify` derives its tolerances. The defaults promise CpuRef's
/// integers, and floats that differ from CpuRef's only by the roundings of float32.
struct Precision
{
    DataType floats = DataType::Float32; ///< What it rounds float32 operands and results to: Float16, say.
    DataType sums = DataType::Float32;   ///< What it keeps their running sums in.
    /// How many steps the result of each quantized layer that rescales may be from CpuRef's.
    unsigned steps = 0;
    /// If not 0, its float products round their data to so many bits, over the range of each row of a matrix or of
    /// each image. One element that is not finite then makes NaN of all that its row or image gives.
    unsigned dataBits = 0;
    /// Its float convolutions transform tiles of so many output pixels a side, as Winograd's do. The roundings are
    /// then those of the largest data in a tile, and `tileGain` times as large as a plain sum's.
    unsigned tile = 0;
    float tileGain = 1;
};

using DebugCallbackFunction = std::function<void(LayerGuid guid, unsigned slot, ITensorHandle* handle)>;

/// One layer, ready to run. Creation should be cheap, since it also happens for a plan that is only inspected: at
/// that time the handles have layouts, and no memory.
class ULNA_API IWorkload
{
public:
    virtual ~IWorkload() = default;

    /// Called before the first Execute(), and again whenever the arena has moved. The place to pack weights.
    virtual void PostAllocationConfigure() = 0;
    /// A device's workload may only queue its work. See IWorkloadFactory::Synchronize().
    virtual void Execute() const = 0;
    /// Called in place of Execute() while profiling. A workload that queues its work waits for it here, and gives the
    /// nanoseconds that it took on the device. Otherwise the engine times the call.
    virtual std::optional<std::int64_t> ExecuteTimed() const
    {
        Execute();
        return std::nullopt;
    }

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

    /// For all the parts of a fused or precompiled layer. It is asked after Execute().
    virtual Precision GetPrecision() const { return {}; }
};

} // namespace ulna
