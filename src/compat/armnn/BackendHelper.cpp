#include <armnn/BackendHelper.hpp>

#include "compat/armnn/SingleLayer.hpp"

#include <armnn/BackendRegistry.hpp>

#include <cstring>

namespace armnn
{

bool LayerSupportHandle::IsBackendRegistered() const
{
    return BackendRegistryInstance().IsBackendRegistered(m_Backend);
}

LayerSupportHandle::Infos LayerSupportHandle::ToInfos(const References& references)
{
    Infos infos;
    for (const TensorInfo& info : references)
        infos.push_back(&info);
    return infos;
}

bool LayerSupportHandle::Ask(LayerType type, const BaseDescriptor& descriptor, const Infos& inputs,
                             const Infos& constants, const Infos& outputs, Reason reason) const
{
    SingleLayer layer = {{type, descriptor, ""}, {}, {}};
    for (const TensorInfo* input : inputs)
    {
        if (input)
            layer.inputs.push_back(*input);
    }
    for (const TensorInfo* output : outputs)
        layer.outputs.push_back(output ? std::optional(*output) : std::nullopt);
    // Support does not depend on the weights' values, so we use zeros, which are generated only if something reads
    // them.
    for (const TensorInfo* info : constants)
    {
        const auto clear = [info](void* memory) { std::memset(memory, 0, info->GetNumBytes()); };
        layer.spec.constants.push_back(info ? ulna::internal::GenerateConstant(layers::Canonical(*info), "zeros", clear)
                                            : nullptr);
    }
    const std::string unsupportedReason = layer.FindUnsupportedReason(
        m_Backend.IsCpuAcc() ? BackendIdVector{m_Backend, Compute::CpuRef} : BackendIdVector{m_Backend});
    if (reason && !unsupportedReason.empty())
        reason.value() = unsupportedReason;
    return unsupportedReason.empty();
}

Optional<const BackendOptions::BackendOption> GetCapability(const std::string& name,
                                                            const BackendCapabilities& capabilities)
{
    for (std::size_t k = 0; k < capabilities.GetOptionCount(); ++k)
    {
        if (capabilities.GetOption(k).GetName() == name)
            return capabilities.GetOption(k);
    }
    return EmptyOptional();
}

Optional<const BackendOptions::BackendOption> GetCapability(const std::string& name, const BackendId& backend)
{
    if (!LayerSupportHandle(backend).IsBackendRegistered())
        return EmptyOptional();
    // The engine provides these capabilities for every backend.
    return GetCapability(name, BackendCapabilities(backend, {{"NonConstWeights", true},
                                                             {"ConstantTensorsAsInputs", true},
                                                             {"PreImportIOTensors", true},
                                                             {"HasFp16", true},
                                                             {"AsyncExecution", false},
                                                             {"ProtectedContentAllocation", false},
                                                             {"ExternallyManagedMemory", false},
                                                             {"MultiAxisPacking", false},
                                                             {"SingleAxisPacking", false},
                                                             {"AllOrNothing", false}}));
}

} // namespace armnn
