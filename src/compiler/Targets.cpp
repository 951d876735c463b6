#include "compiler/Targets.hpp"

#include "base/Budget.hpp"
#include "base/Format.hpp"

#include <algorithm>

namespace ulna
{
namespace
{

/// Adapts a backend that has no handle factory. Its tensors reach other backends only by copy. They allocate their own
/// memory, because handles made by a workload factory may not support a memory manager.
class LegacyHandleFactory final : public ITensorHandleFactory
{
public:
    explicit LegacyHandleFactory(const IWorkloadFactory& workloads) : m_Workloads(workloads) {}

    const FactoryId& GetId() const override { return LegacyFactoryId; }
    using ITensorHandleFactory::CreateTensorHandle;
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info) const override
    {
        return m_Workloads.CreateTensorHandle(info, false);
    }
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout) const override
    {
        return m_Workloads.CreateTensorHandle(info, layout, false);
    }
    bool SupportsSubTensors() const override { return m_Workloads.SupportsSubTensors(); }
    std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle& parent, const TensorShape& shape,
                                                         const unsigned* origin) const override
    {
        return m_Workloads.CreateSubTensorHandle(parent, shape, origin);
    }

private:
    const IWorkloadFactory& m_Workloads;
};

} // namespace

std::map<std::string, std::string> OptionsFor(const BackendId& id, const std::map<std::string, std::string>& all)
{
    const std::string prefix = id.Get() + ".";
    std::map<std::string, std::string> own;
    for (const auto& [key, value] : all)
    {
        if (key.starts_with(prefix))
            own[key.substr(prefix.size())] = value;
    }
    return own;
}

void MemorySpace::Grow(std::uint64_t needed)
{
    if (needed <= bytes)
        return;
    budget::CheckMemory(needed - bytes);
    // If Acquire() throws, the old arena may be gone as well.
    ++generation;
    bytes = 0;
    manager->Reserve(needed);
    manager->Acquire();
    bytes = needed;
}

bool Target::Accepts(const HandleSource* source) const { return std::ranges::find(accepted, source) != accepted.end(); }

Targets::Targets(Span<std::shared_ptr<IBackend>> backends, const WorkloadContext& shared)
{
    for (const std::shared_ptr<IBackend>& backend : backends)
    {
        MemorySpace* space = Share(backend->CreateMemoryManager());
        const WorkloadContext context = {shared.weights, shared.threads, space ? space->manager : nullptr,
                                         OptionsFor(backend->GetId(), shared.options), shared.precision};
        Target& target =
            m_Targets.emplace_back(Target{backend, context, backend->CreateWorkloadFactory(context), space});
        if (!target.workloads)
            Throw<RuntimeException>("backend {} made no workload factory", target.Name());
        auto factories = backend->CreateTensorHandleFactories(context.memory);
        MemorySpace* tensorSpace = factories.empty() ? nullptr : space;
        if (factories.empty())
            factories.push_back(std::make_unique<LegacyHandleFactory>(*target.workloads));
        for (auto& factory : factories)
        {
            MemorySpace* own = Share(factory->GetOwnMemoryManager());
            target.accepted.push_back(
                &m_Sources.emplace_back(HandleSource{std::move(factory), own ? own : tensorSpace}));
        }
    }
    for (Target& target : m_Targets)
    {
        std::vector<const HandleSource*> preferred;
        for (const ITensorHandleFactory::FactoryId& id : target.backend->GetHandleFactoryPreferences())
        {
            if (const HandleSource* source = Find(id))
                preferred.push_back(source);
        }
        if (!preferred.empty())
            target.accepted = std::move(preferred);
    }
}

MemorySpace* Targets::Share(std::shared_ptr<IMemoryManager> manager)
{
    if (!manager)
        return nullptr;
    for (MemorySpace& space : m_Spaces)
    {
        if (space.manager->GetMemorySpace() == manager->GetMemorySpace())
            return &space;
    }
    return &m_Spaces.emplace_back(MemorySpace{std::move(manager)});
}

bool Targets::SupportResizing() const
{
    return std::ranges::all_of(m_Targets, [](const Target& target) { return target.workloads->SupportsResizing(); });
}

const HandleSource* Targets::Find(const ITensorHandleFactory::FactoryId& id) const
{
    // All legacy backends share this id although their handles are incompatible, so it identifies no factory.
    if (id == ITensorHandleFactory::LegacyFactoryId)
        return nullptr;
    const auto found = std::ranges::find(m_Sources, id, [](const HandleSource& s) { return s.factory->GetId(); });
    return found == m_Sources.end() ? nullptr : &*found;
}

} // namespace ulna
