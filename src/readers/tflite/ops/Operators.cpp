#include "readers/tflite/ops/Operators.hpp"

#include "base/Format.hpp"
#include "readers/OperatorIndex.hpp"

#include <limits>

namespace ulna::tflite
{
namespace
{

template <typename Number>
Number GetOnlyElement(const std::vector<Number>& values, std::size_t input)
{
    if (values.size() != 1)
        Throw<LayerValidationException>("input {} must have one element, but has {}", input, values.size());
    return values[0];
}

} // namespace

ValueId Call::Input(std::size_t index) const
{
    const std::optional<ValueId> value = index < inputs.size() ? inputs[index] : std::nullopt;
    if (!value)
        Throw<LayerValidationException>("input {} is missing", index);
    return *value;
}

const FileTensor& Call::FileInput(std::size_t index) const
{
    Input(index);
    return graph.TensorAt(op.inputs[index]);
}

std::vector<ValueId> Call::AllInputs() const
{
    std::vector<ValueId> values(inputs.size());
    for (std::size_t k = 0; k < values.size(); ++k)
        values[k] = Input(k);
    return values;
}

std::int64_t Call::Integer(std::size_t index) const { return GetOnlyElement(Integers(index), index); }
Dim Call::Size(std::size_t index) const { return GetOnlyElement(Sizes(index), index); }

ValueId Call::AsResult(ValueId value) const
{
    const bool isPart = builder.Type(value) == declared[0].GetDataType();
    return isPart ? compose::Convert(builder, value, declared[0]) : value;
}

ValueId Call::Activate(ValueId value, int field) const
{
    const auto clamp = [&](float low, float high) {
        return Add(UnaryDescriptor{UnaryFunction::Clamp, low, high}, {value});
    };
    switch (const int function = options.Enum(field))
    {
        case 0: return value;
        case 1: return clamp(0, std::numeric_limits<float>::infinity());
        case 2: return clamp(-1, 1);
        case 3: return clamp(0, 6);
        case 4: return Add(UnaryDescriptor{UnaryFunction::Tanh}, {value});
        default: Throw<UnimplementedException>("its fused activation, number {}, is not supported", function);
    }
}

ValueId Relabel(GraphBuilder& builder, ValueId value, const SymInfo& like)
{
    const bool suits = builder.Type(value) == like.GetDataType() && !like.HasPerAxisQuantization();
    return suits ? compose::Bitcast(builder, value, like) : value;
}

std::vector<Span<OperatorEntry>> ListFamilies()
{
    return {ControlOperators(),     SpatialOperators(),   MatrixOperators(),    ConvertOperators(),
            ElementwiseOperators(), ReductionOperators(), RecurrentOperators(), ShapeOperators(),
            RearrangeOperators(),   IndexingOperators(),  DetectionOperators(), SpectralOperators()};
}

const OperatorEntry* FindOperator(const FileOperator& op)
{
    static const OperatorIndex<OperatorEntry> index(ListFamilies());
    const OperatorEntry* entry = index.Find(op.type);
    return entry && op.isCustom == (entry->optionsType == CustomOperator) ? entry : nullptr;
}

Table GetOptions(const FileOperator& op, const OperatorEntry& entry)
{
    return entry.optionsType != 0 && op.optionsType == entry.optionsType ? op.options : Table();
}

} // namespace ulna::tflite
