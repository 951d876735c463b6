#include "compat/armnn/parsers/Boundary.hpp"

#include "graph/compose/Term.hpp"

#include <limits>
#include <utility>

namespace armnn::internal
{
namespace
{

using ulna::ValueId;
using ulna::compose::Term;
using ulna::internal::GraphBuilder;

/// Converts an integer and keeps its value. Two types of the same size differ only in name, so no layer runs for them.
ValueId Retype(GraphBuilder& builder, ValueId value, const TensorInfo& like)
{
    if (GetDataTypeSize(builder.Type(value)) != GetDataTypeSize(like.GetDataType()))
        return Term(builder, value).As(like.GetDataType()).Id();
    return ulna::compose::Bitcast(builder, value, like);
}

ValueId ExceedsInt32(GraphBuilder& builder, ValueId value)
{
    using Range = std::numeric_limits<std::int32_t>;
    const Term elements = Term(builder, value).Flatten();
    return elements.Is(ulna::CompareFunction::Less, Range::min())
        .Apply(ulna::BinaryFunction::Or, elements.Is(ulna::CompareFunction::Greater, Range::max()))
        .Reduce(ulna::ReduceFunction::Max, {0})
        .Id();
}

} // namespace

TensorInfo GetBoundaryInfo(TensorInfo info, FileFormat format)
{
    switch (info.GetDataType())
    {
        case DataType::Unsigned8: return {info.GetShape(), DataType::QAsymmU8};
        case DataType::Signed8: return {info.GetShape(), DataType::QSymmS8};
        case DataType::Signed16: return {info.GetShape(), DataType::QSymmS16};
        case DataType::Signed64:
            return format == FileFormat::Onnx ? TensorInfo(info.GetShape(), DataType::Signed32) : info;
        case DataType::QAsymmS8:
            if (info.HasMultipleQuantizationScales())
                info.SetDataType(DataType::QSymmS8);
            return info;
        default: return info;
    }
}

ulna::Model ConvertAtBoundary(const ulna::Model& model, FileFormat format)
{
    const auto retypeTo = [](const TensorInfo& like) {
        return [like](GraphBuilder& builder, ValueId value) { return Retype(builder, value, like); };
    };
    ulna::internal::Conversions conversions;
    for (std::size_t k = 0; k < model.GetInputs().size(); ++k)
    {
        ulna::TensorSpec spec = model.GetInputs()[k];
        const TensorInfo own = std::exchange(spec.info, GetBoundaryInfo(spec.info, format));
        if (spec.info.GetDataType() != own.GetDataType())
            conversions.inputs.push_back({k, spec, retypeTo(own)});
    }
    for (std::size_t k = 0; k < model.GetOutputs().size(); ++k)
    {
        ulna::TensorSpec spec = model.GetOutputs()[k];
        const TensorInfo own = std::exchange(spec.info, GetBoundaryInfo(spec.info, format));
        if (spec.info.GetDataType() == own.GetDataType())
            continue;
        conversions.outputs.push_back({k, spec, retypeTo(spec.info)});
        if (own.GetDataType() == DataType::Signed64)
            conversions.extraOutputs.push_back({k, {spec.name, TensorInfo({1}, DataType::Boolean)}, ExceedsInt32});
    }
    return ulna::internal::AddConversions(model, conversions);
}

} // namespace armnn::internal
