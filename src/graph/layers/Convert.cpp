// Validation and shape inference for the primitives that change a tensor's type.
#include "graph/layers/Rules.hpp"

namespace ulna::rules
{

Outputs Infer(const ConvertDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    if (layer.type == DataType::QSymmS4)
        throw UnimplementedException("int4 is for weights, and nothing can be converted to it");
    return {SymInfo(inputs[0].GetShape(), layer.type)};
}

Outputs Infer(const BitcastDescriptor& layer, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    if (layer.type == DataType::QSymmS4 || inputs[0].GetDataType() == DataType::QSymmS4)
        throw UnimplementedException("the bits of int4 cannot be reinterpreted");
    const unsigned from = GetDataTypeSize(inputs[0].GetDataType());
    const unsigned to = GetDataTypeSize(layer.type);
    SymShape shape = inputs[0].GetShape();
    const unsigned rank = shape.GetNumDimensions();
    if (from > to)
        shape.Append(from / to);
    else if (from < to)
    {
        Require(rank > 0 && shape[rank - 1] == to / from, "the last axis of {} must have size {} to be read as {}",
                inputs[0], to / from, layer.type);
        shape = SymShape(rank - 1, shape.begin());
    }
    return {SymInfo(shape, layer.type)};
}

Outputs Infer(const DynamicQuantizeDescriptor& /*layer*/, Inputs inputs)
{
    RequireInputs(inputs, 1, 1);
    RequireFloat32(inputs);
    return {SymInfo(inputs[0].GetShape(), DataType::Unsigned8), SymInfo({}, DataType::Float32),
            SymInfo({}, DataType::Unsigned8)};
}

} // namespace ulna::rules
