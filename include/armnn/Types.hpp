// Arm NN's enumerations, with its numbers, and its small types.
#pragma once

#include <armnn/BackendId.hpp>
#include <armnn/Deprecated.hpp>
#include <armnn/Exceptions.hpp>
#include <ulna/Export.hpp>
#include <ulna/TensorInfo.hpp>

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <initializer_list>

namespace ulna
{
class ITensorHandle;
}

// Releases have had it under each of these names, and in namespace armnn.
using ulna::LayerGuid;
namespace arm
{
namespace pipe
{
using ProfilingGuid = ulna::LayerGuid;
}
} // namespace arm

namespace armnn
{

namespace profiling
{
using arm::pipe::ProfilingGuid;
}

/// The asynchronous API. Programs also name its classes without this.
namespace experimental
{
}
using namespace experimental;

using ulna::CheckFlag;
using ulna::Combine;
using ulna::DataLayout;
using ulna::DataType;
using ulna::Dimensionality;
using ulna::ITensorHandle;
using ulna::LayerGuid;
using ulna::MaxNumOfTensorDimensions;
using ulna::MemorySource;
using ulna::MemorySourceFlags;

constexpr unsigned LOWEST_CAPTURE_PERIOD = 10000; ///< In microseconds.
/// How many jobs of one priority a Threadpool runs before it takes one of a lower priority.
constexpr unsigned EXPIRE_RATE = 3;

using DebugCallbackFunction = std::function<void(LayerGuid guid, unsigned slot, ITensorHandle* handle)>;
using NetworkId = int;
using LayerBindingId = int;
using ImportedInputId = unsigned;
using ImportedOutputId = unsigned;
using HighResolutionClock = std::chrono::high_resolution_clock::time_point;
using InferenceTimingPair = std::pair<HighResolutionClock, HighResolutionClock>;

enum class Status
{
    Success,
    Failure,
};

enum class ActivationFunction
{
    Sigmoid,
    TanH,   ///< a * tanh(b * x)
    Linear, ///< a * x + b
    ReLu,
    BoundedReLu, ///< min(a, max(b, x))
    SoftReLu,
    LeakyReLu, ///< a * x below zero.
    Abs,
    Sqrt,
    Square,
    Elu, ///< a * (exp(x) - 1) below zero.
    HardSwish,
    Gelu,
};

enum class ArgMinMaxFunction
{
    Min,
    Max,
};

enum class ComparisonOperation
{
    Equal,
    Greater,
    GreaterOrEqual,
    Less,
    LessOrEqual,
    NotEqual,
};

enum class LogicalBinaryOperation
{
    LogicalAnd,
    LogicalOr,
};

enum class UnaryOperation
{
    Abs,
    Exp,
    Sqrt,
    Rsqrt,
    Neg,
    LogicalNot,
    Log,
    Sin,
    Ceil,
};

enum class BinaryOperation
{
    Add,
    Div,
    Maximum,
    Minimum,
    Mul,
    Sub,
    SqDiff,
    Power,
    FloorDiv,
};

enum class PoolingAlgorithm
{
    Max,
    Average,
    L2,
};

enum class ReduceOperation
{
    Sum,
    Max,
    Mean,
    Min,
    Prod,
};

enum class ResizeMethod
{
    Bilinear,
    NearestNeighbor,
};

enum class PaddingMethod
{
    IgnoreValue, ///< Padding counts in the divisor of an average, but is never the maximum.
    Exclude,
};

enum class PaddingMode
{
    Constant,
    Reflect,
    Symmetric, ///< As Reflect, but it repeats the edge.
};

enum class NormalizationAlgorithmChannel
{
    Across,
    Within,
};

enum class NormalizationAlgorithmMethod
{
    LocalBrightness,
    LocalContrast,
};

enum class OutputShapeRounding
{
    Floor,
    Ceiling,
};

enum class ScatterNdFunction
{
    Update,
    Add,
    Sub,
    Max,
    Min,
    Mul,
};

enum class FusedKernelType
{
    AddMulAdd,
};

enum class ShapeInferenceMethod
{
    ValidateOnly,
    InferAndValidate, ///< Output slots may leave out their shapes, or some sizes.
};

enum class ProfilingDetailsMethod
{
    Undefined,
    DetailsWithEvents,
    DetailsOnly,
};

enum class QosExecPriority
{
    Low,
    Medium,
    High,
};

enum class MemBlockStrategyType
{
    SingleAxisPacking,
    MultiAxisPacking,
};

enum class BackendCapability
{
    NonConstWeights,
    AsyncExecution,
};

// clang-format off
/// Define X(Name) before using it.
#define LIST_OF_LAYER_TYPE \
    X(Activation) X(Addition) X(ArgMinMax) X(BatchNormalization) X(BatchToSpaceNd) X(Comparison) X(Concat) \
    X(Constant) X(ConvertFp16ToFp32) X(ConvertFp32ToFp16) X(Convolution2d) X(Debug) X(DepthToSpace) \
    X(DepthwiseConvolution2d) X(Dequantize) X(DetectionPostProcess) X(Division) X(ElementwiseUnary) \
    X(FakeQuantization) X(Fill) X(Floor) X(FullyConnected) X(Gather) X(Input) X(InstanceNormalization) \
    X(L2Normalization) X(LogicalBinary) X(LogSoftmax) X(Lstm) X(QLstm) X(Map) X(Maximum) X(Mean) X(MemCopy) \
    X(MemImport) X(Merge) X(Minimum) X(Multiplication) X(Normalization) X(Output) X(Pad) X(Permute) X(Pooling2d) \
    X(PreCompiled) X(Prelu) X(Quantize) X(QuantizedLstm) X(Reshape) X(Rank) X(Resize) X(Reduce) X(Slice) X(Softmax) \
    X(SpaceToBatchNd) X(SpaceToDepth) X(Splitter) X(Stack) X(StandIn) X(StridedSlice) X(Subtraction) X(Switch) \
    X(Transpose) X(TransposeConvolution2d) X(Unmap) X(Cast) X(Shape) X(UnidirectionalSequenceLstm) X(ChannelShuffle) \
    X(Convolution3d) X(Pooling3d) X(GatherNd) X(BatchMatMul) X(ElementwiseBinary) X(ReverseV2) X(Tile) X(Fused) \
    X(BroadcastTo) X(ScatterNd)

enum class LayerType
{
#pragma push_macro("X")
#undef X
#define X(Name) Name,
    LIST_OF_LAYER_TYPE
#pragma pop_macro("X")
    FirstLayer = Activation,
    LastLayer = ScatterNd,
};
// clang-format on

ULNA_API const char* GetLayerTypeAsCString(LayerType type);

/// The base of IBackendInternal. Ulna's own backends derive from ulna::IBackend instead.
class ULNA_API IBackend
{
public:
    virtual const BackendId& GetId() const = 0;

protected:
    virtual ~IBackend() = default;
};
using IBackendSharedPtr = std::shared_ptr<IBackend>;
using IBackendUniquePtr = std::unique_ptr<IBackend, void (*)(IBackend*)>;

/// The backends that a runtime can use.
class ULNA_API IDeviceSpec
{
public:
    virtual const BackendIdSet& GetSupportedBackends() const = 0;

protected:
    virtual ~IDeviceSpec() = default;
};

/// The numbers from 0 to its size - 1, in some order.
class ULNA_API PermutationVector
{
public:
    using ValueType = unsigned;
    using SizeType = unsigned;
    using ArrayType = std::array<ValueType, MaxNumOfTensorDimensions>;
    using ConstIterator = ArrayType::const_iterator;

    /// Throws InvalidArgumentException unless each number occurs once.
    PermutationVector(const ValueType* mappings, SizeType size);
    PermutationVector(std::initializer_list<ValueType> mappings)
        : PermutationVector(mappings.begin(), static_cast<SizeType>(mappings.size()))
    {}

    ValueType operator[](SizeType index) const;
    SizeType GetSize() const { return m_Size; }
    ConstIterator begin() const { return m_Mappings.begin(); }
    ConstIterator end() const { return begin() + m_Size; }

    bool IsEqual(const PermutationVector& other) const
    {
        return m_Size == other.m_Size && m_Mappings == other.m_Mappings;
    }
    bool operator==(const PermutationVector& other) const { return IsEqual(other); }
    bool IsInverse(const PermutationVector& other) const;

private:
    ArrayType m_Mappings{};
    SizeType m_Size;
};

} // namespace armnn
