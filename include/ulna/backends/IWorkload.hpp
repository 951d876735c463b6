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

/// The arithmetic precision of a workload, from which `ulna verify` derives its tolerances. The defaults promise
/// integer results identical to CpuRef's, and float results that differ only by float32 rounding.
struct Precision
{
    /// The type that float32 operands and results are rounded to, such as Float16.
    DataType floats = DataType::Float32;
    DataType sums = DataType::Float32; ///< The type of their accumulators.
    /// By how many quantized units the result of each layer that requantizes may differ from CpuRef's.
    unsigned steps = 0;
    /// If not 0, its float convolutions and matrix products dynamically quantize their input to this many bits, over
    /// the range of each matrix row or each image. A single non-finite element then turns all the results of its row or
    /// image into NaN.
    unsigned dataBits = 0;
    /// If not 0, its float convolutions transform tiles of this many output pixels per side, as Winograd's do. Rounding
    /// errors are then relative to the largest input in a tile, and `tileGain` times as large as in a direct sum.
    unsigned tile = 0;
    float tileGain = 1;
};

using DebugCallbackFunction = std::function<void(LayerGuid guid, unsigned slot, ITensorHandle* handle)>;

/// One layer, ready to run. Creating a workload should be cheap, because that also happens for a plan that is only
/// inspected. At that time the handles have layouts but no memory. Most workloads derive from a class in Workload.hpp,
/// which has an example.
class ULNA_API IWorkload
{
public:
    virtual ~IWorkload() = default;

    /// Called before the first Execute(), and again whenever the arena has moved. Pack weights here.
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
    /// The memory manager calls this to provide the scratch. For host memory, `memory` is its address.
    virtual void SetScratch(void* /*memory*/) {}

    /// A replacement has the layout of the handle that it replaces. A workload that supports this must ask its
    /// handles for their address on every Execute().
    virtual bool SupportsTensorHandleReplacement() const = 0;
    virtual void ReplaceInputTensorHandle(ITensorHandle* handle, unsigned slot) = 0;
    virtual void ReplaceOutputTensorHandle(ITensorHandle* handle, unsigned slot) = 0;

    /// For a workload that has internal tensors to report. The engine reports every layer's outputs by itself.
    virtual void RegisterDebugCallback(const DebugCallbackFunction& /*callback*/) {}

    /// The precision of the whole workload, including every part of a fused or precompiled layer. It is asked after
    /// Execute().
    virtual Precision GetPrecision() const { return {}; }
};

} // namespace ulna
