// The parameters of each layer, with the names and defaults of Arm NN's newest release.
#pragma once

#include <armnn/Tensor.hpp>
#include <armnn/Types.hpp>
#include <ulna/Export.hpp>

#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

namespace armnn
{

struct ULNA_API BaseDescriptor
{
    virtual ~BaseDescriptor() = default;
    virtual bool IsNull() const { return false; }
};

/// What a layer without parameters has.
struct ULNA_API NullDescriptor : BaseDescriptor
{
    bool IsNull() const override { return true; }
};

// Element by element.

struct ULNA_API ActivationDescriptor : BaseDescriptor
{
    ActivationDescriptor(ActivationFunction function = ActivationFunction::Sigmoid, float a = 0, float b = 0)
        : m_Function(function), m_A(a), m_B(b)
    {}
    bool operator==(const ActivationDescriptor& other) const;

    ActivationFunction m_Function;
    float m_A;
    float m_B;
};

struct ULNA_API ElementwiseUnaryDescriptor : BaseDescriptor
{
    ElementwiseUnaryDescriptor(UnaryOperation operation = UnaryOperation::Abs) : m_Operation(operation) {}
    bool operator==(const ElementwiseUnaryDescriptor& other) const;

    UnaryOperation m_Operation;
};

struct ULNA_API ElementwiseBinaryDescriptor : BaseDescriptor
{
    ElementwiseBinaryDescriptor(BinaryOperation operation = BinaryOperation::Add) : m_Operation(operation) {}
    bool operator==(const ElementwiseBinaryDescriptor& other) const;

    BinaryOperation m_Operation;
};

struct ULNA_API ComparisonDescriptor : BaseDescriptor
{
    ComparisonDescriptor(ComparisonOperation operation = ComparisonOperation::Equal) : m_Operation(operation) {}
    bool operator==(const ComparisonDescriptor& other) const;

    ComparisonOperation m_Operation;
};

struct ULNA_API LogicalBinaryDescriptor : BaseDescriptor
{
    LogicalBinaryDescriptor(LogicalBinaryOperation operation = LogicalBinaryOperation::LogicalAnd)
        : m_Operation(operation)
    {}
    bool operator==(const LogicalBinaryDescriptor& other) const;

    LogicalBinaryOperation m_Operation;
};

struct ULNA_API FakeQuantizationDescriptor : BaseDescriptor
{
    bool operator==(const FakeQuantizationDescriptor& other) const;

    float m_Min = -6;
    float m_Max = 6;
};

/// (a + b) * c + d. With two outputs, the first is a + b.
struct ULNA_API FusedDescriptor : BaseDescriptor
{
    FusedDescriptor(unsigned inputs = 4, unsigned outputs = 2, FusedKernelType type = FusedKernelType::AddMulAdd)
        : m_NumInputSlots(inputs), m_NumOutputSlots(outputs), m_FusedKernelType(type)
    {}
    bool operator==(const FusedDescriptor& other) const;

    unsigned m_NumInputSlots;
    unsigned m_NumOutputSlots;
    FusedKernelType m_FusedKernelType;
};

// Reductions and normalizations.

struct ULNA_API ArgMinMaxDescriptor : BaseDescriptor
{
    bool operator==(const ArgMinMaxDescriptor& other) const;

    ArgMinMaxFunction m_Function = ArgMinMaxFunction::Min;
    int m_Axis = -1;
    DataType m_Output_Type = DataType::Signed32; ///< The output slot's type counts instead, if it is set.
};

struct ULNA_API MeanDescriptor : BaseDescriptor
{
    MeanDescriptor() = default;
    MeanDescriptor(const std::vector<unsigned>& axes, bool keepDims) : m_Axis(axes), m_KeepDims(keepDims) {}
    bool operator==(const MeanDescriptor& other) const;

    std::vector<unsigned> m_Axis; ///< Empty means all.
    bool m_KeepDims = false;
};

struct ULNA_API ReduceDescriptor : BaseDescriptor
{
    bool operator==(const ReduceDescriptor& other) const;

    bool m_KeepDims = false;
    std::vector<std::uint32_t> m_vAxis; ///< Empty means all.
    ReduceOperation m_ReduceOperation = ReduceOperation::Sum;
};

struct ULNA_API SoftmaxDescriptor : BaseDescriptor
{
    bool operator==(const SoftmaxDescriptor& other) const;

    float m_Beta = 1;
    int m_Axis = -1;
};
using LogSoftmaxDescriptor = SoftmaxDescriptor;

struct ULNA_API BatchNormalizationDescriptor : BaseDescriptor
{
    bool operator==(const BatchNormalizationDescriptor& other) const;

    float m_Eps = 1e-4F;
    DataLayout m_DataLayout = DataLayout::NCHW;
};

struct ULNA_API InstanceNormalizationDescriptor : BaseDescriptor
{
    bool operator==(const InstanceNormalizationDescriptor& other) const;

    float m_Gamma = 1;
    float m_Beta = 0;
    float m_Eps = 1e-12F;
    DataLayout m_DataLayout = DataLayout::NCHW;
};

struct ULNA_API L2NormalizationDescriptor : BaseDescriptor
{
    bool operator==(const L2NormalizationDescriptor& other) const;

    float m_Eps = 1e-12F; ///< The least sum of squares.
    DataLayout m_DataLayout = DataLayout::NCHW;
};

/// x / (k + alpha * sum)^beta, where the sum is of the squares within m_NormSize / 2 of x.
struct ULNA_API NormalizationDescriptor : BaseDescriptor
{
    bool operator==(const NormalizationDescriptor& other) const;

    NormalizationAlgorithmChannel m_NormChannelType = NormalizationAlgorithmChannel::Across;
    NormalizationAlgorithmMethod m_NormMethodType = NormalizationAlgorithmMethod::LocalBrightness;
    std::uint32_t m_NormSize = 0;
    float m_Alpha = 0;
    float m_Beta = 0;
    float m_K = 0;
    DataLayout m_DataLayout = DataLayout::NCHW;
};

// Products.

/// The weights are [inputs, outputs], or [outputs, inputs] if transposed.
struct ULNA_API FullyConnectedDescriptor : BaseDescriptor
{
    bool operator==(const FullyConnectedDescriptor& other) const;
    std::uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }
    std::uint32_t GetNumViews() const { return GetNumInputs(); }

    bool m_BiasEnabled = false;
    bool m_TransposeWeightMatrix = false;
    bool m_ConstantWeights = true;
};

/// The matrices are the last two axes, or in a channels-last layout the two before the last.
struct ULNA_API BatchMatMulDescriptor : BaseDescriptor
{
    BatchMatMulDescriptor(bool transposeX = false, bool transposeY = false, bool adjointX = false,
                          bool adjointY = false, DataLayout layoutX = DataLayout::NCHW,
                          DataLayout layoutY = DataLayout::NCHW)
        : m_TransposeX(transposeX), m_TransposeY(transposeY), m_AdjointX(adjointX), m_AdjointY(adjointY),
          m_DataLayoutX(layoutX), m_DataLayoutY(layoutY)
    {}
    bool operator==(const BatchMatMulDescriptor& other) const;

    static std::pair<unsigned, unsigned> GetAxesToMul(DataLayout layout, const TensorShape& shape);
    static std::vector<unsigned> GetAxesNotMul(DataLayout layout, const TensorShape& shape);
    /// Swaps the matrices' axes.
    static PermutationVector GetPermuteVec(DataLayout layout, const TensorShape& shape);

    bool m_TransposeX;
    bool m_TransposeY;
    bool m_AdjointX;
    bool m_AdjointY;
    DataLayout m_DataLayoutX;
    DataLayout m_DataLayoutY;
};

/// The weights have the data's layout: [O, I, H, W] or [O, H, W, I].
struct ULNA_API Convolution2dDescriptor : BaseDescriptor
{
    bool operator==(const Convolution2dDescriptor& other) const;
    std::uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }

    std::uint32_t m_PadLeft = 0;
    std::uint32_t m_PadRight = 0;
    std::uint32_t m_PadTop = 0;
    std::uint32_t m_PadBottom = 0;
    std::uint32_t m_StrideX = 1;
    std::uint32_t m_StrideY = 1;
    std::uint32_t m_DilationX = 1;
    std::uint32_t m_DilationY = 1;
    bool m_BiasEnabled = false;
    DataLayout m_DataLayout = DataLayout::NCHW;
};

/// In either layout the weights are [1, H, W, I * M], [1, I * M, H, W] as the Compute Library has them, or [M, I, H, W]
/// as they were before release 21.08.
struct ULNA_API DepthwiseConvolution2dDescriptor : BaseDescriptor
{
    bool operator==(const DepthwiseConvolution2dDescriptor& other) const;
    std::uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }

    std::uint32_t m_PadLeft = 0;
    std::uint32_t m_PadRight = 0;
    std::uint32_t m_PadTop = 0;
    std::uint32_t m_PadBottom = 0;
    std::uint32_t m_StrideX = 1;
    std::uint32_t m_StrideY = 1;
    std::uint32_t m_DilationX = 1;
    std::uint32_t m_DilationY = 1;
    bool m_BiasEnabled = false;
    DataLayout m_DataLayout = DataLayout::NCHW;
};

/// In either layout the weights are [D, H, W, I, O].
struct ULNA_API Convolution3dDescriptor : BaseDescriptor
{
    bool operator==(const Convolution3dDescriptor& other) const;
    std::uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }

    std::uint32_t m_PadLeft = 0;
    std::uint32_t m_PadRight = 0;
    std::uint32_t m_PadTop = 0;
    std::uint32_t m_PadBottom = 0;
    std::uint32_t m_PadFront = 0;
    std::uint32_t m_PadBack = 0;
    std::uint32_t m_StrideX = 1;
    std::uint32_t m_StrideY = 1;
    std::uint32_t m_StrideZ = 1;
    std::uint32_t m_DilationX = 1;
    std::uint32_t m_DilationY = 1;
    std::uint32_t m_DilationZ = 1;
    bool m_BiasEnabled = false;
    DataLayout m_DataLayout = DataLayout::NDHWC;
};

/// The weights are as for Convolution2d.
struct ULNA_API TransposeConvolution2dDescriptor : BaseDescriptor
{
    bool operator==(const TransposeConvolution2dDescriptor& other) const;

    std::uint32_t m_PadLeft = 0;
    std::uint32_t m_PadRight = 0;
    std::uint32_t m_PadTop = 0;
    std::uint32_t m_PadBottom = 0;
    std::uint32_t m_StrideX = 0;
    std::uint32_t m_StrideY = 0;
    bool m_BiasEnabled = false;
    DataLayout m_DataLayout = DataLayout::NCHW;
    bool m_OutputShapeEnabled = false;
    std::vector<unsigned> m_OutputShape;
};

// Images.

/// With both strides 0, as they were by default up to release 23.08 at least, there is one window.
struct ULNA_API Pooling2dDescriptor : BaseDescriptor
{
    bool operator==(const Pooling2dDescriptor& other) const;

    PoolingAlgorithm m_PoolType = PoolingAlgorithm::Max;
    std::uint32_t m_PadLeft = 0;
    std::uint32_t m_PadRight = 0;
    std::uint32_t m_PadTop = 0;
    std::uint32_t m_PadBottom = 0;
    std::uint32_t m_PoolWidth = 0;
    std::uint32_t m_PoolHeight = 0;
    std::uint32_t m_StrideX = 1;
    std::uint32_t m_StrideY = 1;
    OutputShapeRounding m_OutputShapeRounding = OutputShapeRounding::Floor;
    PaddingMethod m_PaddingMethod = PaddingMethod::Exclude;
    DataLayout m_DataLayout = DataLayout::NCHW;
};

struct ULNA_API Pooling3dDescriptor : BaseDescriptor
{
    bool operator==(const Pooling3dDescriptor& other) const;

    PoolingAlgorithm m_PoolType = PoolingAlgorithm::Max;
    std::uint32_t m_PadLeft = 0;
    std::uint32_t m_PadRight = 0;
    std::uint32_t m_PadTop = 0;
    std::uint32_t m_PadBottom = 0;
    std::uint32_t m_PadFront = 0;
    std::uint32_t m_PadBack = 0;
    std::uint32_t m_PoolWidth = 0;
    std::uint32_t m_PoolHeight = 0;
    std::uint32_t m_PoolDepth = 0;
    std::uint32_t m_StrideX = 0;
    std::uint32_t m_StrideY = 0;
    std::uint32_t m_StrideZ = 0;
    OutputShapeRounding m_OutputShapeRounding = OutputShapeRounding::Floor;
    PaddingMethod m_PaddingMethod = PaddingMethod::Exclude;
    DataLayout m_DataLayout = DataLayout::NCDHW;
};

struct ULNA_API ResizeDescriptor : BaseDescriptor
{
    bool operator==(const ResizeDescriptor& other) const;

    std::uint32_t m_TargetWidth = 0;
    std::uint32_t m_TargetHeight = 0;
    ResizeMethod m_Method = ResizeMethod::NearestNeighbor;
    DataLayout m_DataLayout = DataLayout::NCHW;
    bool m_AlignCorners = false;
    bool m_HalfPixelCenters = false;
};

struct ULNA_API ResizeBilinearDescriptor : ResizeDescriptor
{
    ResizeBilinearDescriptor() { m_Method = ResizeMethod::Bilinear; }
};

struct ULNA_API DetectionPostProcessDescriptor : BaseDescriptor
{
    bool operator==(const DetectionPostProcessDescriptor& other) const;

    std::uint32_t m_MaxDetections = 0;
    std::uint32_t m_MaxClassesPerDetection = 1;
    std::uint32_t m_DetectionsPerClass = 1;
    float m_NmsScoreThreshold = 0;
    float m_NmsIouThreshold = 0;
    std::uint32_t m_NumClasses = 0;
    bool m_UseRegularNms = false;
    float m_ScaleX = 0;
    float m_ScaleY = 0;
    float m_ScaleW = 0;
    float m_ScaleH = 0;
};

// Recurrent layers.

struct ULNA_API LstmDescriptor : BaseDescriptor
{
    bool operator==(const LstmDescriptor& other) const;

    std::uint32_t m_ActivationFunc = 1; ///< 0: none, 1: ReLu, 3: ReLu6, 4: TanH, 6: Sigmoid.
    float m_ClippingThresCell = 0;      ///< 0 means no clipping.
    float m_ClippingThresProj = 0;
    bool m_CifgEnabled = true; ///< The input gate is 1 - the forget gate, and has no weights.
    bool m_PeepholeEnabled = false;
    bool m_ProjectionEnabled = false;
    bool m_LayerNormEnabled = false;
    bool m_TimeMajor = false;
    float m_InputIntermediateScale = 0;
    float m_ForgetIntermediateScale = 0;
    float m_CellIntermediateScale = 0;
    float m_OutputIntermediateScale = 0;
    std::int32_t m_HiddenStateZeroPoint = 0;
    float m_HiddenStateScale = 0;
};
using UnidirectionalSequenceLstmDescriptor = LstmDescriptor;

struct ULNA_API QLstmDescriptor : BaseDescriptor
{
    bool operator==(const QLstmDescriptor& other) const;

    float m_CellClip = 0;
    float m_ProjectionClip = 0;
    bool m_CifgEnabled = true; ///< The input gate is 1 - the forget gate, and has no weights.
    bool m_PeepholeEnabled = false;
    bool m_ProjectionEnabled = false;
    bool m_LayerNormEnabled = false;
    float m_InputIntermediateScale = 0;
    float m_ForgetIntermediateScale = 0;
    float m_CellIntermediateScale = 0;
    float m_OutputIntermediateScale = 0;
    std::int32_t m_HiddenStateZeroPoint = 0;
    float m_HiddenStateScale = 0;
};

// Layers that move elements.

struct ULNA_API ReshapeDescriptor : BaseDescriptor
{
    ReshapeDescriptor() = default;
    ReshapeDescriptor(const TensorShape& shape) : m_TargetShape(shape) {}
    bool operator==(const ReshapeDescriptor& other) const;

    TensorShape m_TargetShape;
};

/// The mapping says where each of the input's dimensions goes.
struct ULNA_API PermuteDescriptor : BaseDescriptor
{
    PermuteDescriptor() : m_DimMappings{} {}
    PermuteDescriptor(const PermutationVector& mappings) : m_DimMappings(mappings) {}
    bool operator==(const PermuteDescriptor& other) const;

    PermutationVector m_DimMappings;
};

/// The mapping says where each of the output's dimensions comes from.
struct ULNA_API TransposeDescriptor : BaseDescriptor
{
    TransposeDescriptor() : m_DimMappings{} {}
    TransposeDescriptor(const PermutationVector& mappings) : m_DimMappings(mappings) {}
    bool operator==(const TransposeDescriptor& other) const;

    PermutationVector m_DimMappings;
};

struct ULNA_API SliceDescriptor : BaseDescriptor
{
    SliceDescriptor() = default;
    SliceDescriptor(const std::vector<unsigned>& begin, const std::vector<unsigned>& size)
        : m_Begin(begin), m_Size(size)
    {}
    bool operator==(const SliceDescriptor& other) const;

    std::vector<unsigned> m_Begin;
    std::vector<unsigned> m_Size;
};

struct ULNA_API StridedSliceDescriptor : BaseDescriptor
{
    StridedSliceDescriptor() = default;
    StridedSliceDescriptor(const std::vector<int>& begin, const std::vector<int>& end, const std::vector<int>& stride)
        : m_Begin(begin), m_End(end), m_Stride(stride)
    {}
    bool operator==(const StridedSliceDescriptor& other) const;

    /// Where the slice of one axis starts and stops in a tensor of that shape, after the masks and within its bounds.
    int GetStartForAxis(const TensorShape& shape, unsigned axis) const;
    int GetStopForAxis(const TensorShape& shape, unsigned axis, int start) const;

    std::vector<int> m_Begin;
    std::vector<int> m_End;
    std::vector<int> m_Stride;
    std::int32_t m_BeginMask = 0;
    std::int32_t m_EndMask = 0;
    std::int32_t m_ShrinkAxisMask = 0;
    std::int32_t m_EllipsisMask = 0;
    std::int32_t m_NewAxisMask = 0;
    DataLayout m_DataLayout = DataLayout::NCHW; ///< It has no effect.
};

/// How many elements come before and after, along each axis.
using Margins = std::vector<std::pair<unsigned, unsigned>>;

struct ULNA_API PadDescriptor : BaseDescriptor
{
    PadDescriptor() = default;
    PadDescriptor(const Margins& margins, float value = 0, PaddingMode mode = PaddingMode::Constant)
        : m_PadList(margins), m_PadValue(value), m_PaddingMode(mode)
    {}
    bool operator==(const PadDescriptor& other) const;

    Margins m_PadList;
    float m_PadValue = 0; ///< For a quantized tensor it is the stored number.
    PaddingMode m_PaddingMode = PaddingMode::Constant;
};

struct ULNA_API SpaceToBatchNdDescriptor : BaseDescriptor
{
    SpaceToBatchNdDescriptor() = default;
    SpaceToBatchNdDescriptor(const std::vector<unsigned>& blocks, const Margins& margins)
        : m_BlockShape(blocks), m_PadList(margins)
    {}
    bool operator==(const SpaceToBatchNdDescriptor& other) const;

    std::vector<unsigned> m_BlockShape = {1, 1};
    Margins m_PadList = {{0, 0}, {0, 0}};
    DataLayout m_DataLayout = DataLayout::NCHW;
};

struct ULNA_API BatchToSpaceNdDescriptor : BaseDescriptor
{
    BatchToSpaceNdDescriptor() = default;
    BatchToSpaceNdDescriptor(const std::vector<unsigned>& blocks, const Margins& margins)
        : m_BlockShape(blocks), m_Crops(margins)
    {}
    bool operator==(const BatchToSpaceNdDescriptor& other) const;

    std::vector<unsigned> m_BlockShape = {1, 1};
    Margins m_Crops = {{0, 0}, {0, 0}};
    DataLayout m_DataLayout = DataLayout::NCHW;
};

struct ULNA_API SpaceToDepthDescriptor : BaseDescriptor
{
    SpaceToDepthDescriptor() = default;
    SpaceToDepthDescriptor(unsigned block, DataLayout layout) : m_BlockSize(block), m_DataLayout(layout) {}
    bool operator==(const SpaceToDepthDescriptor& other) const;

    unsigned m_BlockSize = 1;
    DataLayout m_DataLayout = DataLayout::NHWC;
};
using DepthToSpaceDescriptor = SpaceToDepthDescriptor;

struct ULNA_API ChannelShuffleDescriptor : BaseDescriptor
{
    ChannelShuffleDescriptor() = default;
    ChannelShuffleDescriptor(std::uint32_t groups, std::uint32_t axis) : m_NumGroups(groups), m_Axis(axis) {}
    bool operator==(const ChannelShuffleDescriptor& other) const;

    std::uint32_t m_NumGroups = 0;
    std::uint32_t m_Axis = 0;
};

struct ULNA_API StackDescriptor : BaseDescriptor
{
    StackDescriptor() = default;
    StackDescriptor(std::uint32_t axis, std::uint32_t inputs, const TensorShape& shape)
        : m_Axis(axis), m_NumInputs(inputs), m_InputShape(shape)
    {}
    bool operator==(const StackDescriptor& other) const;

    std::uint32_t m_Axis = 0;
    std::uint32_t m_NumInputs = 0;
    TensorShape m_InputShape;
};

struct ULNA_API TileDescriptor : BaseDescriptor
{
    TileDescriptor() = default;
    explicit TileDescriptor(const std::vector<std::uint32_t>& multiples) : m_Multiples(multiples) {}
    bool operator==(const TileDescriptor& other) const;

    std::vector<std::uint32_t> m_Multiples;
};

struct ULNA_API BroadcastToDescriptor : BaseDescriptor
{
    BroadcastToDescriptor() = default;
    explicit BroadcastToDescriptor(const TensorShape& shape) : m_BroadcastToShape(shape) {}
    bool operator==(const BroadcastToDescriptor& other) const;

    TensorShape m_BroadcastToShape;
};

struct ULNA_API FillDescriptor : BaseDescriptor
{
    FillDescriptor(float value = 0) : m_Value(value) {}
    bool operator==(const FillDescriptor& other) const;

    float m_Value;
};

struct ULNA_API GatherDescriptor : BaseDescriptor
{
    GatherDescriptor(std::int32_t axis = 0) : m_Axis(axis) {}
    bool operator==(const GatherDescriptor& other) const;

    std::int32_t m_Axis;
};

struct ULNA_API ScatterNdDescriptor : BaseDescriptor
{
    ScatterNdDescriptor() = default;
    ScatterNdDescriptor(ScatterNdFunction function, bool inputEnabled)
        : m_Function(function), m_InputEnabled(inputEnabled)
    {}
    ScatterNdDescriptor(ScatterNdFunction function, bool inputEnabled, std::int32_t axis)
        : m_Function(function), m_InputEnabled(inputEnabled), m_Axis(axis), m_AxisEnabled(true)
    {}
    bool operator==(const ScatterNdDescriptor& other) const;

    ScatterNdFunction m_Function = ScatterNdFunction::Update;
    bool m_InputEnabled = true; ///< Otherwise the first input is a shape, and the data are zeros.
    std::int32_t m_Axis = 0;
    bool m_AxisEnabled = false;
};

/// Where each input of a Concat lies in its output.
struct ULNA_API OriginsDescriptor : BaseDescriptor
{
    OriginsDescriptor() = default;
    OriginsDescriptor(std::uint32_t numViews, std::uint32_t numDimensions = 4);
    bool operator==(const OriginsDescriptor& other) const;

    std::uint32_t GetNumViews() const { return static_cast<std::uint32_t>(m_Origins.size()); }
    std::uint32_t GetNumDimensions() const { return m_Rank; }
    /// Fails if there is no such view or axis.
    Status SetViewOriginCoord(std::uint32_t view, std::uint32_t axis, std::uint32_t value);
    /// Null if there is no such view.
    const std::uint32_t* GetViewOrigin(std::uint32_t view) const;
    /// View k takes the origin that view order[k] had.
    void ReorderOrigins(const unsigned* order, unsigned size);
    /// The origins alone decide the result.
    void SetConcatAxis(unsigned axis) { m_ConcatAxis = axis; }
    unsigned GetConcatAxis() const { return m_ConcatAxis; }

private:
    std::vector<std::vector<std::uint32_t>> m_Origins;
    std::uint32_t m_Rank = 0;
    unsigned m_ConcatAxis = 1;
};
using ConcatDescriptor = OriginsDescriptor;
using MergerDescriptor = OriginsDescriptor;

/// Throws InvalidArgumentException unless there are two shapes or more, which differ along that axis alone.
ULNA_API OriginsDescriptor CreateDescriptorForConcatenation(const std::vector<TensorShape>& shapes, unsigned axis);

template <typename Iterator>
OriginsDescriptor CreateDescriptorForConcatenation(Iterator first, Iterator last, unsigned axis)
{
    return CreateDescriptorForConcatenation(std::vector<TensorShape>(first, last), axis);
}

template <typename Iterator>
OriginsDescriptor CreateMergerDescriptorForConcatenation(Iterator first, Iterator last, unsigned axis)
{
    return CreateDescriptorForConcatenation(first, last, axis);
}

/// The box of its input that each output of a Splitter takes.
struct ULNA_API ViewsDescriptor : BaseDescriptor
{
    ViewsDescriptor() = default;
    ViewsDescriptor(std::uint32_t numViews, std::uint32_t numDimensions = 4)
        : m_Origins(numViews, numDimensions), m_Sizes(numViews, numDimensions)
    {}
    bool operator==(const ViewsDescriptor& other) const;

    std::uint32_t GetNumViews() const { return m_Origins.GetNumViews(); }
    std::uint32_t GetNumDimensions() const { return m_Origins.GetNumDimensions(); }
    Status SetViewOriginCoord(std::uint32_t view, std::uint32_t axis, std::uint32_t value)
    {
        return m_Origins.SetViewOriginCoord(view, axis, value);
    }
    Status SetViewSize(std::uint32_t view, std::uint32_t axis, std::uint32_t value)
    {
        return m_Sizes.SetViewOriginCoord(view, axis, value);
    }
    const std::uint32_t* GetViewOrigin(std::uint32_t view) const { return m_Origins.GetViewOrigin(view); }
    const std::uint32_t* GetViewSizes(std::uint32_t view) const { return m_Sizes.GetViewOrigin(view); }
    const OriginsDescriptor& GetOrigins() const { return m_Origins; }
    /// The boxes alone decide the result.
    void SetAxis(std::int32_t axis) { m_Axis = axis; }
    std::int32_t GetAxis() const { return m_Axis.value_or(0); }
    bool HasAxis() const { return m_Axis.has_value(); }

private:
    OriginsDescriptor m_Origins;
    OriginsDescriptor m_Sizes;
    Optional<std::int32_t> m_Axis;
};
using SplitterDescriptor = ViewsDescriptor;

// Layers that stand for others.

/// It holds the place of an unknown layer. A network whose outputs need one cannot be optimized.
struct ULNA_API StandInDescriptor : BaseDescriptor
{
    StandInDescriptor() = default;
    StandInDescriptor(std::uint32_t inputs, std::uint32_t outputs) : m_NumInputs(inputs), m_NumOutputs(outputs) {}
    bool operator==(const StandInDescriptor& other) const;

    std::uint32_t m_NumInputs = 0;
    std::uint32_t m_NumOutputs = 0;
};

struct ULNA_API PreCompiledDescriptor : BaseDescriptor
{
    PreCompiledDescriptor(unsigned inputs = 1, unsigned outputs = 1)
        : m_NumInputSlots(inputs), m_NumOutputSlots(outputs)
    {}
    bool operator==(const PreCompiledDescriptor& other) const;

    unsigned m_NumInputSlots;
    unsigned m_NumOutputSlots;
};

} // namespace armnn

// For calls without a namespace, whose arguments have types that are Ulna's own.
namespace ulna
{
using armnn::CreateDescriptorForConcatenation;
} // namespace ulna
