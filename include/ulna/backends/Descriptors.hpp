// Ulna's primitives. Every format's operators are lowered to these, so a backend never sees a format's quirks.
//
// Spatial primitives are channels-last, [batch, spatial..., channels], with one to three spatial dimensions. An
// *offset* is a quantized tensor's zero point, and a *plain* integer type is one without quantization.
//
// Enums and the list of primitives are append-only, and a released descriptor never changes. A backend must refuse the
// kinds and enumerators that it does not know.
//
// The types that each descriptor names are those that any backend may be offered. One that asks for it is also offered
// float16 in place of float32: see IWorkloadFactory::ComputesInFloat16().
#pragma once

#include <ulna/Export.hpp>
#include <ulna/TensorInfo.hpp>

#include <array>
#include <cstdint>
#include <limits>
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
    X(Compare)             \
    X(Select)              \
    X(Convert)             \
    X(Bitcast)             \
    X(DynamicQuantize)     \
    X(Softmax)             \
    X(Normalization)       \
    X(Attention)           \
    X(Recurrent)           \
    X(Reduce)              \
    X(ArgReduce)           \
    X(CumSum)              \
    X(Reshape)             \
    X(Transpose)           \
    X(Slice)               \
    X(Concat)              \
    X(Pad)                 \
    X(Gather)              \
    X(Scatter)             \
    X(NonZero)             \
    X(TopK)                \
    X(Unique)              \
    X(NonMaxSuppression)   \
    X(Fourier)             \
    X(WeightOnlyConvolution) \
    X(WeightOnlyTransposedConvolution) \
    X(WeightOnlyMatMul)    \
    X(DynamicBlockMatMul)  \
    X(DecoderAttention)    \
    X(Rotary) X(LogSoftmax)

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

ULNA_API const char* GetLayerKindName(LayerKind kind);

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
/// Convolution, TransposedConvolution and MatMul accept the same three combinations of types:
/// - Float: all inputs are float32, or all are float64.
/// - Quantized data and weights. The weights have one scale, or one for each output channel. The bias is int32 or
///   int64, in units of inputScale * weightScale. The sum, with the offsets subtracted and the bias added, is exact.
///   The result is roundToEven(float(sum) * (inputScale * weightScale / outputScale)) + outputOffset, computed in
///   float32 and saturated.
/// - Plain int8 or uint8 data and weights, whose offsets arrive at run time. Two inputs replace the bias, each with the
///   type of its tensor: the data's offset, which is a scalar, and the weights' offsets, which are a scalar or one for
///   each output channel. The result is the int32 sum itself. Padding adds nothing to it.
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
/// and the batch dimensions broadcast. Besides the types that ConvolutionDescriptor lists, it accepts inputs that are
/// all of one plain integer type of 32 or 64 bits, whose sums wrap around.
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
/// It works on stored numbers, and Nearest on those of any type. Linear blends integers in float32 as
/// low + weight * (high - low), along the innermost spatial axis first, and rounds once, to nearest even.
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
    Gelu,     ///< x * (1 + erf(x / sqrt(2))) / 2
    GeluTanh, ///< Its usual approximation, with tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)) for the erf.
    Elu,      ///< alpha * (exp(x) - 1) below zero.
    Softplus,
    Erf,
    Floor,
    Ceil,
    Round, ///< Ties to even.
    Sign,  ///< NaN stays NaN.
    Sin,
    Cos,
    Not,         ///< Of a bool, or of each bit of an integer.
    Silu,        ///< x * sigmoid(x)
    HardSigmoid, ///< alpha * x + beta, clamped to [0, 1].
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Asinh,
    Acosh,
    Atanh,
    ExpM1, ///< exp(x) - 1
    Log1P, ///< log(1 + x)
};

/// Floats support every function except Not. Quantized types support the same, except Sin, Cos, and Tan to Log1P. Plain
/// integers support Clamp, Abs, Neg, Sign and Not, and wrap around. A quantized result is the function of the real
/// value, computed in double and rounded to the nearest quantized value.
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
    Pow,   ///< On integers, a negative exponent is an error.
    Atan2,
    FloorDiv,
    FloorMod, ///< Has b's sign.
    And,      ///< Of bools, or of each bit of integers, and so for Or and Xor.
    Or,
    Xor,
    ShiftRight,   ///< Keeps the sign. A count that is negative or past the width shifts every bit out.
    ShiftLeft,    ///< Likewise for such a count.
    TruncatedMod, ///< Has a's sign.
};

/// The inputs have one type, unless both are quantized, and one rank, and along each axis their sizes are equal or one
/// of them is 1.
///
/// Plain integers wrap around, their Div truncates, and dividing them by zero is an error. Quantized types take the
/// functions up to Prelu. With a and b less their offsets, and each operation in float32, the result less its offset is
///     Add, Sub:  round(a * (scaleA / scale) +- b * (scaleB / scale))
///     Mul:       round(float(a * b) * (scaleA * scaleB / scale))
/// with ties to even, and saturated. The others are computed on the real numbers, in double.
struct BinaryDescriptor
{
    static constexpr LayerKind kind = LayerKind::Binary;
    BinaryFunction function = BinaryFunction::Add;
};

enum class CompareFunction
{
    Equal,
    NotEqual, ///< The only one that holds if either side is NaN.
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
};

/// Gives bools. The inputs broadcast as Binary's do, and quantized ones are compared as real numbers.
struct CompareDescriptor
{
    static constexpr LayerKind kind = LayerKind::Compare;
    CompareFunction function = CompareFunction::Equal;
};

/// Inputs: bools, the elements to take where they are true, and those to take where they are false. The last two have
/// one type and quantization. All three broadcast as Binary's do.
struct SelectDescriptor
{
    static constexpr LayerKind kind = LayerKind::Select;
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

/// Quantizes float32 over its own range, [low, high], which is widened to hold 0 and leaves NaN out. In float32,
///     scale = (high - low) / 255, or 1 if that is 0
///     offset = roundToEven(-low / scale)
/// Outputs: the plain uint8 that Convert would store for these, the scale as a scalar, and the offset as a uint8
/// scalar.
struct DynamicQuantizeDescriptor
{
    static constexpr LayerKind kind = LayerKind::DynamicQuantize;
};

/// exp(beta * x), normalised along the innermost axis.
/// On quantized data each element has the integer term roundToEven(2^30 * exp(beta * inputScale * (stored - peak))),
/// where the row's peak is the element with the largest term. Their sum is exact, and the result is
/// roundToEven(float(term) * (1 / (float(sum) * outputScale))) + outputOffset, in float32, saturated.
struct SoftmaxDescriptor
{
    static constexpr LayerKind kind = LayerKind::Softmax;
    float beta = 1;
};

/// The logarithm of that. In float32, the result for a near-certain element keeps its relative accuracy.
/// On quantized data the terms and their sum are those of Softmax, and the result is x / outputScale, rounded and
/// stored in the same way, where x = float(stored - peak) * float(beta * inputScale) - float(log(sum / 2^30)).
struct LogSoftmaxDescriptor
{
    static constexpr LayerKind kind = LayerKind::LogSoftmax;
    float beta = 1;
};

/// (x - mean) / sqrt(variance + epsilon) * gain + bias, along the innermost axis, in float32.
/// Inputs: x [..., C], optionally a gain [C], and after that optionally a bias [C].
struct NormalizationDescriptor
{
    static constexpr LayerKind kind = LayerKind::Normalization;
    float epsilon = 0;
    bool centred = true; ///< If not, the mean is taken to be 0, which gives RMS normalization.
};

/// softmax(scale * queries * keys') * values for each head, in float32. The heads lie side by side, as a projection
/// leaves them, so neither splitting nor joining them moves data.
///
/// Inputs: queries [batch, M, heads, depth], keys [batch, N, keyHeads, depth], values [batch, N, keyHeads, width], and
/// up to `maxMasks` masks. The output is [batch, M, heads, width]. Each run of heads / keyHeads heads shares its keys
/// and values.
///
/// The masks broadcast to the scores, [batch, heads, M, N], and apply in order. A float32 one is added, with the sum
/// rounded to float32. A Boolean one puts `fill` where it is false. So a row that is wholly masked with the lowest
/// finite number has equal weights, and one that is masked with minus infinity has NaN. In any other row, a backend may
/// skip the keys that such masks hide, and so miss a NaN or an infinity in them.
struct AttentionDescriptor
{
    static constexpr LayerKind kind = LayerKind::Attention;
    static constexpr unsigned maxMasks = 2;
    float scale = 1;
    float fill = -std::numeric_limits<float>::infinity();
    bool zeroesNaN = false; ///< Weights that would be NaN are 0.
};

/// Attention in which each query sees one range of the keys, as in a decoder with a key-value cache. A key or value
/// outside the range has no effect on that query, whatever it holds, so a cache may have spare rows.
///
/// Inputs: see DecoderAttentionInputs. With `position` and `length` those of its sample, query m sees key n if
///
///     n < length,   n <= position + m if `causal`,   and n > position + m - window if `window` is not 0
///
/// A query that sees no key gives zeros. The keys that it sees are scaled, capped, masked and weighed, in that order.
struct DecoderAttentionDescriptor
{
    static constexpr LayerKind kind = LayerKind::DecoderAttention;
    AttentionDescriptor layer = {};
    bool causal = true;
    unsigned window = 0;
    float softcap = 0; ///< If positive, each scaled score s becomes softcap * tanh(s / softcap).
    bool hasSinks = false;
};

/// Where DecoderAttention has each input. The first three are the queries, keys and values, as in Attention.
struct DecoderAttentionInputs
{
    /// int32 [batch], or [1] for all samples: the place of the first query among the keys. Any value is allowed.
    static constexpr unsigned positions = 3;
    /// In the same form: how many of the keys are valid. Any value is allowed.
    static constexpr unsigned lengths = 4;
    /// Float32 [heads], only if `hasSinks`: the score of one more key, which each query sees and whose value is 0.
    static constexpr unsigned sinks = 5;
    /// The masks come last, and are as in Attention.
    static constexpr unsigned FirstMask(const DecoderAttentionDescriptor& layer) { return sinks + layer.hasSinks; }
};

/// A rotary position embedding, in float32. It turns pairs (i, j) of the first `size` elements along the innermost
/// axis, and copies the rest:
///
///     y[i] = x[i] * cos[i] - x[j] * sin[i]
///     y[j] = x[j] * cos[j] + x[i] * sin[j]
///
/// Each product is rounded. Inputs: x, the cosines and the sines. The last two have one shape, which broadcasts to x's
/// along all axes but the innermost. There they have `size` elements, or size / 2 if each pair has one angle.
struct RotaryDescriptor
{
    static constexpr LayerKind kind = LayerKind::Rotary;
    unsigned size = 2;        ///< Even, and positive.
    bool interleaved = false; ///< The pairs are (2k, 2k + 1). Otherwise they are (k, k + size / 2).
};

/// Which gates a recurrent layer has, in the order that their weights are stacked.
enum class RecurrentCell
{
    Simple,      ///< Only the candidate, which is the next state.
    Lstm,        ///< Input, forget, output, candidate.
    CoupledLstm, ///< Forget, output, candidate. The input gate is 1 - forget.
    /// Update, reset, candidate. The reset gate scales the state before it is multiplied by the candidate's weights.
    Gru,
    /// The same gates, but the reset gate scales the result of that multiplication plus a bias, as in PyTorch and
    /// cuDNN.
    LateResetGru,
};

/// A recurrent layer over time. With G gates, C cells, and a state of S elements (S equals C without a projection):
///
///   sums  = x[t] + state * weights' + peepholes * cell      (the output gate sees the new cell)
///   cell  = forget * cell + input * candidate
///   state = projection(output * cellFunction(cell))
///
/// A GRU has no cell, and no parts except lengths. Its candidate's sums, and its next state, are
///
///   Gru:           x[t] + (reset * state) * weights'
///   LateResetGru:  x[t] + reset * (state * weights' + bias)
///   state = update * state + (1 - update) * candidate
///
/// Inputs: the input projection x [steps, batch, G * C], which is the input sequence already multiplied by its own
/// weights; the recurrent weights [G * C, S]; the state [batch, S]; for an LSTM the cell [batch, C], and for a
/// LateResetGru the bias [C]; then the inputs of the `parts` that it has.
///
/// Outputs: the state at each step [steps, batch, S]; the last state; for an LSTM the last cell.
///
/// An integer LSTM has 8-bit weights and state, int32 biases, and int16 for the rest. Its sums have the input
/// projection's scale, and its gates the scale 2^-15. Each term of a sum is rounded and saturated as it is added.
struct RecurrentDescriptor
{
    static constexpr LayerKind kind = LayerKind::Recurrent;

    struct Parts
    {
        bool peepholes = false; ///< Weights [(G - 1) * C].
        /// Each gate's sums get mean 0 and variance 1, then a gain [G * C] and a bias [G * C]. An int32 bias has
        /// 2^-10 times the gain's scale.
        bool normalization = false;
        bool projection = false; ///< Weights [S, C] and a bias [S].
        bool lengths = false;    ///< int32 [batch]. From that step on, a row keeps its state and outputs 0.
    };
    struct Functions
    {
        UnaryDescriptor gate = {UnaryFunction::Sigmoid};
        UnaryDescriptor candidate = {UnaryFunction::Tanh};
        UnaryDescriptor cell = {UnaryFunction::Tanh};
    };
    struct Bounds
    {
        float low = -std::numeric_limits<float>::infinity();
        float high = std::numeric_limits<float>::infinity();
    };
    struct Clips
    {
        Bounds sums = {}; ///< Just before each gate's function.
        Bounds cell = {};
        Bounds projection = {};
    };

    RecurrentCell cell = RecurrentCell::Lstm;
    /// Runs the steps from last to first. Each result is still stored at its own step's index.
    bool reverse = false;
    Parts parts = {};
    Functions functions = {};
    Clips clips = {};
    /// The quantization of an integer LSTM's hidden vector, before the projection. Without a projection, that vector is
    /// the state.
    float hiddenScale = 1;
    std::int32_t hiddenOffset = 0;
};

enum class ReduceFunction
{
    Sum,
    Mean,
    Max, ///< Of bools, whether any is true.
    Min, ///< Of bools, whether all are true.
    Product,
};

/// Reduced axes stay, with size 1. Plain integers wrap around, and their mean is truncated.
///
/// A quantized Sum or Mean adds the elements less their offset exactly. With each operation in float32, and a count of
/// 1 for Sum, the result less its offset is round(float(sum) * (inputScale / (scale * float(count)))), ties to even.
struct ReduceDescriptor
{
    static constexpr LayerKind kind = LayerKind::Reduce;
    ReduceFunction function = ReduceFunction::Sum;
    PerAxis<bool> axes = {};
};

/// The index of the first largest or smallest element, or of the first NaN. The axis stays, with size 1.
struct ArgReduceDescriptor
{
    static constexpr LayerKind kind = LayerKind::ArgReduce;
    ReduceFunction function = ReduceFunction::Max; ///< Max or Min.
    unsigned axis = 0;
    DataType type = DataType::Signed32; ///< Or Signed64.
};

/// Running sums of floats or plain integers, or their running products.
struct CumSumDescriptor
{
    static constexpr LayerKind kind = LayerKind::CumSum;
    unsigned axis = 0;
    bool exclusive = false; ///< Each sum leaves out its own element.
    bool reverse = false;   ///< From the end of the axis.
    bool multiplies = false;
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

enum class NegativeIndex
{
    Refuse,
    FromEnd,
    /// A negative index selects nothing: a Gather gives zero bytes for it, and a Scatter drops its update.
    Skip,
};

/// How int32 or int64 indices [batch..., positions..., depth] pick slices from data
/// [batch..., outer..., `depth` indexed axes, inner...]. The picked slices are [batch..., outer..., positions...,
/// inner...]. An index that is out of range is a RuntimeException.
struct Addressing
{
    unsigned axis = 0;      ///< The first indexed axis.
    unsigned batchAxes = 0; ///< How many leading axes the data and the indices share.
    NegativeIndex negative = NegativeIndex::Refuse;
};

/// Inputs: the data and the indices. The output is the picked slices.
struct GatherDescriptor
{
    static constexpr LayerKind kind = LayerKind::Gather;
    Addressing addressing = {};
    /// Dequantizes the gathered elements to float32. A quantized table, which may then be int4 or per-channel, is thus
    /// never expanded as a whole.
    bool dequantize = false;
};

enum class ScatterFunction
{
    Replace,
    Add, ///< On integers, quantized or not, this and Mul act on what is stored, and wrap. On booleans it is "or".
    Mul,
    Max,
    Min,
};

/// Inputs: the data, the indices, and updates in the shape of the picked slices. The output is the data with each
/// update applied, in the order of the indices.
struct ScatterDescriptor
{
    static constexpr LayerKind kind = LayerKind::Scatter;
    Addressing addressing = {};
    ScatterFunction function = ScatterFunction::Replace;
};

/// Outputs: int64 [elements, rank], whose first rows are the coordinates of the elements that are not zero and whose
/// others are 0, and how many there are, as an int64 scalar.
struct NonZeroDescriptor
{
    static constexpr LayerKind kind = LayerKind::NonZero;
};

/// Outputs: the k largest elements along the innermost axis, largest first, and their int32 indices. Of equal elements
/// the earlier comes first, and NaN is above every number.
struct TopKDescriptor
{
    static constexpr LayerKind kind = LayerKind::TopK;
    unsigned k = 1;
};

/// Input: a vector. Outputs: one of its size, with the distinct elements in order of first appearance and then zero
/// bytes; the int32 place in that of each input element; and how many are distinct, as an int64 scalar.
struct UniqueDescriptor
{
    static constexpr LayerKind kind = LayerKind::Unique;
};

/// For each class, takes boxes greedily by score, the earlier of equals first. It leaves out those whose score is not
/// above a threshold, and those whose intersection over union (IoU) with a taken box is above another.
///
/// Inputs, all float32: boxes [N, 4] as two opposite corners, scores [classes, N], the IoU threshold, the score
/// threshold, and sigma. If sigma is positive, each taken box also multiplies the other scores by
/// exp(-IoU^2 / (2 * sigma)). Outputs: int32 indices [classes, limit] padded with -1, their scores padded with 0, and
/// int32 counts [classes].
struct NonMaxSuppressionDescriptor
{
    static constexpr LayerKind kind = LayerKind::NonMaxSuppression;
    unsigned limit = 0;
    bool keepsEqualScore = false; ///< Whether a score that equals its threshold stays.
    bool keepsEqualOverlap = true;
};

/// The unscaled DFT along one axis, from float32 or complex64 to complex64, or between float64 [..., 2] (re, im) pairs.
struct FourierDescriptor
{
    static constexpr LayerKind kind = LayerKind::Fourier;
    unsigned axis = 0;
    bool oneSided = false; ///< Only the first size / 2 + 1 frequencies, which determine the rest for a real input.
};

/// How the weights of a *weight-only* layer are quantized. Such a layer is a Convolution, a TransposedConvolution or a
/// MatMul whose data, bias and result are float32, and whose weights are small integers. Its result is that of the
/// float layer with the weights
///
///     weight[i] = (float(integer[i]) - zeroPoint[i / block]) * scale[i / block]
///
/// where i has an index for each axis, and the subtraction and the multiplication each round to float32.
///
/// The integers are packed in row-major order, with no padding between rows. Integer n takes `bits` bits of byte
/// n * bits / 8, from bit n * bits % 8 upwards. So the first one is in the lowest bits of the first byte. Any bits
/// after the last integer mean nothing.
struct WeightQuantization
{
    TensorShape shape = {}; ///< Of the float layer's weights.
    unsigned bits = 8;      ///< 2, 4 or 8.
    bool isSigned = true;   ///< In two's complement.
    /// How many neighbours along each axis share a scale. The last block of an axis may be shorter. Weights [N, K]
    /// have {N, K} for one scale, {1, K} for one in each row, and {1, 32} for one in each 32 elements of a row.
    PerAxis<unsigned> block = {1, 1, 1, 1, 1, 1, 1, 1};
};

/// Where a weight-only layer has each input. In a compiled model, all but the data and the bias are constants.
struct WeightOnlyInputs
{
    static constexpr unsigned data = 0;
    /// Plain uint8 [ceil(elements * bits / 8)].
    static constexpr unsigned packed = 1;
    /// Float32, with the weights' rank and ceil(shape / block) along each axis.
    static constexpr unsigned scales = 2;
    /// Float32: a scalar, or in the shape of the scales. They are nearly always whole numbers, but need not be.
    static constexpr unsigned zeroPoints = 3;
    /// Optional, as in the float layer.
    static constexpr unsigned bias = 4;
};

struct WeightOnlyConvolutionDescriptor
{
    static constexpr LayerKind kind = LayerKind::WeightOnlyConvolution;
    ConvolutionDescriptor layer = {};
    WeightQuantization weights = {};
};

struct WeightOnlyTransposedConvolutionDescriptor
{
    static constexpr LayerKind kind = LayerKind::WeightOnlyTransposedConvolution;
    TransposedConvolutionDescriptor layer = {};
    WeightQuantization weights = {};
};

struct WeightOnlyMatMulDescriptor
{
    static constexpr LayerKind kind = LayerKind::WeightOnlyMatMul;
    MatMulDescriptor layer = {};
    WeightQuantization weights = {};
};

/// A WeightOnlyMatMul whose model allows the data to be quantized to 8 bits, so that the products are of integers. It
/// has the same inputs. Its weights are [N, K], as with `transposeB`, in blocks of {1, B}.
///
/// Each row of the data is cut into the same blocks. With `peak` the largest magnitude in a block, and each operation
/// in float32, its elements become
///
///     roundToEven(x * (127 / peak)) * (peak / 127)
///
/// They become 0 if `peak` is below `leastPeak`, and NaN if any of them is not finite. The result is that of the
/// WeightOnlyMatMul on those numbers. A backend that refuses this layer is offered the WeightOnlyMatMul on the data as
/// it is, which is at least as accurate.
struct DynamicBlockMatMulDescriptor
{
    static constexpr LayerKind kind = LayerKind::DynamicBlockMatMul;
    static constexpr float leastPeak = 0x1p-100F;
    WeightQuantization weights = {};
};

} // namespace ulna
