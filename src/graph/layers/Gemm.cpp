// Validation and shape inference for MatMul, and the type checks that it shares with the convolutions.
#include "graph/layers/Gemm.hpp"

#include <algorithm>

namespace ulna::rules
{
namespace
{

bool IsQuantizedBytes(const SymInfo& info) { return info.IsQuantized() && info.GetDataType() != DataType::QSymmS4; }

bool AreOfOneWideType(Inputs inputs)
{
    using enum DataType;
    const DataType type = inputs[0].GetDataType();
    return (type == Float64 || type == Signed32 || type == Unsigned32 || type == Signed64 || type == Unsigned64) &&
           std::ranges::all_of(inputs, [&](const SymInfo& input) { return input.GetDataType() == type; });
}

bool IsPlainByte(const SymInfo& info)
{
    return info.GetDataType() == DataType::Signed8 || info.GetDataType() == DataType::Unsigned8;
}

void RequireRuntimeZeroPoints(Inputs inputs, const Dim& channels)
{
    for (const std::size_t k : {0U, 1U})
    {
        const SymInfo& offset = inputs[k + 2];
        Require(IsPlainByte(inputs[k]), "offsets go with plain int8 or uint8, not with {}", inputs[k]);
        const bool fits = offset.GetNumDimensions() == 0 || (k == 1 && offset.GetShape() == SymShape{channels});
        Require(fits && offset.IsTypeSpaceMatch(inputs[k]), "{} cannot have the offsets {}", inputs[k], offset);
    }
}

} // namespace

void RequireFloatOrQuantized(const SymInfo& data)
{
    if (data.GetDataType() == DataType::Float32)
        return;
    if (!IsQuantizedBytes(data))
        Throw<UnimplementedException>("it is supported on float32 and quantized data, not on {}", data.GetDataType());
    if (data.HasMultipleQuantizationScales())
        throw UnimplementedException("only its weights can be quantized per channel");
    RequireStorableOffset(data);
}

void RequireGemmTypes(Inputs inputs, unsigned axis)
{
    if (inputs.size() == 4)
        return RequireRuntimeZeroPoints(inputs, inputs[1].GetShape()[axis]);
    RequireFloatOrQuantized(inputs[0]);
    if (!inputs[0].IsQuantized())
        return RequireFloat32(inputs);
    const SymInfo& weights = inputs[1];
    if (!IsQuantizedBytes(weights))
        Throw<UnimplementedException>("quantized data needs weights with a scale and 8 or 16 bits, not {}", weights);
    RequireStorableOffset(weights);
    if (weights.HasMultipleQuantizationScales())
    {
        if (weights.GetQuantizationDim().value_or(0) != axis)
            throw UnimplementedException("its weights have scales along another axis than their output channels");
        Require(weights.GetQuantizationScales().size() == weights.GetShape()[axis], "weights {} cannot have {} scales",
                weights, weights.GetQuantizationScales().size());
    }
    const DataType bias = inputs.size() > 2 ? inputs[2].GetDataType() : DataType::Signed32;
    Require(bias == DataType::Signed32 || bias == DataType::Signed64,
            "quantized data needs an int32 or int64 bias, not {}", bias);
}

SymInfo GemmResult(const SymInfo& data, const SymShape& shape)
{
    return IsPlainByte(data) ? SymInfo(shape, DataType::Signed32) : WithShape(data, shape);
}

Outputs Infer(const MatMulDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 2, 4);
    const SymShape& a = inputs[0].GetShape();
    const SymShape& b = inputs[1].GetShape();
    const unsigned rank = a.GetNumDimensions();
    const unsigned rankB = b.GetNumDimensions();
    Require(rank >= 2 && rankB >= 2, "cannot multiply {} by {}: both need two dimensions", a, b);
    if (!AreOfOneWideType(inputs))
        RequireGemmTypes(inputs, rankB - (layer.transposeB ? 2 : 1));
    const Dim depth = b[rankB - (layer.transposeB ? 1 : 2)];
    const Dim columns = b[rankB - (layer.transposeB ? 2 : 1)];
    Require(a[rank - 1] == depth, "expects rows of {} elements, but got {}", depth, inputs[0]);
    if (inputs.size() == 3)
        Require(inputs[2].GetShape() == SymShape{columns}, "expects a bias [{}], not {}", columns, inputs[2]);
    SymShape shape = rankB == 2 ? a : Broadcast(a, b, rank - 2);
    shape[rank - 1] = columns;
    return {GemmResult(inputs[0], shape)};
}

} // namespace ulna::rules
