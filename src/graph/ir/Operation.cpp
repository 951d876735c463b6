#include <ulna/backends/Operation.hpp>

#include "graph/layers/Rules.hpp"

namespace ulna
{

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
        rules::Require(inputs.size() == 1, "expects one input, but has {}", inputs.size());
        return {inputs[0]};
    }
    const SymInfos outputs = SymOperation(*this).InferOutputs(SmallVector<SymInfo, 4>(inputs.begin(), inputs.end()));
    return {outputs.begin(), outputs.end()};
}

} // namespace ulna
