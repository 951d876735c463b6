// Ulna's primitives. Every format's operators are lowered to these, so a backend meets no format's quirks.
//
// Spatial primitives are channels-last, [batch, spatial..., channels], with one to three spatial dimensions.
// Enums and the list of primitives are append-only, and a released descriptor never changes: a backend refuses the
// kinds and the enumerators that it does not know.
#pragma once

#include <ulna/TensorInfo.hpp>

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

namespace ulna
{

/// Each name here has a `<Name>Descriptor` below, a rule in graph/layers and a kernel in backends/reference.
// clang-format off
#define ULNA_PRIMITIVES(X) \
    X(Convolution)         \
    X(TransposedConvolution) \
    X(MatMul)              \
    X(Pooling)             \
    X(Resize)              \
    X(Unary)               \
    X(Binary)              \
    X(Convert)             \
    X(Bitcast)             \
    X(Softmax)             \
    X(Reduce)              \
    X(Reshape)             \
    X(Transpose)           \
    X(Slice)               \
    X(Concat)              \
    X(Pad)

enum class LayerKind : std::uint32_t
{
    // Made by the compiler, never by a front end.
    MemCopy,
    MemImport,
    Fused,
    PreCompiled,
#define ULNA_ENUMERATOR(Name) Name,
    ULNA_PRIMITIVES(ULNA_ENUMERATOR)
#undef ULNA_ENUMERATOR
};
// clang-format on

const char* GetLayerKindName(LayerKind kind);

/// One entry per axis, outermost first. Entries past the rank are ignored.
template <typename T>
using PerAxis = std::array<T, MaxNumOfTensorDimensions>;
using PerSpatialAxis = std::array<unsigned, 3>;

/// How a window slides over the spatial dimensions.
struct Window
{
    PerSpatialAxis stride = {1, 1, 1};
    PerSpatialAxis dilation = {1, 1, 1};
    PerSpatialAxis padBefore = {};
    PerSpatialAxis padAfter = {};
};

/// Copies its input's elements to its output, which has the same shape and type.
struct MemCopyDescriptor
{
    static constexpr LayerKind kind = LayerKind::MemCopy;
};

/// Makes its output handle use its input's memory.
struct MemImportDescriptor
{
    static constexpr LayerKind kind = LayerKind::MemImport;
};

/// Layers that a backend runs as one. Layer::GetParts() has them.
struct FusedDescriptor
{
    static constexpr LayerKind kind = LayerKind::Fused;
    std::vector<TensorInfo> outputs;
};

/// Layers that a backend has compiled into an object of its own.
struct PreCompiledDescriptor
{
    static constexpr LayerKind kind = LayerKind::PreCompiled;
    std::vector<TensorInfo> outputs;
    std::shared_ptr<const void> object;
};

/// Inputs: the image, weights [outChannels, spatial..., inChannels / groups], and optionally a bias [outChannels].
/// It is depthwise when `groups` equals the input's channels.
///
/// This, TransposedConvolution and MatMul are the *products*. Each has three forms:
/// - All inputs have one float type.
/// - Dynamic range: the weights alone are quantized, and the rest is float32. It stands for the float product.
/// - Quantized: the weights have one scale or one for each output channel, and the bias is int32 or int64 in units of
///   inputScale * weightScale. The sum, with the offsets taken off and the bias added, is exact. The result is
///   roundToEven(float(sum) * (inputScale * weightScale / outputScale)) + outputOffset, in float32, saturated.
struct ConvolutionDescriptor
{
    static constexpr LayerKind kind = LayerKind::Convolution;
    Window window = {};
    unsigned groups = 1;
};

/// Inputs as for Convolution. Input index i and tap k add to output index i * stride + k * dilation - padBefore.
/// The window's padAfter is unused.
struct TransposedConvolutionDescriptor
{
    static constexpr LayerKind kind = LayerKind::TransposedConvolution;
    Window window = {};
    unsigned groups = 1;
    PerSpatialAxis size = {}; ///< The output's.
};

/// Inputs: a [batch..., M, K], b [batch..., K, N], and optionally a bias [N]. Either b has rank 2, or it has a's rank
/// and the batch dimensions broadcast.
struct MatMulDescriptor
{
    static constexpr LayerKind kind = LayerKind::MatMul;
    bool transposeB = false; ///< b is [batch..., N, K].
};

enum class PoolingFunction
{
    Max,
    Average,
};

/// Padding is left out: it is never the maximum, and the average is over the elements inside the image.
/// A quantized average is roundToEven(float(sum) * (inputScale / outputScale / count)) + outputOffset, in float32, of
/// the exact sum with the offset taken off. A quantized maximum is requantized as a sum of one element.
struct PoolingDescriptor
{
    static constexpr LayerKind kind = LayerKind::Pooling;
    PoolingFunction function = PoolingFunction::Max;
    PerSpatialAxis size = {1, 1, 1};
    Window window = {};
};

enum class ResizeMethod
{
    Nearest, ///< Takes the element at floor(position).
    Linear,
};

/// Output index i samples the input at position (i + shift) * scale + offset, computed in float32 in that order and
/// clamped to the image. Every format's corner and half-pixel modes reduce to that.
/// A quantized result has the input's quantization. Nearest moves elements of any type.
struct ResizeDescriptor
{
    static constexpr LayerKind kind = LayerKind::Resize;
    ResizeMethod method = ResizeMethod::Nearest;
    PerSpatialAxis size = {1, 1, 1};
    std::array<float, 3> shift = {};
    std::array<float, 3> scale = {1, 1, 1};
    std::array<float, 3> offset = {};
};

enum class UnaryFunction
{
    Clamp,     ///< To [alpha, beta]. NaN stays NaN.
    LeakyRelu, ///< alpha * x below zero.
    HardSwish,
    Sigmoid,
    Tanh,
    Abs,
    Neg,
    Exp,
    Log,
    Sqrt,
    Rsqrt,
};

struct UnaryDescriptor
{
    static constexpr LayerKind kind = LayerKind::Unary;
    UnaryFunction function = UnaryFunction::Clamp;
    float alpha = 0;
    float beta = 0;
};

enum class BinaryFunction
{
    Add,
    Sub,
    Mul,
    Div,
    Max, ///< NaN if either is, and so for Min.
    Min,
    SquaredDifference,
    Prelu, ///< a * b where a is below zero, otherwise a.
    Pow,
};

/// The inputs have one rank, and along each axis their sizes are equal or one of them is 1.
struct BinaryDescriptor
{
    static constexpr LayerKind kind = LayerKind::Binary;
    BinaryFunction function = BinaryFunction::Add;
};

/// The same numbers in another type, or in another quantization.
/// - To a quantized type: roundToEven(x / scale) + offset, or from another such type roundToEven((stored - offset) *
///   (scale / newScale)) + newOffset. Both are in float32, and saturate.
/// - To a plain integer: another one keeps its low bits. Anything else is truncated and saturates, and NaN gives 0.
/// - To Boolean: whether it is not 0. From Complex64 to a real type: the real part.
struct ConvertDescriptor
{
    static constexpr LayerKind kind = LayerKind::Convert;
    DataType type = DataType::Float32;
};

/// The same bytes as another type. A narrower type adds an innermost axis, and a wider one takes it away.
struct BitcastDescriptor
{
    static constexpr LayerKind kind = LayerKind::Bitcast;
    DataType type = DataType::Float32;
};

/// exp(beta * x), normalised along the innermost axis. backends/common/QuantizedSoftmax.hpp has the integer formula.
struct SoftmaxDescriptor
{
    static constexpr LayerKind kind = LayerKind::Softmax;
    float beta = 1;
};

enum class ReduceFunction
{
    Sum,
    Mean,
    Max,
    Min,
};

/// Reduced axes stay, with size 1.
struct ReduceDescriptor
{
    static constexpr LayerKind kind = LayerKind::Reduce;
    ReduceFunction function = ReduceFunction::Sum;
    PerAxis<bool> axes = {};
};

struct ReshapeDescriptor
{
    static constexpr LayerKind kind = LayerKind::Reshape;
    TensorShape shape;
};

struct TransposeDescriptor
{
    static constexpr LayerKind kind = LayerKind::Transpose;
    PerAxis<unsigned> from = {}; ///< The input axis that each output axis comes from.
};

/// Output index i reads input index begin + i * step. A step of -1 reverses, and one of 0 broadcasts.
struct SliceDescriptor
{
    static constexpr LayerKind kind = LayerKind::Slice;
    TensorShape shape;
    PerAxis<unsigned> begin = {};
    PerAxis<std::int64_t> step = {1, 1, 1, 1, 1, 1, 1, 1};
};

struct ConcatDescriptor
{
    static constexpr LayerKind kind = LayerKind::Concat;
    unsigned axis = 0;
};

/// Inputs: the tensor, and one element of its type to pad with.
struct PadDescriptor
{
    static constexpr LayerKind kind = LayerKind::Pad;
    PerAxis<unsigned> before = {};
    PerAxis<unsigned> after = {};
};

} // namespace ulna
