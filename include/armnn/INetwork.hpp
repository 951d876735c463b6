// Building a network layer by layer. Optimizer.hpp has what comes next.
#pragma once

#include <armnn/Descriptors.hpp>
#include <armnn/IStrategy.hpp>
#include <armnn/Logging.hpp>
#include <armnn/LstmParams.hpp>
#include <armnn/Optimizer.hpp>
#include <armnn/Optional.hpp>
#include <armnn/backends/TensorHandle.hpp>
#include <ulna/Export.hpp>

#include <functional>
#include <memory>
#include <vector>

namespace armnn
{

class IOutputSlot;
class NetworkImpl;

class ULNA_API IInputSlot
{
public:
    /// Null if it has none.
    virtual const IOutputSlot* GetConnection() const = 0;
    virtual IOutputSlot* GetConnection() = 0;
    virtual const IConnectableLayer& GetOwningIConnectableLayer() const = 0;
    virtual IConnectableLayer& GetOwningIConnectableLayer() = 0;
    virtual unsigned GetSlotIndex() const = 0;

    /// Makes the layer see its input's bytes with another shape or quantization.
    virtual void SetTensorInfo(const TensorInfo& info) = 0;
    /// Its own if it has one, and otherwise its connection's.
    virtual const TensorInfo& GetTensorInfo() const = 0;
    virtual bool IsTensorInfoSet() const = 0;
    virtual bool IsTensorInfoOverridden() const = 0;

protected:
    ~IInputSlot() = default;
};

class ULNA_API IOutputSlot
{
public:
    virtual unsigned GetNumConnections() const = 0;
    virtual const IInputSlot* GetConnection(unsigned index) const = 0;
    virtual IInputSlot* GetConnection(unsigned index) = 0;
    /// Returns the connection's index. Throws InvalidArgumentException if the slot is taken, or of another network.
    virtual int Connect(IInputSlot& destination) = 0;
    virtual void Disconnect(IInputSlot& destination) = 0;

    virtual void SetTensorInfo(const TensorInfo& info) = 0;
    virtual const TensorInfo& GetTensorInfo() const = 0;
    virtual bool IsTensorInfoSet() const = 0;

    virtual unsigned CalculateIndexOnOwner() const = 0;
    virtual LayerGuid GetOwningLayerGuid() const = 0;
    virtual const IConnectableLayer& GetOwningIConnectableLayer() const = 0;
    virtual IConnectableLayer& GetOwningIConnectableLayer() = 0;

protected:
    ~IOutputSlot() = default;
};

/// It lives as long as its network.
class ULNA_API IConnectableLayer
{
public:
    using ConstantTensors = std::vector<std::reference_wrapper<std::shared_ptr<ConstTensorHandle>>>;
    using ImmutableConstantTensors = std::vector<std::reference_wrapper<const std::shared_ptr<ConstTensorHandle>>>;

    virtual const char* GetName() const = 0;
    virtual LayerGuid GetGuid() const = 0;
    virtual LayerType GetType() const = 0;
    virtual const BaseDescriptor& GetParameters() const = 0;
    /// The tensors that it was given as arguments. One that was left out is null.
    virtual ConstantTensors GetConstantTensorsByRef() = 0;
    virtual ImmutableConstantTensors GetConstantTensorsByRef() const = 0;

    virtual unsigned GetNumInputSlots() const = 0;
    virtual unsigned GetNumOutputSlots() const = 0;
    /// These throw InvalidArgumentException if there is no such slot.
    virtual const IInputSlot& GetInputSlot(unsigned index) const = 0;
    virtual IInputSlot& GetInputSlot(unsigned index) = 0;
    virtual const IOutputSlot& GetOutputSlot(unsigned index) const = 0;
    virtual IOutputSlot& GetOutputSlot(unsigned index) = 0;

    /// From the shapes of its inputs, which those of its weights may follow.
    virtual std::vector<TensorShape> InferOutputShapes(const std::vector<TensorShape>& inputShapes) const = 0;
    virtual void ExecuteStrategy(IStrategy& strategy) const = 0;

    /// Neither moves the layer: each primitive goes to the first backend in the list that takes it.
    virtual void BackendSelectionHint(Optional<BackendId> backend) = 0;
    virtual void SetBackendId(const BackendId& backend) = 0;

protected:
    ~IConnectableLayer() = default;
};

class INetwork;
using INetworkPtr = std::unique_ptr<INetwork, void (*)(INetwork*)>;
using CompiledBlobDeleter = std::function<void(const void*)>;
using CompiledBlobPtr = std::unique_ptr<void, CompiledBlobDeleter>;

/// Each Add...Layer copies its descriptor and its tensors. Optimize() checks them.
class ULNA_API INetwork
{
public:
    static INetworkPtr Create();
    static INetwork* CreateRaw() { return Create().release(); }
    /// The option "InferAndValidate" counts as that of the optimizer does.
    static INetworkPtr Create(const std::vector<BackendOptions>& options);
    static INetwork* CreateRaw(const std::vector<BackendOptions>& options) { return Create(options).release(); }
    static void Destroy(INetwork* network);

    /// Visits the inputs first and the outputs last, and each layer after those that it reads. A parsed network is
    /// shown as Arm NN's layers, with a StandIn for each primitive that has none.
    void ExecuteStrategy(IStrategy& strategy) const;
    /// Logs each layer.
    Status PrintGraph() const;

    IConnectableLayer* AddInputLayer(LayerBindingId id, const char* name = nullptr);
    IConnectableLayer* AddOutputLayer(LayerBindingId id, const char* name = nullptr);

    // clang-format off
    // Add<Name>Layer(name), for the layers that have no parameters.
#define ARMNN_ADD(Name) \
    IConnectableLayer* Add##Name##Layer(const char* name = nullptr) { return Add(LayerType::Name, NullDescriptor(), name); }
    ARMNN_ADD(Addition) ARMNN_ADD(Cast) ARMNN_ADD(ConvertFp16ToFp32) ARMNN_ADD(ConvertFp32ToFp16) ARMNN_ADD(Debug)
    ARMNN_ADD(Dequantize) ARMNN_ADD(Division) ARMNN_ADD(Floor) ARMNN_ADD(GatherNd) ARMNN_ADD(Maximum)
    ARMNN_ADD(MemCopy) ARMNN_ADD(MemImport) ARMNN_ADD(Merge) ARMNN_ADD(Minimum) ARMNN_ADD(Multiplication)
    ARMNN_ADD(Prelu) ARMNN_ADD(Quantize) ARMNN_ADD(Rank) ARMNN_ADD(ReverseV2) ARMNN_ADD(Shape) ARMNN_ADD(Subtraction)
    ARMNN_ADD(Switch)
#undef ARMNN_ADD

    // Add<Name>Layer(descriptor, name). A product takes its weights on input slot 1, and its bias on slot 2.
#define ARMNN_ADD(Name) \
    IConnectableLayer* Add##Name##Layer(const Name##Descriptor& descriptor, const char* name = nullptr) \
    { return Add(LayerType::Name, descriptor, name); }
    ARMNN_ADD(Activation) ARMNN_ADD(ArgMinMax) ARMNN_ADD(BatchMatMul) ARMNN_ADD(BatchToSpaceNd) ARMNN_ADD(BroadcastTo)
    ARMNN_ADD(ChannelShuffle) ARMNN_ADD(Comparison) ARMNN_ADD(Concat) ARMNN_ADD(Convolution2d)
    ARMNN_ADD(Convolution3d) ARMNN_ADD(DepthToSpace) ARMNN_ADD(DepthwiseConvolution2d) ARMNN_ADD(ElementwiseBinary)
    ARMNN_ADD(ElementwiseUnary) ARMNN_ADD(FakeQuantization) ARMNN_ADD(Fill) ARMNN_ADD(FullyConnected) ARMNN_ADD(Fused)
    ARMNN_ADD(Gather) ARMNN_ADD(InstanceNormalization) ARMNN_ADD(L2Normalization) ARMNN_ADD(LogSoftmax)
    ARMNN_ADD(LogicalBinary) ARMNN_ADD(Mean) ARMNN_ADD(Normalization) ARMNN_ADD(Pad) ARMNN_ADD(Permute)
    ARMNN_ADD(Pooling2d) ARMNN_ADD(Pooling3d) ARMNN_ADD(Reduce) ARMNN_ADD(Reshape) ARMNN_ADD(Resize)
    ARMNN_ADD(ScatterNd) ARMNN_ADD(Slice) ARMNN_ADD(Softmax) ARMNN_ADD(SpaceToBatchNd) ARMNN_ADD(SpaceToDepth)
    ARMNN_ADD(Splitter) ARMNN_ADD(Stack) ARMNN_ADD(StandIn) ARMNN_ADD(StridedSlice) ARMNN_ADD(Tile)
    ARMNN_ADD(Transpose)
#undef ARMNN_ADD

    // Add<Name>Layer(descriptor, weights, [bias,] name), for a product with one input slot.
#define ARMNN_ADD(Name) \
    IConnectableLayer* Add##Name##Layer(const Name##Descriptor& descriptor, const ConstTensor& weights, \
                                        const Optional<ConstTensor>& bias, const char* name = nullptr) \
    { return Add(LayerType::Name, descriptor, name, {&weights, bias ? &*bias : nullptr}); } \
    IConnectableLayer* Add##Name##Layer(const Name##Descriptor& descriptor, const ConstTensor& weights, \
                                        const char* name = nullptr) \
    { return Add(LayerType::Name, descriptor, name, {&weights, nullptr}); }
    ARMNN_ADD(Convolution2d) ARMNN_ADD(DepthwiseConvolution2d) ARMNN_ADD(FullyConnected)
    ARMNN_ADD(TransposeConvolution2d)
#undef ARMNN_ADD

    // Add<Name>Layer(descriptor, params, name). The inputs are the data, the last output and the last cell.
#define ARMNN_ADD(Name) \
    IConnectableLayer* Add##Name##Layer(const Name##Descriptor& descriptor, const LstmInputParams& params, \
                                        const char* name = nullptr) \
    { return Add(LayerType::Name, descriptor, name, params.GetAll()); }
    ARMNN_ADD(Lstm) ARMNN_ADD(QLstm) ARMNN_ADD(UnidirectionalSequenceLstm)
#undef ARMNN_ADD
        // clang-format on

        /// Without weights, they and the bias come on input slots.
        IConnectableLayer* AddFullyConnectedLayer(const FullyConnectedDescriptor& descriptor,
                                                  const Optional<ConstTensor>& weights,
                                                  const Optional<ConstTensor>& bias, const char* name = nullptr)
    {
        return weights ? AddFullyConnectedLayer(descriptor, *weights, bias, name)
                       : AddFullyConnectedLayer(descriptor, name);
    }
    /// The inputs are the data, the last cell and the last output.
    IConnectableLayer* AddQuantizedLstmLayer(const QuantizedLstmInputParams& params, const char* name = nullptr)
    {
        return Add(LayerType::QuantizedLstm, NullDescriptor(), name, params.GetAll());
    }
    IConnectableLayer* AddConstantLayer(const ConstTensor& tensor, const char* name = nullptr)
    {
        return Add(LayerType::Constant, NullDescriptor(), name, {&tensor});
    }
    IConnectableLayer* AddBatchNormalizationLayer(const BatchNormalizationDescriptor& descriptor,
                                                  const ConstTensor& mean, const ConstTensor& variance,
                                                  const ConstTensor& beta, const ConstTensor& gamma,
                                                  const char* name = nullptr)
    {
        return Add(LayerType::BatchNormalization, descriptor, name, {&mean, &variance, &beta, &gamma});
    }
    IConnectableLayer* AddDetectionPostProcessLayer(const DetectionPostProcessDescriptor& descriptor,
                                                    const ConstTensor& anchors, const char* name = nullptr)
    {
        return Add(LayerType::DetectionPostProcess, descriptor, name, {&anchors});
    }
    /// The blob comes from Precompile() or, within OptimizeSubgraphView(), is the backend's own. The backend has no
    /// effect.
    IConnectableLayer* AddPrecompiledLayer(const PreCompiledDescriptor& descriptor, CompiledBlobPtr blob,
                                           const Optional<BackendId>& backend, const char* name = nullptr);

    // Older names for the layers above.
    IConnectableLayer* AddAbsLayer(const char* name = nullptr)
    {
        return AddElementwiseUnaryLayer(UnaryOperation::Abs, name);
    }
    IConnectableLayer* AddRsqrtLayer(const char* name = nullptr)
    {
        return AddElementwiseUnaryLayer(UnaryOperation::Rsqrt, name);
    }
    IConnectableLayer* AddEqualLayer(const char* name = nullptr)
    {
        return AddComparisonLayer(ComparisonOperation::Equal, name);
    }
    IConnectableLayer* AddGreaterLayer(const char* name = nullptr)
    {
        return AddComparisonLayer(ComparisonOperation::Greater, name);
    }
    IConnectableLayer* AddGatherLayer(const char* name = nullptr) { return AddGatherLayer(GatherDescriptor(), name); }
    IConnectableLayer* AddMergerLayer(const MergerDescriptor& descriptor, const char* name = nullptr)
    {
        return AddConcatLayer(descriptor, name);
    }
    IConnectableLayer* AddResizeBilinearLayer(const ResizeBilinearDescriptor& descriptor, const char* name = nullptr)
    {
        return AddResizeLayer(descriptor, name);
    }

private:
    friend class NetworkImpl;
    INetwork() = default;
    ~INetwork() = default;

    IConnectableLayer* Add(LayerType type, const BaseDescriptor& descriptor, const char* name,
                           const std::vector<const ConstTensor*>& constants = {});
};

/// Ulna's own: the object that a PreCompiled layer or workload runs, from a network that was built by hand. Its slots
/// are the network's Input and Output layers, in the order in which they were added.
ULNA_API CompiledBlobPtr Precompile(const INetwork& network);

} // namespace armnn
