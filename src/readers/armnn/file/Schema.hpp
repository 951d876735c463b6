// The layout of an .armnn file, which is a FlatBuffer. The reader and the writer both follow it.
//
//     SerializedGraph   layers: [AnyLayer], inputIds, outputIds, featureVersions
//       AnyLayer        a union of one table for each type of layer
//         <Type>Layer   base, then its descriptor if it has one, then its constant tensors
//           LayerBase   index, name, type, input slots, output slots
#pragma once

#include "readers/armnn/ops/Layers.hpp"

namespace armnn::schema
{

// The numbers of the tables' fields.
// clang-format off
namespace graph { enum { Layers, InputIds, OutputIds, Versions }; }
namespace versions { enum { BindingIds, WeightsLayout, ConstantsAsInputs }; }
namespace any_layer { enum { Member, Layer }; }
namespace layer { enum { Base, Descriptor }; }
namespace bindable { enum { Base, Binding }; }
namespace base { enum { Index, Name, Type, InputSlots, OutputSlots }; }
namespace input_slot { enum { Index, Connection, IsOverridden, Info }; }
namespace output_slot { enum { Index, Info }; }
namespace info { enum { Sizes, Type, Scale, Offset, Scales, QuantizationDim, Dimensionality, Specificity, IsConstant }; }
namespace constant { enum { Info, DataMember, Data }; }
namespace origins { enum { ConcatAxis, Views, Rank, Origins }; }
namespace views { enum { Origins, Sizes, HasAxis, Axis }; }
/// The only field of the tables that wrap a vector.
constexpr int WrappedVector = 0;

/// X(the LayerType, its descriptor, its member of the union, its number in LayerBase). Release 23.08 has all but
/// ScatterNd.
#define ARMNN_FILE_LAYERS(X) \
    X(Activation, Activation, 1, 9) X(Addition, Null, 2, 0) X(ArgMinMax, ArgMinMax, 48, 47) \
    X(BatchMatMul, BatchMatMul, 69, 68) X(BatchNormalization, BatchNormalization, 4, 23) \
    X(BatchToSpaceNd, BatchToSpaceNd, 3, 14) X(Cast, Null, 62, 61) X(ChannelShuffle, ChannelShuffle, 65, 64) \
    X(Comparison, Comparison, 53, 52) X(Concat, Concat, 41, 39) X(Constant, Null, 5, 12) \
    X(Convolution2d, Convolution2d, 6, 7) X(Convolution3d, Convolution3d, 66, 65) \
    X(DepthToSpace, DepthToSpace, 50, 49) X(DepthwiseConvolution2d, DepthwiseConvolution2d, 7, 8) \
    X(Dequantize, Null, 38, 36) X(DetectionPostProcess, DetectionPostProcess, 34, 33) X(Division, Null, 17, 15) \
    X(ElementwiseBinary, ElementwiseBinary, 70, 69) X(ElementwiseUnary, ElementwiseUnary, 55, 54) \
    X(Fill, Fill, 58, 57) X(Floor, Null, 24, 22) X(FullyConnected, FullyConnected, 8, 11) X(Gather, Gather, 29, 28) \
    X(GatherNd, Null, 68, 67) X(Input, Null, 9, 1) X(InstanceNormalization, InstanceNormalization, 51, 50) \
    X(L2Normalization, L2Normalization, 32, 31) X(LogSoftmax, LogSoftmax, 52, 51) \
    X(LogicalBinary, LogicalBinary, 60, 59) X(Lstm, Lstm, 35, 34) X(Maximum, Null, 20, 18) X(Mean, Mean, 30, 29) \
    X(Merge, Null, 39, 37) X(Minimum, Null, 18, 16) X(Multiplication, Null, 10, 2) \
    X(Normalization, Normalization, 21, 19) X(Output, Null, 11, 3) X(Pad, Pad, 22, 20) X(Permute, Permute, 12, 10) \
    X(Pooling2d, Pooling2d, 13, 4) X(Pooling3d, Pooling3d, 67, 66) X(Prelu, Null, 43, 41) X(QLstm, QLstm, 57, 56) \
    X(Quantize, Null, 37, 35) X(QuantizedLstm, Null, 36, 45) X(Rank, Null, 59, 58) X(Reduce, Reduce, 61, 60) \
    X(Reshape, Reshape, 14, 5) X(Resize, Resize, 45, 43) X(ReverseV2, Null, 71, 70) X(ScatterNd, ScatterNd, 73, 72) \
    X(Shape, Null, 63, 62) X(Slice, Slice, 49, 48) X(Softmax, Softmax, 15, 6) \
    X(SpaceToBatchNd, SpaceToBatchNd, 16, 13) X(SpaceToDepth, SpaceToDepth, 42, 40) X(Splitter, Splitter, 33, 32) \
    X(Stack, Stack, 46, 44) X(StandIn, StandIn, 54, 53) X(StridedSlice, StridedSlice, 28, 27) \
    X(Subtraction, Null, 27, 26) X(Switch, Null, 40, 38) X(Tile, Tile, 72, 71) X(Transpose, Transpose, 56, 55) \
    X(TransposeConvolution2d, TransposeConvolution2d, 44, 42) \
    X(UnidirectionalSequenceLstm, UnidirectionalSequenceLstm, 64, 63)

/// Members of the union that only older releases wrote.
enum class OldMember { Equal = 19, Rsqrt = 23, Greater = 25, ResizeBilinear = 26, Merger = 31, Abs = 47 };
// clang-format on

/// A struct, which is stored within its table.
struct Connection
{
    std::uint32_t layer; ///< A LayerBase's index, and not its place in the file.
    std::uint32_t slot;
};

/// A constant's data are a union of vectors, whose members 1 to 4 have elements of 1, 2, 4 and 8 bytes.
constexpr unsigned DataMembers = 4;
constexpr std::uint64_t GetElementSize(unsigned dataMember) { return std::uint64_t{1} << (dataMember - 1); }

/// Where a layer's table has its constants.
struct ConstantFields
{
    /// If not negative, the field of a table that holds them all. Otherwise the layer's own table does.
    int holder = -1;
    int first = 0;
    /// For each field from `first` on, its index in LayerSpec::constants.
    std::vector<unsigned> order = {};
};

inline ConstantFields GetConstantFields(LayerType type)
{
    using enum LayerType;
    switch (type)
    {
        case Constant: return {.first = 1, .order = {0}};
        case DetectionPostProcess: return {.first = 2, .order = {0}};
        case Convolution2d:
        case DepthwiseConvolution2d:
        case FullyConnected:
        case TransposeConvolution2d: return {.first = 2, .order = {0, 1}};
        case BatchNormalization: return {.first = 2, .order = {0, 1, 2, 3}};
        case QuantizedLstm: return {.holder = 1, .order = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}};
        case QLstm:
            return {.holder = 2, .order = {1, 2, 3, 5, 6, 7, 9, 10, 11, 0, 4, 8, 15, 16, 12, 13, 14, 17, 18, 19, 20}};
        case Lstm:
        case UnidirectionalSequenceLstm:
            return {.holder = 2, .order = {1, 2, 3, 5, 6, 7, 9, 10, 11, 0, 4, 12, 8, 15, 16, 13, 14, 17, 18, 19, 20}};
        default: return {};
    }
}

/// An enum's enumerators, by their numbers in the file. One that has two numbers is written with the later.
template <typename Enum>
std::vector<Enum> ListCodes()
{
    const auto upTo = [](Enum last) {
        std::vector<Enum> codes;
        for (int code = 0; code <= static_cast<int>(last); ++code)
            codes.push_back(static_cast<Enum>(code));
        return codes;
    };
    // clang-format off
#define ARMNN_CODES(Type, ...) if constexpr (std::is_same_v<Enum, Type>) { using enum Type; return __VA_ARGS__; }
    ARMNN_CODES(DataType, {Float16, Float32, QAsymmU8, Signed32, Boolean, QSymmS16, QAsymmU8, QSymmS16, QAsymmS8, QSymmS8, Signed64})
    ARMNN_CODES(DataLayout, {NHWC, NCHW, NDHWC, NCDHW})
    ARMNN_CODES(ResizeMethod, {NearestNeighbor, Bilinear})
    ARMNN_CODES(UnaryOperation, {Abs, Rsqrt, Sqrt, Exp, Neg, LogicalNot, Log, Sin, Ceil})
    ARMNN_CODES(ActivationFunction, upTo(Gelu))
    ARMNN_CODES(ArgMinMaxFunction, upTo(Max))
    ARMNN_CODES(BinaryOperation, upTo(FloorDiv))
    ARMNN_CODES(ComparisonOperation, upTo(NotEqual))
    ARMNN_CODES(LogicalBinaryOperation, upTo(LogicalOr))
    ARMNN_CODES(NormalizationAlgorithmChannel, upTo(Within))
    ARMNN_CODES(NormalizationAlgorithmMethod, upTo(LocalContrast))
    ARMNN_CODES(OutputShapeRounding, upTo(Ceiling))
    ARMNN_CODES(PaddingMethod, upTo(Exclude))
    ARMNN_CODES(PaddingMode, upTo(Symmetric))
    ARMNN_CODES(PoolingAlgorithm, upTo(L2))
    ARMNN_CODES(ReduceOperation, upTo(Prod))
    ARMNN_CODES(ScatterNdFunction, upTo(Mul))
#undef ARMNN_CODES
    // clang-format on
}

/// A field whose absence means `otherwise`. That of any other field is 0, or empty.
template <typename T>
struct Or
{
    T& field;
    std::type_identity_t<T> otherwise;
};
template <typename T, typename U>
Or(T&, U) -> Or<T>;

/// Numbers the next field.
struct At
{
    int field;
};
/// Where Ulna adds the fields that Arm NN's tables lack, and without which a layer would change. Arm NN passes over
/// them.
constexpr At OwnFields = {32};

/// Calls io(fields...) with the members of a descriptor, in the order of its table. The descriptors of Concat and
/// Splitter have tables within theirs, and are not here.
template <typename Io, typename Descriptor>
void ListFields(Io& io, LayerType type, Descriptor& d)
{
    constexpr DataLayout nchw = DataLayout::NCHW;
    // clang-format off
#define ARMNN_IS(Name) std::is_same_v<Descriptor, Name##Descriptor>
#define ARMNN_FIELDS(Name, ...) if constexpr (ARMNN_IS(Name)) io(__VA_ARGS__);
    ARMNN_FIELDS(Activation, d.m_Function, d.m_A, d.m_B)
    ARMNN_FIELDS(ArgMinMax, d.m_Function, d.m_Axis, OwnFields, Or{d.m_Output_Type, DataType::Signed32})
    ARMNN_FIELDS(BatchMatMul, d.m_TransposeX, d.m_TransposeY, d.m_AdjointX, d.m_AdjointY, Or{d.m_DataLayoutX, nchw},
                 Or{d.m_DataLayoutY, nchw})
    ARMNN_FIELDS(BatchNormalization, d.m_Eps, d.m_DataLayout)
    ARMNN_FIELDS(BatchToSpaceNd, d.m_BlockShape, d.m_Crops, d.m_DataLayout)
    ARMNN_FIELDS(ChannelShuffle, d.m_Axis, d.m_NumGroups)
    ARMNN_FIELDS(Comparison, d.m_Operation)
    ARMNN_FIELDS(Convolution3d, d.m_PadLeft, d.m_PadRight, d.m_PadTop, d.m_PadBottom, d.m_PadFront, d.m_PadBack,
                 d.m_StrideX, d.m_StrideY, d.m_StrideZ, Or{d.m_DilationX, 1U}, Or{d.m_DilationY, 1U},
                 Or{d.m_DilationZ, 1U}, d.m_BiasEnabled, Or{d.m_DataLayout, DataLayout::NDHWC})
    ARMNN_FIELDS(DetectionPostProcess, d.m_MaxDetections, d.m_MaxClassesPerDetection, d.m_DetectionsPerClass,
                 d.m_NmsScoreThreshold, d.m_NmsIouThreshold, d.m_NumClasses, d.m_UseRegularNms, d.m_ScaleX, d.m_ScaleY,
                 d.m_ScaleW, d.m_ScaleH)
    ARMNN_FIELDS(ElementwiseBinary, d.m_Operation)
    ARMNN_FIELDS(ElementwiseUnary, d.m_Operation)
    ARMNN_FIELDS(Fill, d.m_Value)
    ARMNN_FIELDS(FullyConnected, d.m_BiasEnabled, d.m_TransposeWeightMatrix, Or{d.m_ConstantWeights, true})
    ARMNN_FIELDS(Gather, d.m_Axis)
    ARMNN_FIELDS(InstanceNormalization, d.m_Gamma, d.m_Beta, d.m_Eps, d.m_DataLayout)
    ARMNN_FIELDS(L2Normalization, Or{d.m_DataLayout, nchw}, Or{d.m_Eps, 1e-12F})
    ARMNN_FIELDS(LogicalBinary, d.m_Operation)
    ARMNN_FIELDS(Lstm, d.m_ActivationFunc, d.m_ClippingThresCell, d.m_ClippingThresProj, Or{d.m_CifgEnabled, true},
                 d.m_PeepholeEnabled, d.m_ProjectionEnabled, d.m_LayerNormEnabled, d.m_TimeMajor, OwnFields,
                 d.m_InputIntermediateScale, d.m_ForgetIntermediateScale, d.m_CellIntermediateScale,
                 d.m_OutputIntermediateScale, d.m_HiddenStateZeroPoint, d.m_HiddenStateScale)
    ARMNN_FIELDS(Mean, d.m_Axis, d.m_KeepDims)
    ARMNN_FIELDS(Normalization, d.m_NormChannelType, d.m_NormMethodType, d.m_NormSize, d.m_Alpha, d.m_Beta, d.m_K,
                 Or{d.m_DataLayout, nchw})
    ARMNN_FIELDS(Pad, d.m_PadList, d.m_PadValue, d.m_PaddingMode)
    ARMNN_FIELDS(Permute, d.m_DimMappings)
    ARMNN_FIELDS(Pooling2d, d.m_PoolType, d.m_PadLeft, d.m_PadRight, d.m_PadTop, d.m_PadBottom, d.m_PoolWidth,
                 d.m_PoolHeight, d.m_StrideX, d.m_StrideY, d.m_OutputShapeRounding, d.m_PaddingMethod, d.m_DataLayout)
    ARMNN_FIELDS(Pooling3d, d.m_PoolType, d.m_PadLeft, d.m_PadRight, d.m_PadTop, d.m_PadBottom, d.m_PadFront,
                 d.m_PadBack, d.m_PoolWidth, d.m_PoolHeight, d.m_PoolDepth, d.m_StrideX, d.m_StrideY, d.m_StrideZ,
                 d.m_OutputShapeRounding, d.m_PaddingMethod, d.m_DataLayout)
    ARMNN_FIELDS(QLstm, Or{d.m_CifgEnabled, true}, d.m_PeepholeEnabled, d.m_ProjectionEnabled, d.m_LayerNormEnabled,
                 d.m_CellClip, d.m_ProjectionClip, d.m_InputIntermediateScale, d.m_ForgetIntermediateScale,
                 d.m_CellIntermediateScale, d.m_OutputIntermediateScale, d.m_HiddenStateZeroPoint, d.m_HiddenStateScale)
    ARMNN_FIELDS(Reduce, d.m_KeepDims, d.m_vAxis, d.m_ReduceOperation)
    ARMNN_FIELDS(Reshape, d.m_TargetShape)
    ARMNN_FIELDS(Resize, d.m_TargetHeight, d.m_TargetWidth, d.m_Method, d.m_DataLayout, d.m_AlignCorners,
                 d.m_HalfPixelCenters)
    ARMNN_FIELDS(ResizeBilinear, d.m_TargetWidth, d.m_TargetHeight, d.m_DataLayout, d.m_AlignCorners,
                 d.m_HalfPixelCenters)
    ARMNN_FIELDS(ScatterNd, d.m_Function, Or{d.m_InputEnabled, true}, d.m_Axis, d.m_AxisEnabled)
    ARMNN_FIELDS(Slice, d.m_Begin, d.m_Size)
    ARMNN_FIELDS(Softmax, Or{d.m_Beta, type == LayerType::LogSoftmax ? 1.0F : 0.0F}, Or{d.m_Axis, -1})
    ARMNN_FIELDS(SpaceToBatchNd, d.m_BlockShape, d.m_PadList, d.m_DataLayout)
    ARMNN_FIELDS(SpaceToDepth, d.m_BlockSize, d.m_DataLayout)
    ARMNN_FIELDS(Stack, d.m_Axis, d.m_NumInputs, d.m_InputShape)
    ARMNN_FIELDS(StandIn, d.m_NumInputs, d.m_NumOutputs)
    ARMNN_FIELDS(StridedSlice, d.m_Begin, d.m_End, d.m_Stride, d.m_BeginMask, d.m_EndMask, d.m_ShrinkAxisMask,
                 d.m_EllipsisMask, d.m_NewAxisMask, d.m_DataLayout)
    ARMNN_FIELDS(Tile, d.m_Multiples)
    ARMNN_FIELDS(Transpose, d.m_DimMappings)
    ARMNN_FIELDS(TransposeConvolution2d, d.m_PadLeft, d.m_PadRight, d.m_PadTop, d.m_PadBottom, d.m_StrideX, d.m_StrideY,
                 d.m_BiasEnabled, Or{d.m_DataLayout, nchw}, OwnFields, d.m_OutputShapeEnabled, d.m_OutputShape)
    if constexpr (ARMNN_IS(Convolution2d) || ARMNN_IS(DepthwiseConvolution2d))
        io(d.m_PadLeft, d.m_PadRight, d.m_PadTop, d.m_PadBottom, d.m_StrideX, d.m_StrideY, Or{d.m_DilationX, 1U},
           Or{d.m_DilationY, 1U}, d.m_BiasEnabled, Or{d.m_DataLayout, nchw});
#undef ARMNN_FIELDS
#undef ARMNN_IS
    // clang-format on
}

} // namespace armnn::schema
