// Matrix products, and softmax.
#include "graph/compose/Spatial.hpp"
#include "graph/layers/Rules.hpp"
#include "readers/tflite/file/Quantization.hpp"
#include "readers/tflite/ops/Operators.hpp"

#include <numeric>

namespace ulna::tflite
{
namespace
{

using rules::Require;

/// With float data, TFLite refuses weights that have a zero point, so for those we follow the file. With integer data,
/// it reads the zero point only if there is a single scale.
ValueId DenseWeights(const Call& call)
{
    const FileTensor& tensor = call.FileInput(1);
    const DataType data = call.builder.Type(call.Input(0));
    if (!IsFloatType(data))
        return tensor.quantization.scales.size() > 1 && data != DataType::QAsymmU8 ? SymmetricWeights(call, 1)
                                                                                   : call.Input(1);
    if (tensor.quantization.HasChannelZeroPoints())
        return DequantizeChannels(call.builder, call.Input(1), tensor);
    return tensor.info.GetQuantizationOffset() == 0 ? SymmetricWeights(call, 1) : call.Input(1);
}

Results FullyConnected(const Call& call)
{
    GraphBuilder& builder = call.builder;
    const SymShape weights = builder.Shape(call.Input(1));
    Require(weights.GetNumDimensions() == 2, "its weights must have two dimensions, but are {}", weights);
    SymShape shape = builder.Shape(call.Input(0));
    const Dim elements = shape.GetNumElements();
    Require(weights[1] > 0 && elements % weights[1] == 0, "expects rows of {} elements, but got {}", weights[1], shape);

    const bool keepDimensions = call.options.Flag(2);
    const SymShape rows = compose::ResolveShape({-1, weights[1]}, elements);
    const ValueId data =
        keepDimensions ? compose::RaiseRank(builder, call.Input(0), 2) : compose::Reshape(builder, call.Input(0), rows);
    const ValueId result =
        call.Activate(compose::MatMulOrConvolution(builder, MatMulDescriptor{.transposeB = true}, data,
                                                   DenseWeights(call), call.Optional(2), call.declared[0]),
                      0);
    return {keepDimensions && shape.GetNumDimensions() < 2 ? compose::Flatten(builder, result) : result};
}

Results BatchMatMul(const Call& call)
{
    GraphBuilder& builder = call.builder;
    ValueId a = call.Input(0);
    ValueId b = compose::UnpackInt4(builder, call.Input(1));
    Require(builder.Rank(a) >= 2 && builder.Rank(b) >= 2, "cannot multiply {} by {}", builder.Shape(a),
            builder.Shape(b));
    const unsigned rank = std::max(builder.Rank(a), builder.Rank(b));
    a = compose::RaiseRank(builder, a, rank);
    if (builder.Rank(b) > 2)
        b = compose::RaiseRank(builder, b, rank);
    if (call.options.Flag(0))
    {
        std::vector<unsigned> from(rank);
        std::iota(from.begin(), from.end(), 0);
        std::swap(from[rank - 2], from[rank - 1]);
        a = compose::Transpose(builder, a, from);
    }
    return {compose::MatMulOrConvolution(builder, MatMulDescriptor{.transposeB = call.options.Flag(1)}, a, b, {},
                                         call.declared[0])};
}

Results Softmax(const Call& call)
{
    return {compose::Widened(call.builder, SoftmaxDescriptor{call.options.Scalar<float>(0)}, call.Input(0),
                             call.declared[0])};
}

} // namespace

Span<OperatorEntry> MatrixOperators()
{
    using enum Takes;
    static const std::vector<OperatorEntry> entries = {
        {.name = "FULLY_CONNECTED",
         .lower = FullyConnected,
         .optionsType = 8,
         .takes = Float32 | Float16 | Quantized | DynamicRange | Int4Weights | ChannelZeroPoints | BlockWeights},
        {.name = "BATCH_MATMUL",
         .lower = BatchMatMul,
         .optionsType = 101,
         .takes = Float32 | Float16 | QInt8 | QInt16 | DynamicRange | BlockWeights},
        {.name = "SOFTMAX", .lower = Softmax, .optionsType = 9, .takes = Float32 | Float16 | Quantized},
    };
    return entries;
}

} // namespace ulna::tflite
