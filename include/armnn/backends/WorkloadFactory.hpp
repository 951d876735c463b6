#pragma once

#include <armnn/INetwork.hpp>
#include <armnn/backends/ITensorHandleFactory.hpp>
#include <armnn/backends/Workload.hpp>
#include <ulna/Export.hpp>

// clang-format off
/// The layer types that have a Create<Name>.
#define ARMNN_CREATED_LAYERS(X) \
    X(Activation) X(Addition) X(ArgMinMax) X(BatchMatMul) X(BatchNormalization) X(BatchToSpaceNd) X(BroadcastTo) \
    X(Cast) X(ChannelShuffle) X(Comparison) X(Concat) X(Constant) X(ConvertFp16ToFp32) X(ConvertFp32ToFp16) \
    X(Convolution2d) X(Convolution3d) X(Debug) X(DepthToSpace) X(DepthwiseConvolution2d) X(Dequantize) \
    X(DetectionPostProcess) X(Division) X(ElementwiseBinary) X(ElementwiseUnary) X(FakeQuantization) X(Fill) \
    X(Floor) X(FullyConnected) X(Fused) X(Gather) X(GatherNd) X(Input) X(InstanceNormalization) \
    X(L2Normalization) X(LogSoftmax) X(LogicalBinary) X(Lstm) X(Maximum) X(Mean) X(MemCopy) X(MemImport) \
    X(Merge) X(Minimum) X(Multiplication) X(Normalization) X(Output) X(Pad) X(Permute) X(Pooling2d) X(Pooling3d) \
    X(PreCompiled) X(Prelu) X(QLstm) X(Quantize) X(QuantizedLstm) X(Rank) X(Reduce) X(Reshape) X(Resize) \
    X(ReverseV2) X(ScatterNd) X(Shape) X(Slice) X(Softmax) X(SpaceToBatchNd) X(SpaceToDepth) X(Splitter) \
    X(Stack) X(StridedSlice) X(Subtraction) X(Switch) X(Tile) X(Transpose) X(TransposeConvolution2d) \
    X(UnidirectionalSequenceLstm)
// clang-format on

namespace armnn
{

/// Makes one backend's workloads. A subclass overrides CreateWorkload(), as since release 22.02, or the Create<Name>
/// functions, as before it. By default each calls the other, and a layer that neither handles gives null.
class ULNA_API IWorkloadFactory
{
public:
    virtual ~IWorkloadFactory() = default;

    virtual const BackendId& GetBackendId() const = 0;
    virtual void AfterWorkloadsCreated() {}

    /// Whether the backend takes a layer of a network, whose slots have their infos. `dataType` stands in for the type
    /// of its floats.
    static bool IsLayerSupported(const BackendId& backend, const IConnectableLayer& layer, Optional<DataType> dataType,
                                 std::string& reason, const ModelOptions& options = {});
    /// The same, for the backend that IConnectableLayer::SetBackendId() was given, or else CpuAcc.
    static bool IsLayerSupported(const IConnectableLayer& layer, Optional<DataType> dataType, std::string& reason,
                                 const ModelOptions& options = {});

    // For a backend that has no tensor handle factory.
    virtual bool SupportsSubTensors() const = 0;
    virtual std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle& parent, const TensorShape& shape,
                                                                 const unsigned* origin) const = 0;
    virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info,
                                                              bool isMemoryManaged = true) const = 0;
    virtual std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout,
                                                              bool isMemoryManaged = true) const = 0;

    /// `descriptor` is that type's own.
    virtual std::unique_ptr<IWorkload> CreateWorkload(LayerType type, const QueueDescriptor& descriptor,
                                                      const WorkloadInfo& info) const;

    // clang-format off
#define ARMNN_CREATE_AS(Name, Type) \
    virtual std::unique_ptr<IWorkload> Create##Name(const Name##QueueDescriptor& descriptor, \
                                                    const WorkloadInfo& info) const \
    { return CreateByType(LayerType::Type, descriptor, info); }
#define ARMNN_CREATE(Name) ARMNN_CREATE_AS(Name, Name)
    ARMNN_CREATED_LAYERS(ARMNN_CREATE)
    ARMNN_CREATE_AS(Abs, ElementwiseUnary) ARMNN_CREATE_AS(Rsqrt, ElementwiseUnary) ARMNN_CREATE_AS(Equal, Comparison)
    ARMNN_CREATE_AS(Greater, Comparison) ARMNN_CREATE_AS(Merger, Concat) ARMNN_CREATE_AS(ResizeBilinear, Resize)
#undef ARMNN_CREATE
#undef ARMNN_CREATE_AS

private:
    // clang-format on
    std::unique_ptr<IWorkload> CreateByType(LayerType type, const QueueDescriptor& descriptor,
                                            const WorkloadInfo& info) const;
};

} // namespace armnn
