#include "readers/onnx/ops/Operators.hpp"

#include "base/Format.hpp"
#include "readers/OperatorIndex.hpp"

namespace ulna::onnx
{
namespace
{

void RequireOneElement(const Call& call, std::size_t index)
{
    const Dim count = call.builder.Info(call.Input(index)).GetNumElements();
    if (count != 1)
        Throw<LayerValidationException>("input {} must have one element, but has {}", index, count);
}

} // namespace

ValueId Call::Input(std::size_t index) const
{
    const std::optional<ValueId> value = Optional(index);
    if (!value)
        Throw<LayerValidationException>("input {} is missing", index);
    return *value;
}

std::vector<ValueId> Call::AllInputs() const
{
    std::vector<ValueId> values = {Input(0)};
    while (values.size() < inputs.size())
        values.push_back(Input(values.size()));
    return values;
}

std::int64_t Call::Integer(std::size_t index) const
{
    RequireOneElement(*this, index);
    return Integers(index)[0];
}

Dim Call::Size(std::size_t index) const
{
    RequireOneElement(*this, index);
    return Sizes(index)[0];
}

std::vector<double> Call::Reals(std::size_t index) const
{
    const std::int64_t count = builder.Info(Input(index)).GetNumElements().Pin();
    if (count == 0)
        return {};
    const ValueId known = builder.AddConstant(builder.ReadConstant(Input(index)));
    const auto bytes = builder.ReadConstant(compose::Convert(builder, known, DataType::Float64))->Read();
    const auto* first = static_cast<const double*>(bytes.get());
    return {first, first + count};
}

double Call::Real(std::size_t index) const
{
    RequireOneElement(*this, index);
    return Reals(index)[0];
}

std::vector<std::int64_t> Call::List(std::string_view name, std::size_t index) const
{
    return Has(index) ? Integers(index) : Ints(name);
}

std::vector<Dim> Call::SizeList(std::string_view name, std::size_t index) const
{
    if (Has(index))
        return Sizes(index);
    const std::vector<std::int64_t> listed = Ints(name);
    return {listed.begin(), listed.end()};
}

std::vector<Span<OperatorEntry>> ListFamilies()
{
    return {ShapeOperators(),         RearrangeOperators(),  ElementwiseOperators(),   ReductionOperators(),
            NormalizationOperators(), MatrixOperators(),     IndexingOperators(),      ConvolutionOperators(),
            PoolingOperators(),       ResizeOperators(),     SamplingOperators(),      RecurrentOperators(),
            SignalOperators(),        QuantizedOperators(),  QuantizedGemmOperators(), AttentionOperators(),
            MultiHeadOperators(),     GroupQueryOperators(), RotaryOperators(),        EmbeddingOperators(),
            GateOperators(),          ExpertOperators(),     CodebookOperators()};
}

const OperatorEntry* FindOperator(std::string_view name)
{
    static const OperatorIndex<OperatorEntry> index(ListFamilies());
    return index.Find(name);
}

} // namespace ulna::onnx
