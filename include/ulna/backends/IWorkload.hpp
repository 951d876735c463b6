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
class Layer;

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
    /// If not 0, a convolution or a matrix product adds at most so many terms in `sums`, and those totals in float32.
    unsigned longestSum = 0;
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
    /// Adapts the workload to new sizes, if its factory SupportsResizing(). `layer` is the one that it was made from,
    /// with new sizes in its ports, its descriptor and its parts. Its descriptors are edited in place, so a
    /// copy of its Operation shows the new sizes too. Types, ranks and constants stay the same, and so does
    /// each size that was 0 or 1, while every other size is still at least 2. The handles already have their new shapes
    /// and strides, though perhaps no memory. A tensor that is a view may become dense, or stop being dense.
    ///
    /// It may be called at any time between runs, even before the first PostAllocationConfigure(), which follows it
    /// again before the next Execute(). Together they should take about a microsecond, and must not pack a weight
    /// again. The engine then asks for the scratch requirements afresh.
    ///
    /// Returns false if the workload cannot take these sizes or strides, or if a new one would serve them much better.
    /// The engine then uses another plan, and does not run this workload until a later Resize() has succeeded.
    virtual bool Resize(const Layer& /*layer*/) { return false; }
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
    /// For profiles: 2, say, if the workload packs that constant input in a type of half its own size.
    virtual unsigned GetCompression(unsigned /*slot*/) const { return 1; }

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
