#include "compat/armnn/backends/EngineBackend.hpp"

#include <neon/NeonWorkloadFactory.hpp>
#include <ulna/Engine.hpp>

#include <cstring>

namespace armnn
{
namespace
{

struct EngineWorkloadFactory final : NeonWorkloadFactory
{
    explicit EngineWorkloadFactory(const BackendId& backend) : NeonWorkloadFactory(nullptr, backend) {}
};

void RegisterHandles(TensorHandleFactoryRegistry& registry)
{
    const auto memory = std::make_shared<NeonMemoryManager>();
    registry.RegisterMemoryManager(memory);
    registry.RegisterFactory(std::make_unique<NeonTensorHandleFactory>(memory));
}

} // namespace

std::vector<BackendId> WithFallback(std::vector<BackendId> backends)
{
    const auto isAccelerated = [](const BackendId& backend) { return backend.IsCpuAcc() || backend.IsGpuAcc(); };
    if (std::ranges::any_of(backends, isAccelerated) && std::ranges::none_of(backends, &BackendId::IsCpuRef))
        backends.emplace_back(Compute::CpuRef);
    return backends;
}

std::string EngineLayerSupport::FindUnsupportedReason(const SingleLayer& layer) const
{
    using enum LayerType;
    // The engine itself takes care of these.
    if (const LayerType type = layer.spec.type;
        type == Input || type == Output || type == Constant || (type == PreCompiled && layer.outputs.empty()))
        return {};
    try
    {
        layer.Validate();
        ulna::Engine(layer.MakeModel(), {.threads = 1, .backends = WithFallback({m_Backend})}).Inspect(layer.inputs);
        return {};
    }
    catch (const Exception& error)
    {
        return error.what();
    }
}

bool EngineLayerSupport::Ask(LayerType type, const BaseDescriptor& descriptor, const Infos& inputs,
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
    const std::string unsupportedReason = FindUnsupportedReason(layer);
    if (reason && !unsupportedReason.empty())
        reason.value() = unsupportedReason;
    return unsupportedReason.empty();
}

BackendCapabilities EngineBackend::GetCapabilities() const
{
    // The engine provides these for every backend.
    return {m_Id,
            {{"NonConstWeights", true},
             {"ConstantTensorsAsInputs", true},
             {"PreImportIOTensors", true},
             {"HasFp16", true},
             {"AsyncExecution", true},
             {"ProtectedContentAllocation", false},
             {"ExternallyManagedMemory", false},
             {"MultiAxisPacking", false},
             {"SingleAxisPacking", false},
             {"AllOrNothing", false}}};
}

EngineBackend::IMemoryManagerUniquePtr EngineBackend::CreateMemoryManager() const
{
    return std::make_unique<NeonMemoryManager>();
}

EngineBackend::IWorkloadFactoryPtr EngineBackend::CreateWorkloadFactory(const IMemoryManagerSharedPtr& /*memory*/) const
{
    return std::make_unique<EngineWorkloadFactory>(m_Id);
}

EngineBackend::IWorkloadFactoryPtr EngineBackend::CreateWorkloadFactory(TensorHandleFactoryRegistry& registry) const
{
    RegisterHandles(registry);
    return std::make_unique<EngineWorkloadFactory>(m_Id);
}

void EngineBackend::RegisterTensorHandleFactories(TensorHandleFactoryRegistry& registry) { RegisterHandles(registry); }

std::vector<ITensorHandleFactory::FactoryId> EngineBackend::GetHandleFactoryPreferences() const
{
    return {NeonTensorHandleFactory::GetIdStatic()};
}

} // namespace armnn
