// A <Name>QueueDescriptor for each layer: its handles, its parameters, and the weights that do not come as inputs.
#pragma once

#include <armnn/Descriptors.hpp>
#include <armnn/LstmParams.hpp>
#include <armnn/backends/TensorHandle.hpp>
#include <armnn/backends/WorkloadInfo.hpp>
#include <ulna/Export.hpp>

#include <string>
#include <vector>

namespace armnn
{

struct ViewOrigin
{
    ViewOrigin() = default;
    ViewOrigin(const std::vector<unsigned>& origin) : m_Origin(origin) {}

    std::vector<unsigned> m_Origin;
};

/// What any queue descriptor says about its layer. It points into that descriptor.
struct QueuedLayer
{
    LayerType type;
    const BaseDescriptor* parameters;
    /// In the order of the layer's Add...Layer. Empty if they come as inputs.
    std::vector<const ConstTensorHandle*> constants = {};
    std::vector<ViewOrigin> origins = {};
    void* object = nullptr;
};

struct ULNA_API QueueDescriptor
{
    virtual ~QueueDescriptor() = default;
    /// Throws InvalidArgumentException, unless it is one of those below.
    virtual QueuedLayer GetLayer() const;

    /// These two throw InvalidArgumentException, for a backend's own descriptors.
    void ValidateInputsOutputs(const std::string& name, unsigned inputs, unsigned outputs) const;
    void ValidateTensorNumDimensions(const TensorInfo& tensor, const std::string& name, unsigned rank,
                                     const std::string& tensorName) const;

    template <typename T>
    const T* GetAdditionalInformation() const
    {
        return static_cast<const T*>(m_AdditionalInfoObject);
    }

    std::vector<ITensorHandle*> m_Inputs;
    std::vector<ITensorHandle*> m_Outputs;
    void* m_AdditionalInfoObject = nullptr; ///< Ulna neither sets nor reads it.
    bool m_AllowExpandedDims = false;       ///< Only ValidateTensorNumDimensions() needs it.

protected:
    /// Throws InvalidArgumentException unless the handles suit `info`, and that suits the layer.
    void ValidateLayer(const WorkloadInfo& info) const;
};

template <typename Descriptor>
struct ULNA_API QueueDescriptorWithParameters : QueueDescriptor
{
    Descriptor m_Parameters;
};

/// The further members that some queue descriptors have.
namespace queued
{

struct Nothing
{
    void AddTo(QueuedLayer&) const {}
};

struct Weights
{
    /// These count only if there is one input. Otherwise the weights and the bias are inputs 1 and 2.
    const ConstTensorHandle* m_Weight = nullptr;
    const ConstTensorHandle* m_Bias = nullptr;
    void AddTo(QueuedLayer& layer) const
    {
        if (m_Weight)
            layer.constants = {m_Weight, m_Bias};
    }
};

struct Statistics
{
    const ConstTensorHandle* m_Mean = nullptr;
    const ConstTensorHandle* m_Variance = nullptr;
    const ConstTensorHandle* m_Beta = nullptr;
    const ConstTensorHandle* m_Gamma = nullptr;
    void AddTo(QueuedLayer& layer) const { layer.constants = {m_Mean, m_Variance, m_Beta, m_Gamma}; }
};

struct Anchors
{
    const ConstTensorHandle* m_Anchors = nullptr;
    void AddTo(QueuedLayer& layer) const { layer.constants = {m_Anchors}; }
};

struct Constant
{
    const ConstTensorHandle* m_LayerOutput = nullptr;
    void AddTo(QueuedLayer& layer) const { layer.constants = {m_LayerOutput}; }
};

template <template <typename> class Tensors>
struct Lstm : Tensors<ConstTensorHandle>
{
    void AddTo(QueuedLayer& layer) const { layer.constants = this->GetAll(); }
};

struct Views
{
    using ViewOrigin = armnn::ViewOrigin;
    /// If there are any, they and the tensors' shapes count in place of the parameters.
    std::vector<ViewOrigin> m_ViewOrigins;
    void AddTo(QueuedLayer& layer) const { layer.origins = m_ViewOrigins; }
};

struct Object
{
    void* m_PreCompiledObject = nullptr; ///< From Precompile(), or a backend's own.
    void AddTo(QueuedLayer& layer) const { layer.object = m_PreCompiledObject; }
};

/// The slot whose tensor a Debug workload shows.
struct Watched : Nothing
{
    LayerGuid m_Guid = 0;
    std::string m_LayerName;
    unsigned m_SlotIndex = 0;
    bool m_LayerOutputToFile = false; ///< As OptimizerOptions::m_DebugToFile.
};

} // namespace queued

template <LayerType Type, typename Descriptor = NullDescriptor, typename Members = queued::Nothing>
struct ULNA_API LayerQueueDescriptor : QueueDescriptorWithParameters<Descriptor>, Members
{
    QueuedLayer GetLayer() const override
    {
        QueuedLayer layer = {Type, &this->m_Parameters};
        Members::AddTo(layer);
        return layer;
    }
    void Validate(const WorkloadInfo& info) const { this->ValidateLayer(info); }
};

// clang-format off
#define ARMNN_QUEUE(Name) using Name##QueueDescriptor = LayerQueueDescriptor<LayerType::Name>;
ARMNN_QUEUE(Addition) ARMNN_QUEUE(Cast) ARMNN_QUEUE(ConvertFp16ToFp32) ARMNN_QUEUE(ConvertFp32ToFp16)
ARMNN_QUEUE(Dequantize) ARMNN_QUEUE(Division) ARMNN_QUEUE(Floor) ARMNN_QUEUE(GatherNd) ARMNN_QUEUE(Maximum)
ARMNN_QUEUE(MemCopy) ARMNN_QUEUE(MemImport) ARMNN_QUEUE(Merge) ARMNN_QUEUE(Minimum) ARMNN_QUEUE(Multiplication)
ARMNN_QUEUE(Prelu) ARMNN_QUEUE(Quantize) ARMNN_QUEUE(Rank) ARMNN_QUEUE(ReverseV2) ARMNN_QUEUE(Shape)
ARMNN_QUEUE(Subtraction) ARMNN_QUEUE(Switch) ARMNN_QUEUE(Map) ARMNN_QUEUE(Unmap)
#undef ARMNN_QUEUE

#define ARMNN_QUEUE(Name) using Name##QueueDescriptor = LayerQueueDescriptor<LayerType::Name, Name##Descriptor>;
ARMNN_QUEUE(Activation) ARMNN_QUEUE(ArgMinMax) ARMNN_QUEUE(BatchMatMul) ARMNN_QUEUE(BatchToSpaceNd)
ARMNN_QUEUE(BroadcastTo) ARMNN_QUEUE(ChannelShuffle) ARMNN_QUEUE(Comparison) ARMNN_QUEUE(Convolution3d)
ARMNN_QUEUE(DepthToSpace) ARMNN_QUEUE(ElementwiseBinary) ARMNN_QUEUE(ElementwiseUnary) ARMNN_QUEUE(FakeQuantization)
ARMNN_QUEUE(Fill) ARMNN_QUEUE(Fused) ARMNN_QUEUE(Gather) ARMNN_QUEUE(InstanceNormalization)
ARMNN_QUEUE(L2Normalization) ARMNN_QUEUE(LogSoftmax) ARMNN_QUEUE(LogicalBinary) ARMNN_QUEUE(Mean)
ARMNN_QUEUE(Normalization) ARMNN_QUEUE(Pad) ARMNN_QUEUE(Permute) ARMNN_QUEUE(Pooling2d) ARMNN_QUEUE(Pooling3d)
ARMNN_QUEUE(Reduce) ARMNN_QUEUE(Reshape) ARMNN_QUEUE(Resize) ARMNN_QUEUE(ScatterNd) ARMNN_QUEUE(Slice)
ARMNN_QUEUE(Softmax) ARMNN_QUEUE(SpaceToBatchNd) ARMNN_QUEUE(SpaceToDepth) ARMNN_QUEUE(Stack) ARMNN_QUEUE(StandIn)
ARMNN_QUEUE(StridedSlice) ARMNN_QUEUE(Tile) ARMNN_QUEUE(Transpose)
#undef ARMNN_QUEUE

#define ARMNN_QUEUE(Name, Parameters, Members) \
    using Name##QueueDescriptor = LayerQueueDescriptor<LayerType::Name, Parameters##Descriptor, queued::Members>;
ARMNN_QUEUE(BatchNormalization, BatchNormalization, Statistics)
ARMNN_QUEUE(Concat, Origins, Views)
ARMNN_QUEUE(Constant, Null, Constant)
ARMNN_QUEUE(Convolution2d, Convolution2d, Weights)
ARMNN_QUEUE(Debug, Null, Watched)
ARMNN_QUEUE(DepthwiseConvolution2d, DepthwiseConvolution2d, Weights)
ARMNN_QUEUE(DetectionPostProcess, DetectionPostProcess, Anchors)
ARMNN_QUEUE(FullyConnected, FullyConnected, Weights)
ARMNN_QUEUE(Lstm, Lstm, Lstm<LstmTensors>)
ARMNN_QUEUE(PreCompiled, PreCompiled, Object)
ARMNN_QUEUE(QLstm, QLstm, Lstm<LstmTensors>)
ARMNN_QUEUE(QuantizedLstm, Null, Lstm<LstmGateTensors>)
ARMNN_QUEUE(Splitter, Views, Views)
ARMNN_QUEUE(TransposeConvolution2d, TransposeConvolution2d, Weights)
ARMNN_QUEUE(UnidirectionalSequenceLstm, Lstm, Lstm<LstmTensors>)
#undef ARMNN_QUEUE
    // clang-format on

    using InputQueueDescriptor = MemCopyQueueDescriptor;
using OutputQueueDescriptor = MemCopyQueueDescriptor;

// Older names, for one operation of a layer above.
template <typename Queue, typename Enum, Enum Operation>
struct ULNA_API FixedQueueDescriptor : Queue
{
    FixedQueueDescriptor() { this->m_Parameters.m_Operation = Operation; }
};
using AbsQueueDescriptor = FixedQueueDescriptor<ElementwiseUnaryQueueDescriptor, UnaryOperation, UnaryOperation::Abs>;
using RsqrtQueueDescriptor =
    FixedQueueDescriptor<ElementwiseUnaryQueueDescriptor, UnaryOperation, UnaryOperation::Rsqrt>;
using EqualQueueDescriptor =
    FixedQueueDescriptor<ComparisonQueueDescriptor, ComparisonOperation, ComparisonOperation::Equal>;
using GreaterQueueDescriptor =
    FixedQueueDescriptor<ComparisonQueueDescriptor, ComparisonOperation, ComparisonOperation::Greater>;
using MergerQueueDescriptor = ConcatQueueDescriptor;
using ResizeBilinearQueueDescriptor = LayerQueueDescriptor<LayerType::Resize, ResizeBilinearDescriptor>;

/// int32 for quantized data, and otherwise the data's own type.
inline DataType GetBiasDataType(DataType data) { return IsQuantizedType(data) ? DataType::Signed32 : data; }

} // namespace armnn

// For calls without a namespace, whose arguments have types that are Ulna's own.
namespace ulna
{
using armnn::GetBiasDataType;
} // namespace ulna
