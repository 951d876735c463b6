#include <ulna/backends/Operation.hpp>

#include "graph/ir/Visit.hpp"
#include "graph/layers/Float16.hpp"
#include "graph/layers/Rules.hpp"

namespace ulna
{
namespace
{

std::vector<TensorInfo> InferThroughFloat32(const Operation& operation, Span<TensorInfo> inputs)
{
    std::vector<TensorInfo> widened(inputs.begin(), inputs.end());
    for (TensorInfo& input : widened)
    {
        rules::Require(input.GetDataType() != DataType::Float32, "float16 data cannot go with {}", input);
        if (input.GetDataType() == DataType::Float16)
            input.SetDataType(DataType::Float32);
    }
    return {TensorInfo(operation.InferOutputs(widened)[0].GetShape(), DataType::Float16)};
}

} // namespace

const char* GetLayerKindName(LayerKind kind)
{
    switch (kind)
    {
#define ULNA_CASE(Name)                                                                                                \
    case LayerKind::Name: return #Name;
        ULNA_CASE(MemCopy)
        ULNA_CASE(MemImport)
        ULNA_CASE(Fused)
        ULNA_CASE(PreCompiled)
        ULNA_PRIMITIVES(ULNA_CASE)
#undef ULNA_CASE
    }
    return "Unknown";
}

std::vector<TensorInfo> Operation::InferOutputs(Span<TensorInfo> inputs) const
{
    if (const auto* fused = As<FusedDescriptor>())
        return fused->outputs;
    if (const auto* compiled = As<PreCompiledDescriptor>())
        return compiled->outputs;
    if (m_Kind == LayerKind::MemCopy || m_Kind == LayerKind::MemImport)
    {
        rules::RequireInputs(inputs, 1, 1);
        return {inputs[0]};
    }
    if (!inputs.empty() && inputs[0].GetDataType() == DataType::Float16 && IsDefinedThroughFloat32(*this))
        return InferThroughFloat32(*this, inputs);
    auto outputs = VisitPrimitive(*this, [&](const auto& descriptor) { return rules::Infer(descriptor, inputs); });
    for (TensorInfo& output : outputs)
    {
        output.SetConstant(false);
        output.GetNumBytes(); // Refuses a tensor that is too large to count.
    }
    return outputs;
}

} // namespace ulna
