#include "graph/ir/Visit.hpp"
#include "graph/layers/Float16.hpp"
#include "graph/layers/Rules.hpp"
#include "graph/sizes/ConvertSizes.hpp"

namespace ulna::internal
{
namespace
{

SymInfos InferThroughFloat32(const SymOperation& operation, Span<SymInfo> inputs)
{
    std::vector<SymInfo> widened(inputs.begin(), inputs.end());
    for (SymInfo& input : widened)
    {
        rules::Require(input.GetDataType() != DataType::Float32, "float16 data cannot go with {}", input);
        if (input.GetDataType() == DataType::Float16)
            input.SetDataType(DataType::Float32);
    }
    return {SymInfo(operation.InferOutputs(widened)[0].GetShape(), DataType::Float16)};
}

} // namespace

SymOperation::SymOperation(const Operation& operation) : m_Kind(operation.GetKind())
{
#define ULNA_CASE(Name)                                                                                                \
    if (const auto* descriptor = operation.As<Name##Descriptor>())                                                     \
        m_Sized = std::make_shared<Sym##Name>(ToSymbolic(*descriptor));
    ULNA_SIZED_PRIMITIVES(ULNA_CASE)
#undef ULNA_CASE
    if (!m_Sized)
        m_Plain = operation;
}

bool SymOperation::IsConstant() const
{
    if (m_Plain)
        return true;
    bool isConstant = true;
    const auto check = [&](const Dim& size) {
        isConstant = isConstant && size.IsConstant();
        return 0;
    };
#define ULNA_CASE(Name)                                                                                                \
    if (const auto* symbolic = As<Sym##Name>())                                                                        \
    {                                                                                                                  \
        Name##Descriptor unused;                                                                                       \
        ConvertSizes(*symbolic, unused, check);                                                                        \
    }
    ULNA_SIZED_PRIMITIVES(ULNA_CASE)
#undef ULNA_CASE
    return isConstant;
}

Operation SymOperation::Pin() const
{
    return m_Plain ? *m_Plain : ToConcrete(*this, [](const Dim& size) { return size.Pin(); }).value();
}

Operation SymOperation::Hint() const
{
    return m_Plain ? *m_Plain : ToConcrete(*this, [](const Dim& size) { return size.Hint(); }).value();
}

SymInfos SymOperation::InferOutputs(Span<SymInfo> inputs) const
{
    if (!inputs.empty() && inputs[0].GetDataType() == DataType::Float16 && IsDefinedThroughFloat32(Hint()))
        return InferThroughFloat32(*this, inputs);
    auto outputs = VisitPrimitive(*this, [&](const auto& descriptor) { return rules::Infer(descriptor, inputs); });
    for (SymInfo& output : outputs)
    {
        output.SetConstant(false);
        output.GetShape().CountAtHints(); // Refuses a tensor that is too large to count.
    }
    return outputs;
}

} // namespace ulna::internal
