#include "compat/armnn/backends/AdaptedBackend.hpp"

#include "compat/armnn/backends/LoadedSubgraph.hpp"

#include <ulna/backends/HostMemory.hpp>

#include <charconv>
#include <numeric>

namespace armnn
{

class AdaptedBackend::Workload final : public ulna::ReplaceableWorkload<ulna::QueueDescriptor>
{
public:
    Workload(const ulna::Layer& layer, const ulna::QueueDescriptor& handles, const ulna::WorkloadInfo& info,
             std::shared_ptr<const ForeignBackend> backend, std::shared_ptr<Workloads> siblings)
        : ReplaceableWorkload(handles, info), m_Backend(std::move(backend)), m_Siblings(std::move(siblings))
    {
        // A primitive comes by itself if the engine keeps every intermediate tensor.
        if (const auto* compiled = layer.As<ulna::PreCompiledDescriptor>())
            m_Subgraph = std::static_pointer_cast<const ForeignSubgraph>(compiled->object);
        else
            m_Subgraph = m_Backend->Optimize({&layer, 1}, {layer.GetOutputs()[0].value});
        const std::vector<ulna::Port>& ports = layer.GetInputs();
        for (const ulna::ValueId value : m_Subgraph->inputs)
            m_InputSlots.push_back(
                static_cast<unsigned>(std::ranges::find(ports, value, &ulna::Port::value) - ports.begin()));
        m_Inputs.resize(m_InputSlots.size());
        const std::scoped_lock lock(m_Siblings->mutex);
        m_Siblings->all.insert(this);
    }
    ~Workload() override
    {
        const std::scoped_lock lock(m_Siblings->mutex);
        m_Siblings->all.erase(this);
    }

    std::string GetKernelName() const override
    {
        std::vector<const char*> types;
        for (const auto& layer : m_Subgraph->network.layers)
        {
            const LayerType type = layer->spec.type;
            if (type != LayerType::Input && type != LayerType::Output && type != LayerType::Constant)
                types.push_back(GetLayerTypeAsCString(type));
        }
        return types.size() == 1 ? types[0] : ulna::Format("{} layers", types.size());
    }
    bool ReadsInputHandle(unsigned slot) const override { return std::ranges::count(m_InputSlots, slot) > 0; }

    void PostAllocationConfigure() override
    {
        if (!m_Loaded)
            m_Loaded = std::make_unique<LoadedSubgraph>(*m_Backend, m_Subgraph);
    }
    void Execute() const override
    {
        std::ranges::transform(m_InputSlots, m_Inputs.begin(), [&](unsigned slot) { return m_Data.m_Inputs[slot]; });
        m_Loaded->Run(m_Inputs, m_Data.m_Outputs);
    }

private:
    std::shared_ptr<const ForeignBackend> m_Backend;
    std::shared_ptr<Workloads> m_Siblings;
    std::shared_ptr<const ForeignSubgraph> m_Subgraph;
    std::vector<unsigned> m_InputSlots; ///< For each input of the subgraph. The other slots have constants.
    mutable std::vector<ITensorHandle*> m_Inputs;
    std::unique_ptr<LoadedSubgraph> m_Loaded;
};

namespace
{

class AdaptedFactory final : public ulna::IWorkloadFactory
{
public:
    AdaptedFactory(std::shared_ptr<const ForeignBackend> backend, std::shared_ptr<AdaptedBackend::Workloads> workloads)
        : m_Backend(std::move(backend)), m_Workloads(std::move(workloads))
    {}

    const BackendId& GetBackendId() const override { return m_Backend->backend->GetId(); }
    bool ComputesInFloat16() const override { return true; }
    bool SupportsInPlace(const ulna::Layer& /*layer*/, unsigned /*slot*/) const override { return false; }

protected:
    Selection Select(const ulna::Layer& layer) const override
    {
        if (layer.GetKind() != ulna::LayerKind::PreCompiled)
        {
            if (std::string reason = m_Backend->FindUnsupportedReason(layer); !reason.empty())
                return Selection::Refuse(std::move(reason));
        }
        return {[this, &layer](const ulna::QueueDescriptor& handles, const ulna::WorkloadInfo& info) {
                    return std::make_unique<AdaptedBackend::Workload>(layer, handles, info, m_Backend, m_Workloads);
                },
                {}};
    }

private:
    std::shared_ptr<const ForeignBackend> m_Backend;
    std::shared_ptr<AdaptedBackend::Workloads> m_Workloads;
};

/// Arm NN's options have types, so we take the text for a bool or an int if it is one.
BackendOptions::BackendOption ToOption(const std::string& name, const std::string& text)
{
    if (text == "true" || text == "false")
        return {name, text == "true"};
    int number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error == std::errc() && end == text.data() + text.size())
        return {name, number};
    return {name, text};
}

std::string GetFactoryId(const BackendId& backend) { return ulna::Format("Ulna/{}/HostTensors", backend); }

} // namespace

AdaptedBackend::AdaptedBackend(std::shared_ptr<IBackendInternal> backend, ForeignOptions options)
    : m_Given(std::make_shared<ForeignBackend>(std::move(backend), std::move(options)))
{}

std::shared_ptr<const ForeignBackend> AdaptedBackend::WithOptions(const ulna::WorkloadContext& context) const
{
    if (context.options.empty())
        return m_Given;
    ForeignOptions options = m_Given->options;
    BackendOptions& group = options.model.emplace_back(GetId());
    for (const auto& [name, text] : context.options)
        group.AddOption(ToOption(name, text));
    return std::make_shared<ForeignBackend>(m_Given->backend, std::move(options));
}

std::shared_ptr<ulna::IMemoryManager> AdaptedBackend::CreateMemoryManager() const
{
    return std::make_shared<ulna::HostMemoryManager>();
}

std::vector<std::unique_ptr<ulna::ITensorHandleFactory>>
AdaptedBackend::CreateTensorHandleFactories(const std::shared_ptr<ulna::IMemoryManager>& memory) const
{
    std::vector<std::unique_ptr<ulna::ITensorHandleFactory>> factories;
    factories.push_back(std::make_unique<ulna::HostTensorHandleFactory>(
        GetFactoryId(GetId()), std::dynamic_pointer_cast<ulna::HostMemoryManager>(memory)));
    return factories;
}

std::vector<ulna::ITensorHandleFactory::FactoryId> AdaptedBackend::GetHandleFactoryPreferences() const
{
    return {GetFactoryId(GetId()), ulna::CpuAccTensorHandleFactory::GetIdStatic(),
            ulna::RefTensorHandleFactory::GetIdStatic()};
}

std::unique_ptr<ulna::IWorkloadFactory>
AdaptedBackend::CreateWorkloadFactory(const ulna::WorkloadContext& context) const
{
    return std::make_unique<AdaptedFactory>(WithOptions(context), m_Workloads);
}

std::vector<ulna::Substitution> AdaptedBackend::OptimizeSubgraph(const ulna::Subgraph& subgraph,
                                                                 const ulna::WorkloadContext& context) const
{
    ulna::Substitution whole = {std::vector<std::size_t>(subgraph.layers.size()),
                                WithOptions(context)->Optimize(subgraph.layers, subgraph.outputs)};
    std::iota(whole.layers.begin(), whole.layers.end(), 0);
    return {whole};
}

void AdaptedBackend::LoadWorkloads() const
{
    const std::scoped_lock lock(m_Workloads->mutex);
    std::ranges::for_each(m_Workloads->all, &Workload::PostAllocationConfigure);
}

} // namespace armnn
