#include "compat/armnn/parsers/Boundary.hpp"

#include "graph/compose/Term.hpp"

#include <algorithm>
#include <limits>

namespace armnn
{
namespace
{

using ulna::LocalId;
using ulna::compose::Term;

/// An integer keeps its value. Types of one size differ only in name, and no layer runs for them.
Term Retype(const Term& value, const TensorInfo& like)
{
    if (GetDataTypeSize(value.Type()) != GetDataTypeSize(like.GetDataType()))
        return value.As(like.GetDataType());
    return {value.Builder(), ulna::compose::Bitcast(value.Builder(), value.Id(), like)};
}

Term ExceedsInt32(const Term& value)
{
    using Range = std::numeric_limits<std::int32_t>;
    const Term elements = value.Flatten();
    return elements.Is(ulna::CompareFunction::Less, Range::min())
        .Apply(ulna::BinaryFunction::Or, elements.Is(ulna::CompareFunction::Greater, Range::max()))
        .Reduce(ulna::ReduceFunction::Max, {0});
}

/// An instruction that sets one local to a function of another.
ulna::Instruction MakeConversion(const std::string& name, LocalId from, LocalId to,
                                 std::function<Term(const Term&)> function)
{
    auto lower = [function = std::move(function)](ulna::GraphBuilder& builder,
                                                  const std::vector<std::optional<ulna::ValueId>>& inputs) {
        return ulna::action::Compute::Results{{function({builder, inputs.at(0).value_or(0)}).Id()}};
    };
    return {ulna::action::Compute{std::move(lower)},
            {from},
            {to},
            std::make_shared<ulna::Origin>(ulna::Origin{name, "Cast"})};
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

void ConvertAtBoundary(ulna::Program& program, FileFormat format)
{
    ulna::Entry& entry = program.entries.front();
    // A copy, since other routines may call the main one with the model's own types.
    ulna::Routine routine = program.routines[entry.routine];
    const auto addLocal = [&](const ulna::TensorSpec& spec) {
        routine.locals.push_back({spec.name, spec.info});
        return static_cast<LocalId>(routine.locals.size() - 1);
    };
    const auto retypeTo = [](const TensorInfo& like) { return [like](const Term& x) { return Retype(x, like); }; };

    for (std::size_t k = 0; k < entry.inputs.size(); ++k)
    {
        ulna::TensorSpec& spec = entry.inputs[k];
        const TensorInfo own = std::exchange(spec.info, GetBoundaryInfo(spec.info, format));
        if (spec.info.GetDataType() == own.GetDataType())
            continue;
        const LocalId inner = std::exchange(routine.inputs[k], addLocal(spec));
        routine.instructions.insert(routine.instructions.begin(),
                                    MakeConversion(spec.name, routine.inputs[k], inner, retypeTo(own)));
    }

    std::vector<ulna::TensorSpec> checks;
    for (std::size_t k = 0; k < entry.outputs.size(); ++k)
    {
        ulna::TensorSpec& spec = entry.outputs[k];
        const TensorInfo own = std::exchange(spec.info, GetBoundaryInfo(spec.info, format));
        if (spec.info.GetDataType() == own.GetDataType())
            continue;
        const LocalId inner = std::exchange(routine.outputs[k], addLocal(spec));
        routine.instructions.push_back(MakeConversion(spec.name, inner, routine.outputs[k], retypeTo(spec.info)));
        if (own.GetDataType() != DataType::Signed64)
            continue;
        checks.push_back({spec.name, TensorInfo({1}, DataType::Boolean)});
        routine.outputs.push_back(addLocal(checks.back()));
        routine.instructions.push_back(MakeConversion(spec.name, inner, routine.outputs.back(), ExceedsInt32));
    }
    entry.outputs.insert(entry.outputs.end(), checks.begin(), checks.end());
    entry.routine = program.routines.size();
    program.routines.push_back(std::move(routine));
}

} // namespace armnn
