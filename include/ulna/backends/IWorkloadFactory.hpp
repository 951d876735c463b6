#pragma once

#include <ulna/Export.hpp>
#include <ulna/backends/IMemoryManager.hpp>
#include <ulna/backends/Layer.hpp>
#include <ulna/backends/ThreadPool.hpp>
#include <ulna/backends/WeightStore.hpp>
#include <ulna/backends/Workload.hpp>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace ulna
{

/// The engine's resources that a backend may use. The defaults suit an application that uses a factory directly.
struct WorkloadContext
{
    std::shared_ptr<WeightStore> weights = std::make_shared<WeightStore>();
    std::shared_ptr<ThreadPool> threads = std::make_shared<ThreadPool>(1);
    std::shared_ptr<IMemoryManager> memory = {};
    /// The user's settings for this backend, without the "BackendId." before each key.
    std::map<std::string, std::string> options = {};
    /// EngineOptions::precision. With Float16, a backend may round the weights and tensors of float32 layers that are
    /// not strict. See also RoundsToFloat16().
    DataType precision = DataType::Float32;
};

enum class PortSide
{
    Input,
    Output,
};

class ULNA_API IWorkloadFactory
{
public:
    using Maker = std::function<std::unique_ptr<IWorkload>(const QueueDescriptor&, const WorkloadInfo&)>;

    /// The result of Select(): either a function that makes the layer's workload, or the reason why the layer is
    /// unsupported.
    struct Selection
    {
        Maker make;
        std::string reason;

        static Selection Refuse(std::string why) { return {nullptr, std::move(why)}; }
    };

    virtual ~IWorkloadFactory() = default;

    virtual const BackendId& GetBackendId() const = 0;

    /// `dataType`, if given, stands in for the type of every float tensor of the layer.
    bool IsLayerSupported(const Layer& layer, std::optional<DataType> dataType, std::string& reasonIfUnsupported) const;
    /// Throws UnimplementedException, with the reason, for a layer that is not supported.
    std::unique_ptr<IWorkload> CreateWorkload(const Layer& layer, const QueueDescriptor& descriptor,
                                              const WorkloadInfo& info) const;

    /// If true, each layer that the model has in float16 is offered to Select() with float16 tensors and constants, and
    /// in float32 only if that is refused. Otherwise it is offered in float32 alone. The float16 result is defined as
    /// the float32 one, rounded.
    virtual bool ComputesInFloat16() const { return false; }
    /// If true, float32 convolutions and matrix products, and the simple layers between them, are offered in float16 in
    /// the same way. Return it only where WorkloadContext::precision is Float16.
    virtual bool RoundsToFloat16() const { return false; }

    /// Whether the layer's workload can take a tensor that is not dense at that port.
    virtual bool SupportsStrides(const Layer& /*layer*/, PortSide /*side*/, unsigned /*slot*/,
                                 const ByteStrides& /*strides*/) const
    {
        return false;
    }
    /// Whether the layer's only output may overwrite that input, which has its shape and size.
    virtual bool SupportsInPlace(const Layer& layer, unsigned /*slot*/) const
    {
        return layer.GetKind() == LayerKind::Unary || layer.GetKind() == LayerKind::Binary;
    }

    /// Whether its workloads and its backend's handles implement Resize(). If all of an engine's backends do, one plan
    /// serves inputs of many sizes. Otherwise each set of sizes is placed, fused and planned by itself.
    virtual bool SupportsResizing() const { return false; }

    /// For a backend that queues its work. The engine calls this after each sequence of consecutive workloads on this
    /// backend, even if one failed. When it returns, the device must have finished with all the memory that it imported
    /// or exported. It should throw any errors that the device has found.
    virtual void Synchronize() const {}

    // The engine uses these only for a backend that has no handle factory. The defaults give plain host memory.
    virtual bool SupportsSubTensors() const { return false; }
    virtual std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle& parent, const TensorShape& shape,
                                                                 const unsigned* origin) const;
    virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout,
                                                              bool isMemoryManaged = true) const;
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, bool isMemoryManaged = true) const
    {
        return CreateTensorHandle(info, DataLayout::NHWC, isMemoryManaged);
    }

protected:
    /// Decides whether a layer is supported, and how to make its workload. Both IsLayerSupported() and CreateWorkload()
    /// call this, so they cannot disagree. The maker is only ever called while `layer` is alive.
    ///
    ///     if (layer.GetKind() != ulna::LayerKind::Unary)
    ///         return Selection::Refuse("it runs only unary layers");
    ///     const ulna::UnaryDescriptor unary = *layer.As<ulna::UnaryDescriptor>();
    ///     return {[unary](const ulna::QueueDescriptor& queue, const ulna::WorkloadInfo& info) {
    ///         return std::make_unique<MyWorkload>(MyQueue{queue, unary}, info);
    ///     }, ""};
    virtual Selection Select(const Layer& layer) const = 0;
};

} // namespace ulna
