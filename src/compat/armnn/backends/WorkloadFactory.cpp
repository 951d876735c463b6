// The defaults of the classes that a backend's factories and workloads derive from.
#include <armnn/backends/WorkloadFactory.hpp>

#include "compat/armnn/backends/Mappings.hpp"

#include <armnn/backends/MemCopyWorkload.hpp>
#include <armnn/backends/TensorHandleFactoryRegistry.hpp>
#include <ulna/backends/Workload.hpp>

namespace armnn
{

// A static initializer could not count on libulna's copies of these, in a static build.
const ITensorHandleFactory::FactoryId ITensorHandleFactory::LegacyFactoryId = "armnn_legacy_factory";
const ITensorHandleFactory::FactoryId ITensorHandleFactory::DeferredFactoryId = "armnn_deferred_factory";

LayerGuid detail::NewWorkloadGuid() { return ulna::NewLayerGuid(); }

void detail::RequireOneType(const std::vector<TensorInfo>& tensors, std::initializer_list<DataType> types)
{
    for (const TensorInfo& tensor : tensors)
    {
        if (tensor.GetDataType() != tensors[0].GetDataType() || std::ranges::count(types, tensor.GetDataType()) == 0)
            ulna::Throw<InvalidArgumentException>("the workload's tensors must all be one of {}, but are {}",
                                                  ulna::Join(types), ulna::Join(tensors));
    }
}

void CopyMemGenericWorkload::Execute() const
{
    for (std::size_t k = 0; k < m_Infos.size(); ++k)
        CopyHandle(m_Infos[k], *m_Data.m_Inputs[k], *m_Data.m_Outputs[k]);
}

std::unique_ptr<IWorkload> IWorkloadFactory::CreateWorkload(LayerType type, const QueueDescriptor& descriptor,
                                                            const WorkloadInfo& info) const
{
#define X(Name)                                                                                                        \
    if (const auto* queue =                                                                                            \
            type == LayerType::Name ? dynamic_cast<const Name##QueueDescriptor*>(&descriptor) : nullptr)               \
        return Create##Name(*queue, info);
    ARMNN_CREATED_LAYERS(X)
#undef X
    return nullptr;
}

std::unique_ptr<IWorkload> IWorkloadFactory::CreateByType(LayerType type, const QueueDescriptor& descriptor,
                                                          const WorkloadInfo& info) const
{
    // If the same request comes back here, the subclass handles it in neither way.
    using Request = std::pair<const IWorkloadFactory*, const QueueDescriptor*>;
    thread_local Request current;
    if (current == Request(this, &descriptor))
        return nullptr;
    struct Restore
    {
        Request outer;
        ~Restore() { current = outer; }
    } const restore = {std::exchange(current, {this, &descriptor})};
    return CreateWorkload(type, descriptor, info);
}

void TensorHandleFactoryRegistry::RegisterFactory(std::unique_ptr<ITensorHandleFactory> factory)
{
    ConditionalThrow<InvalidArgumentException>(factory != nullptr, "a tensor handle factory cannot be null");
    const FactoryId id = factory->GetId();
    m_Factories.try_emplace(id, std::move(factory));
}

ITensorHandleFactory* TensorHandleFactoryRegistry::GetFactory(const FactoryId& id) const
{
    const auto found = m_Factories.find(id);
    return found == m_Factories.end() ? nullptr : found->second.get();
}

ITensorHandleFactory* TensorHandleFactoryRegistry::GetFactory(const FactoryId& id, MemorySource source) const
{
    ITensorHandleFactory* factory = GetFactory(id);
    return factory && factory->GetImportFlags() == Combine(source) ? factory : nullptr;
}

ITensorHandleFactory::FactoryId TensorHandleFactoryRegistry::GetMatchingImportFactoryId(const FactoryId& copying) const
{
    const auto found = m_Importers.find(copying);
    return found == m_Importers.end() ? FactoryId() : found->second;
}

void TensorHandleFactoryRegistry::AquireMemory() { std::ranges::for_each(m_Managers, &IMemoryManager::Acquire); }
void TensorHandleFactoryRegistry::ReleaseMemory() { std::ranges::for_each(m_Managers, &IMemoryManager::Release); }

} // namespace armnn
