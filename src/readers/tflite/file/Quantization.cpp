#include "readers/tflite/file/Quantization.hpp"

#include "base/Rounding.hpp"
#include "graph/compose/Quantized.hpp"
#include "graph/compose/Term.hpp"
#include "graph/layers/Rules.hpp"

#include <cmath>

namespace ulna::tflite
{
namespace
{

using compose::Term;

struct ChannelParameters
{
    Term scales;
    Term zeroPoints;
};

/// In float32, and in a shape that broadcasts to `value`.
ChannelParameters AddChannelParameters(GraphBuilder& builder, ValueId value, const FileTensor& tensor)
{
    const auto& [scales, zeroPoints, axis] = tensor.quantization;
    const SymShape whole = builder.Shape(value);
    rules::Require(axis < whole.GetNumDimensions() && whole[axis] == scales.size(),
                   "'{}' has {} scales along axis {}, and cannot be {}", tensor.name, scales.size(), axis, whole);
    TensorShape shape = {static_cast<unsigned>(scales.size())};
    while (shape.GetNumDimensions() < whole.GetNumDimensions() - axis)
        shape.Append(1);
    return {Term(builder, builder.AddConstant({shape, DataType::Float32}, scales.data())),
            Term(builder, builder.AddConstant({shape, DataType::Signed32}, zeroPoints.data())).As(DataType::Float32)};
}

/// The only scale and zero point of a tensor.
std::pair<double, double> GetSingleParameters(const FileTensor& tensor)
{
    const auto& [scales, zeroPoints, axis] = tensor.quantization;
    rules::Require(scales.size() == 1 && zeroPoints.size() == 1 && std::isfinite(scales[0]) && scales[0] > 0,
                   "'{}' must have one positive scale and one zero point, but has the scales [{}]", tensor.name,
                   Join(scales));
    return {scales[0], zeroPoints[0]};
}

} // namespace

ValueId SymmetricWeights(const Call& call, std::size_t index)
{
    GraphBuilder& builder = call.builder;
    const FileTensor& tensor = call.FileInput(index);
    const DataType type = GetQuantizedType(tensor);
    const auto& [scales, zeroPoints, axis] = tensor.quantization;
    const bool isSymmetric = type != DataType::QAsymmU8 && zeroPoints == std::vector<std::int32_t>(scales.size());
    if (!IsQuantizedType(type) || isSymmetric)
        return call.Input(index);
    SymInfo like(builder.Shape(call.Input(index)), type == DataType::QSymmS16 ? type : DataType::QAsymmS8);
    like.SetQuantizationScales(scales);
    if (scales.size() > 1)
        like.SetQuantizationDim(axis);
    return compose::Bitcast(builder, compose::UnpackInt4(builder, call.Input(index)), like);
}

ValueId DequantizeChannels(GraphBuilder& builder, ValueId stored, const FileTensor& tensor)
{
    const auto [scales, zeroPoints] = AddChannelParameters(builder, stored, tensor);
    return ((Term(builder, compose::Stored(builder, stored)).As(DataType::Float32) - zeroPoints) * scales).Id();
}

ValueId QuantizeChannels(GraphBuilder& builder, ValueId value, const FileTensor& tensor)
{
    const auto [scales, zeroPoints] = AddChannelParameters(builder, value, tensor);
    const Term scaled = (Term(builder, value) / scales).Apply(UnaryFunction::Round);
    return (scaled + zeroPoints).As(tensor.info.GetDataType()).Id();
}

ValueId DequantizeBlocks(GraphBuilder& builder, ValueId stored, const FileTensor& tensor, const FileSubgraph& graph)
{
    const auto& [scalesIndex, block] = tensor.blocks.value();
    const TensorShape& shape = tensor.info.GetShape();
    SymShape counts;
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        counts.Append(DivideUp<std::int64_t>(shape[axis], block[axis]));
    const Term given(builder, builder.AddConstant(graph.TensorAt(scalesIndex).constant));
    ValueId scales = given.Reshape(counts).As(DataType::Float32).Id();
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
    {
        if (block[axis] > 1)
            scales = compose::ExpandBlocks(builder, scales, axis, block[axis], shape[axis]);
    }
    return (Term(builder, stored).As(DataType::Float32) * Term(builder, scales)).Id();
}

ValueId RequantizeWide(GraphBuilder& builder, ValueId value, const FileTensor& from, const FileTensor& to)
{
    const auto [scale, zeroPoint] = GetSingleParameters(from);
    const auto [newScale, newZeroPoint] = GetSingleParameters(to);
    // Float32 would lose the low bits of an int32.
    const Term stored = Term(builder, compose::Stored(builder, value)).As(DataType::Float64);
    const Term scaled = ((stored - zeroPoint) * (scale / newScale) + 0.5).Apply(UnaryFunction::Floor);
    const Term result = (scaled + newZeroPoint).As(compose::StoredType(to.info.GetDataType()));
    return compose::Bitcast(builder, result.Id(), to.info);
}

} // namespace ulna::tflite
