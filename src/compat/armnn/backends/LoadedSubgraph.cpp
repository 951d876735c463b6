#include "compat/armnn/backends/LoadedSubgraph.hpp"

#include "compat/armnn/backends/Mappings.hpp"
#include "compat/armnn/backends/Queues.hpp"

namespace armnn
{

LoadedSubgraph::LoadedSubgraph(const ForeignBackend& backend, std::shared_ptr<const ForeignSubgraph> subgraph)
    : m_Backend(backend.backend), m_Subgraph(std::move(subgraph))
{
    CreateFactories(backend);
    CreateHandles(backend.options);
    // A workload may extend the padding of its handles, so they get their memory afterwards.
    CreateWorkloads();
    AllocateHandles();
    m_Registry.AquireMemory();
    for (const auto& layer : m_Subgraph->network.layers)
    {
        if (layer->spec.type == LayerType::Constant)
            CopyHandle(Find(layer->outputs[0]).info, *layer->tensors[0], *Find(layer->outputs[0]).handle);
    }
    std::ranges::for_each(m_Workloads, &IWorkload::PostAllocationConfigure);
}

LoadedSubgraph::~LoadedSubgraph() { m_Registry.ReleaseMemory(); }

void LoadedSubgraph::CreateFactories(const ForeignBackend& backend)
{
    const auto& [options, imports, exports] = backend.options;
    const MemorySourceFlags inputFlags = Combine(imports ? MemorySource::Malloc : MemorySource::Undefined);
    const MemorySourceFlags outputFlags = Combine(exports ? MemorySource::Malloc : MemorySource::Undefined);
    if (m_Backend->SupportsTensorAllocatorAPI())
        m_Factory = m_Backend->CreateWorkloadFactory(m_Registry, options, inputFlags, outputFlags);
    if (!m_Factory)
    {
        const std::shared_ptr<IMemoryManager> memory = m_Backend->CreateMemoryManager();
        if (memory)
            m_Registry.RegisterMemoryManager(memory);
        m_Factory = m_Backend->CreateWorkloadFactory(memory, options);
    }
    if (!m_Factory)
        ulna::Throw<RuntimeException>("backend {} made no workload factory", m_Backend->GetId());

    const auto choose = [&] {
        for (const ITensorHandleFactory::FactoryId& id : m_Backend->GetHandleFactoryPreferences())
        {
            if (ITensorHandleFactory* factory = m_Registry.GetFactory(id);
                !m_Handles && factory && factory->SupportsMapUnmap())
                m_Handles = factory;
        }
        return m_Handles != nullptr;
    };
    if (m_Backend->SupportsTensorAllocatorAPI() && !choose())
    {
        m_Backend->RegisterTensorHandleFactories(m_Registry, inputFlags, outputFlags);
        choose();
    }
}

bool LoadedSubgraph::Imports(const OutputSlot& slot, const ForeignOptions& options) const
{
    const bool isInput = slot.owner.spec.type == LayerType::Input;
    const auto outputs = std::ranges::count(slot.readers, LayerType::Output,
                                            [](const InputSlot* reader) { return reader->owner.spec.type; });
    // The slot can use the engine's memory only if it stands for exactly one of the engine's tensors.
    if (!m_Handles || outputs != (isInput ? 0 : 1) || slot.owner.spec.type == LayerType::Constant)
        return false;
    if (isInput ? !options.importsInputs || !CheckFlag(m_Handles->GetImportFlags(), MemorySource::Malloc)
                : !options.exportsOutputs || !CheckFlag(m_Handles->GetExportFlags(), MemorySource::Malloc))
        return false;
    for (const InputSlot* reader : slot.readers)
    {
        const auto [own, other] =
            isInput ? std::pair(&reader->owner, &slot.owner) : std::pair(&slot.owner, &reader->owner);
        for (const CapabilityClass obstacle :
             {CapabilityClass::PaddingRequired, CapabilityClass::FallbackImportDisabled})
        {
            if (std::ranges::any_of(m_Handles->GetCapabilities(own, other, obstacle), &Capability::m_Value))
                return false;
        }
    }
    return true;
}

void LoadedSubgraph::CreateHandles(const ForeignOptions& options)
{
    for (const auto& layer : m_Subgraph->network.layers)
    {
        std::vector<Slot>& slots = m_Slots.emplace_back();
        for (const OutputSlot& output : layer->outputs)
        {
            const bool isConstant = layer->spec.type == LayerType::Constant;
            if (!output.info && !isConstant)
                ulna::Throw<RuntimeException>("backend {} left output {} of {} without a TensorInfo",
                                              m_Backend->GetId(), output.index, layer->spec.Describe());
            const TensorInfo& info = output.info ? *output.info : layer->tensors[0]->GetTensorInfo();
            const bool imports = Imports(output, options);
            slots.push_back(
                {info, m_Handles ? m_Handles->CreateTensorHandle(info, !imports) : m_Factory->CreateTensorHandle(info),
                 imports ? ulna::OwnedTensor(info) : ulna::OwnedTensor()});
            if (!slots.back().handle)
                ulna::Throw<RuntimeException>("backend {} made no handle for {}", m_Backend->GetId(), info);
        }
        if (layer->spec.type == LayerType::Input)
            m_Inputs.push_back(&slots[0]);
        if (layer->spec.type == LayerType::Output)
            m_Outputs.push_back(&Find(*layer->inputs[0].source));
    }
}

void LoadedSubgraph::CreateWorkloads()
{
    for (const auto& layer : m_Subgraph->network.layers)
    {
        const LayerType type = layer->spec.type;
        if (type == LayerType::Input || type == LayerType::Output || type == LayerType::Constant)
            continue;
        const std::unique_ptr<QueueDescriptor> queue = MakeQueue(*layer);
        WorkloadInfo info = {.m_InputTensorInfos = {}, .m_OutputTensorInfos = {}, .m_Name = layer->spec.name};
        for (const InputSlot& input : layer->inputs)
        {
            queue->m_Inputs.push_back(Find(*input.source).handle.get());
            info.m_InputTensorInfos.push_back(input.info.value_or(Find(*input.source).info));
        }
        for (const Slot& output : m_Slots[layer->index])
        {
            queue->m_Outputs.push_back(output.handle.get());
            info.m_OutputTensorInfos.push_back(output.info);
        }
        if (!m_Workloads.emplace_back(m_Factory->CreateWorkload(type, *queue, info)))
            ulna::Throw<RuntimeException>("backend {} made no workload for {}", m_Backend->GetId(),
                                          layer->spec.Describe());
    }
    m_Factory->AfterWorkloadsCreated();
}

/// Manage() begins the life of a tensor, and Allocate() ends it. A constant, which is not managed, lives for ever.
void LoadedSubgraph::AllocateHandles()
{
    std::map<const Slot*, std::size_t> readersLeft;
    const auto release = [&](Slot& slot) {
        if (const auto left = readersLeft.find(&slot); left != readersLeft.end() && --left->second == 0)
            slot.handle->Allocate();
    };
    for (const auto& layer : m_Subgraph->network.layers)
    {
        for (const OutputSlot& output : layer->outputs)
        {
            Slot& slot = Find(output);
            if (layer->spec.type == LayerType::Constant)
                slot.handle->Allocate();
            else if (void* staging = slot.staging.GetMemoryArea())
                slot.handle->Import(staging, MemorySource::Malloc);
            else
            {
                slot.handle->Manage();
                readersLeft[&slot] = output.readers.size() + 1; // Its own layer counts too.
            }
        }
        // Every input is filled in before the first layer runs, so none may die before the others are born.
        if (layer->spec.type == LayerType::Input && layer->outputs[0].readers.empty())
            continue;
        for (const InputSlot& input : layer->inputs)
            release(Find(*input.source));
        std::ranges::for_each(m_Slots[layer->index], release);
    }
    for (const auto& [slot, left] : readersLeft)
    {
        if (left > 0)
            slot->handle->Allocate();
    }
}

void LoadedSubgraph::Import(Slot& slot, ITensorHandle& engines) const
{
    void* staging = slot.staging.GetMemoryArea();
    if (!staging)
        return;
    // The engine's handles are in host memory, so the address stays valid.
    void* memory = engines.Map();
    engines.Unmap();
    try
    {
        slot.isStaged = !slot.handle->Import(memory, MemorySource::Malloc);
    }
    catch (const MemoryImportException&)
    {
        slot.isStaged = true;
    }
    if (slot.isStaged && !slot.handle->Import(staging, MemorySource::Malloc))
        ulna::Throw<RuntimeException>("backend {} says that it imports memory, but does not", m_Backend->GetId());
}

void LoadedSubgraph::Run(ulna::Span<ITensorHandle*> inputs, ulna::Span<ITensorHandle*> outputs)
{
    for (std::size_t k = 0; k < inputs.size(); ++k)
    {
        Slot& slot = *m_Inputs[k];
        if (Import(slot, *inputs[k]); slot.isStaged)
            CopyHandle(slot.info, *inputs[k], *slot.handle);
    }
    for (std::size_t k = 0; k < outputs.size(); ++k)
        Import(*m_Outputs[k], *outputs[k]);
    std::ranges::for_each(m_Workloads, &IWorkload::Execute);
    for (std::size_t k = 0; k < outputs.size(); ++k)
    {
        ITensorHandle& handle = *m_Outputs[k]->handle;
        if (m_Outputs[k]->isStaged)
            CopyHandle(m_Outputs[k]->info, handle, *outputs[k]);
        else
        {
            // A device has finished with imported memory once that can be mapped.
            handle.Map();
            handle.Unmap();
        }
    }
}

} // namespace armnn
