#include "support/MockBackend.hpp"

#include "backends/reference/RefBackend.hpp"
#include "tensor/Strides.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <stdexcept>

namespace ulna::test
{
namespace
{

void Insist(bool condition, const char* breach)
{
    if (!condition)
        throw std::logic_error(breach);
}

/// Whatever the engine may do with a handle, its own backend can reach the memory.
void* AddressOf(const ITensorHandle& handle)
{
    return const_cast<void*>(dynamic_cast<const HostTensorHandle&>(handle).HostTensorHandle::Map(true));
}

ByteStrides StridesIn(const ITensorHandle& handle)
{
    return dynamic_cast<const HostTensorHandle&>(handle).GetByteStrides();
}

class MockTensorHandle final : public HostTensorHandle
{
public:
    template <typename... Args>
    explicit MockTensorHandle(const Abilities& itsAbilities, Args&&... args)
        : HostTensorHandle(std::forward<Args>(args)...), abilities(itsAbilities)
    {}

    const void* Map(bool blocking) const override
    {
        Insist(abilities.maps, "a handle that cannot be mapped was mapped");
        return HostTensorHandle::Map(blocking);
    }
    void CopyInFrom(const void* memory) override
    {
        CopyStrided(Info(), AddressOf(*this), GetByteStrides(), memory, DenseStrides(Info()));
    }
    void CopyOutTo(void* memory) const override
    {
        CopyStrided(Info(), memory, DenseStrides(Info()), AddressOf(*this), GetByteStrides());
    }
    bool CanBeImported(void* memory, MemorySource source) override
    {
        const bool aligned = reinterpret_cast<std::uintptr_t>(memory) % abilities.importAlignment == 0;
        return (aligned || source != MemorySource::Malloc) && HostTensorHandle::CanBeImported(memory, source);
    }
    bool Import(void* memory, MemorySource source) override
    {
        return CanBeImported(memory, source) && HostTensorHandle::Import(memory, source);
    }

    const Abilities& abilities;

private:
    /// Only the size of an element matters, and the tests use these four.
    TensorInfo Info() const
    {
        const std::size_t size = GetLayout().element_size();
        using enum DataType;
        return {GetShape(), size == 1 ? Signed8 : size == 2 ? Float16 : size == 4 ? Float32 : Signed64};
    }
};

bool MayOverwrite(const Layer& layer, unsigned slot)
{
    const LayerKind kind = layer.GetKind();
    return kind == LayerKind::Unary || kind == LayerKind::Binary || (kind == LayerKind::Scatter && slot == 0);
}

class MockWorkload final : public ReplaceableWorkload<QueueDescriptor>
{
public:
    MockWorkload(const Abilities& abilities, Layer layer, const QueueDescriptor& queue, const WorkloadInfo& info)
        : ReplaceableWorkload(queue, info), m_Abilities(abilities), m_First(layer), m_Layer(std::move(layer))
    {
        for (ITensorHandle* handle : Handles())
        {
            const auto* mock = dynamic_cast<const MockTensorHandle*>(handle);
            Insist(abilities.legacy || !abilities.preferences.empty() || (mock && &mock->abilities == &abilities),
                   "a workload got another backend's handle");
            Insist(abilities.takesStrides || abilities.pads ||
                       IsDense({handle->GetShape(), DataType::Float32}, StridesIn(*handle)),
                   "a workload that takes no strides got a strided tensor");
            if (abilities.pads)
                dynamic_cast<HostTensorHandle&>(*handle).GetLayout().extend_padding({1, 3, 2, 1});
        }
    }

    std::string GetKernelName() const override { return "mock"; }
    bool SupportsTensorHandleReplacement() const override { return m_Abilities.replacesHandles; }
    std::optional<MemoryRequirements> GetMemoryRequirements() override { return m_Abilities.scratch; }
    void SetScratch(void* memory) override { m_Scratch = memory; }
    Precision GetPrecision() const override { return m_Abilities.precision; }

    void PostAllocationConfigure() override
    {
        // Where the contract allows it, addresses are kept, so that a missed call shows in the results.
        m_Kept.clear();
        if (!m_Abilities.replacesHandles && m_Abilities.importFlags == 0)
            std::ranges::transform(Handles(), std::back_inserter(m_Kept),
                                   [](auto* handle) { return AddressOf(*handle); });
    }

    bool Resize(const Layer& layer) override
    {
        Insist(m_Abilities.resizes != nullptr, "a workload that cannot be resized was resized");
        m_Layer = layer;
        return m_IsSized = m_Abilities.resizes(m_First, layer);
    }

    void Execute() const override
    {
        Insist(m_IsSized, "a workload ran after it had refused a resize");
        const std::vector<ITensorHandle*> handles = Handles();
        const std::size_t inputs = m_Data.m_Inputs.size();
        const auto address = [&](std::size_t k) { return m_Kept.empty() ? AddressOf(*handles[k]) : m_Kept[k]; };

        // Spoiling the scratch and the outputs first shows up any that shares memory with an input.
        SpoilScratch();
        const std::uint64_t nan = ~std::uint64_t{0};
        for (std::size_t k = inputs; k < handles.size() && !MayOverwrite(m_Layer, 0); ++k)
            CopyStrided(m_Layer.GetOutputs()[k - inputs].info, address(k), StridesIn(*handles[k]), &nan, {});

        std::map<ValueId, OwnedTensor> values;
        for (std::size_t k = 0; k < inputs; ++k)
        {
            const Port& port = m_Layer.GetInputs()[k];
            void* dense = (values[port.value] = OwnedTensor(port.info)).GetMemoryArea();
            CopyStrided(port.info, dense, DenseStrides(port.info), address(k), StridesIn(*handles[k]));
        }
        if (const auto* compiled = m_Layer.As<PreCompiledDescriptor>())
            Evaluate(static_cast<const Subgraph*>(compiled->object.get())->layers, values);
        else
            Evaluate(m_Layer.GetKind() == LayerKind::Fused ? m_Layer.GetParts() : std::vector{m_Layer}, values);
        for (std::size_t k = inputs; k < handles.size(); ++k)
        {
            const Port& port = m_Layer.GetOutputs()[k - inputs];
            CopyStrided(port.info, address(k), StridesIn(*handles[k]), values.at(port.value).GetMemoryArea(),
                        DenseStrides(port.info));
        }
        SpoilScratch();
        if (m_Abilities.afterWorkload)
            m_Abilities.afterWorkload(m_Layer, m_Data);
    }

private:
    void Evaluate(const std::vector<Layer>& layers, std::map<ValueId, OwnedTensor>& values) const
    {
        for (const Layer& layer : layers)
        {
            std::vector<ConstTensor> operands;
            for (const Port& port : layer.GetInputs())
            {
                Insist(values.contains(port.value), "a part reads a value that is not among the layer's inputs");
                operands.emplace_back(values[port.value]);
            }
            const OwnedTensor result(layer.GetOutputs()[0].info);
            const bool copies = layer.GetKind() == LayerKind::MemCopy;
            reference::Evaluate(copies ? ReshapeDescriptor{result.GetShape()} : layer.GetOperation(), operands,
                                {result});
            if (m_Abilities.afterPart)
                m_Abilities.afterPart(layer, operands, result);
            values[layer.GetOutputs()[0].value] = result;
        }
    }

    std::vector<ITensorHandle*> Handles() const
    {
        std::vector<ITensorHandle*> handles = m_Data.m_Inputs;
        handles.insert(handles.end(), m_Data.m_Outputs.begin(), m_Data.m_Outputs.end());
        return handles;
    }

    void SpoilScratch() const
    {
        if (m_Abilities.scratch.size == 0 || m_Abilities.memorySpace.empty())
            return;
        Insist(m_Scratch && reinterpret_cast<std::uintptr_t>(m_Scratch) % m_Abilities.scratch.alignment == 0,
               "the scratch is missing or misaligned");
        std::memset(m_Scratch, 0xFF, m_Abilities.scratch.size);
    }

    const Abilities& m_Abilities;
    const Layer m_First;
    Layer m_Layer;
    bool m_IsSized = true;
    void* m_Scratch = nullptr;
    std::vector<void*> m_Kept;
};

class MockWorkloadFactory final : public IWorkloadFactory
{
public:
    explicit MockWorkloadFactory(const Abilities& abilities) : m_Abilities(abilities), m_Id(abilities.id) {}

    const BackendId& GetBackendId() const override { return m_Id; }
    bool SupportsSubTensors() const override { return m_Abilities.subTensors; }
    bool ComputesInFloat16() const override { return m_Abilities.computesInFloat16; }
    bool SupportsResizing() const override { return m_Abilities.resizes != nullptr; }
    bool SupportsInPlace(const Layer& layer, unsigned slot) const override { return MayOverwrite(layer, slot); }
    bool SupportsStrides(const Layer&, PortSide, unsigned, const ByteStrides&) const override
    {
        return m_Abilities.takesStrides;
    }

protected:
    Selection Select(const Layer& layer) const override
    {
        if (layer.GetKind() == LayerKind::MemCopy ? !m_Abilities.runsMemCopy
                                                  : m_Abilities.accepts && !m_Abilities.accepts(layer))
            return Selection::Refuse("not this one");
        const auto make = [this, &layer](const QueueDescriptor& queue, const WorkloadInfo& info) {
            return std::make_unique<MockWorkload>(m_Abilities, layer, queue, info);
        };
        return {make, {}};
    }

private:
    const Abilities& m_Abilities;
    BackendId m_Id;
};

class MockMemoryManager final : public HostMemoryManager
{
public:
    explicit MockMemoryManager(std::string space) : m_Space(std::move(space)) {}
    std::string GetMemorySpace() const override { return m_Space; }

private:
    std::string m_Space;
};

std::vector<Substitution> FusePairs(const Subgraph& subgraph)
{
    std::map<ValueId, std::vector<std::size_t>> readers;
    for (std::size_t k = 0; k < subgraph.layers.size(); ++k)
    {
        for (const Port& port : subgraph.layers[k].GetInputs())
            readers[port.value].push_back(k);
    }
    std::vector<Substitution> pairs;
    std::vector<bool> taken(subgraph.layers.size());
    for (std::size_t k = 0; k < subgraph.layers.size(); ++k)
    {
        const ValueId made = subgraph.layers[k].GetOutputs()[0].value;
        if (taken[k] || readers[made].size() != 1 || taken[readers[made][0]] ||
            std::ranges::count(subgraph.outputs, made) > 0)
            continue;
        taken[readers[made][0]] = true;
        pairs.push_back({{k, readers[made][0]}});
    }
    return pairs;
}

class MockBackend final : public IBackend
{
public:
    explicit MockBackend(Abilities abilities) : m_Abilities(std::move(abilities)), m_Id(m_Abilities.id) {}

    const BackendId& GetId() const override { return m_Id; }
    std::string GetUnavailableReason(const std::map<std::string, std::string>&) const override
    {
        return m_Abilities.unavailableReason;
    }
    std::vector<std::string> GetHandleFactoryPreferences() const override { return m_Abilities.preferences; }

    std::shared_ptr<IMemoryManager> CreateMemoryManager() const override
    {
        return m_Abilities.memorySpace.empty() ? nullptr : std::make_shared<MockMemoryManager>(m_Abilities.memorySpace);
    }

    std::vector<std::unique_ptr<ITensorHandleFactory>>
    CreateTensorHandleFactories(const std::shared_ptr<IMemoryManager>& memory) const override
    {
        std::vector<std::unique_ptr<ITensorHandleFactory>> factories;
        if (!m_Abilities.legacy)
            factories.push_back(std::make_unique<MockTensorHandleFactory>(
                m_Abilities, std::dynamic_pointer_cast<HostMemoryManager>(memory)));
        return factories;
    }

    std::unique_ptr<IWorkloadFactory> CreateWorkloadFactory(const WorkloadContext&) const override
    {
        return std::make_unique<MockWorkloadFactory>(m_Abilities);
    }

    std::vector<Substitution> OptimizeSubgraph(const Subgraph& subgraph, const WorkloadContext& context) const override
    {
        if (m_Abilities.optimize)
            return m_Abilities.optimize(subgraph, context);
        if (m_Abilities.merging != Merging::PreCompile)
            return m_Abilities.merging == Merging::FusePairs ? FusePairs(subgraph) : std::vector<Substitution>();
        Substitution whole = {std::vector<std::size_t>(subgraph.layers.size()), std::make_shared<Subgraph>(subgraph)};
        std::iota(whole.layers.begin(), whole.layers.end(), 0);
        return {whole};
    }

private:
    Abilities m_Abilities;
    BackendId m_Id;
};

class RestrictedWorkloadFactory final : public IWorkloadFactory
{
public:
    RestrictedWorkloadFactory(std::unique_ptr<IWorkloadFactory> real, LayerFilter accepts)
        : m_Real(std::move(real)), m_Accepts(std::move(accepts))
    {}

    const BackendId& GetBackendId() const override { return m_Real->GetBackendId(); }
    bool SupportsInPlace(const Layer& layer, unsigned slot) const override
    {
        return m_Real->SupportsInPlace(layer, slot);
    }
    bool SupportsStrides(const Layer& layer, PortSide side, unsigned slot, const ByteStrides& strides) const override
    {
        return m_Real->SupportsStrides(layer, side, slot, strides);
    }

protected:
    Selection Select(const Layer& layer) const override
    {
        std::string reason = "not this one";
        if (!m_Accepts(layer) || !m_Real->IsLayerSupported(layer, std::nullopt, reason))
            return Selection::Refuse(reason);
        const auto make = [this, &layer](const QueueDescriptor& queue, const WorkloadInfo& info) {
            return m_Real->CreateWorkload(layer, queue, info);
        };
        return {make, {}};
    }

private:
    std::unique_ptr<IWorkloadFactory> m_Real;
    LayerFilter m_Accepts;
};

class RestrictedBackend final : public IBackend
{
public:
    RestrictedBackend(std::shared_ptr<IBackend> real, BackendId id, LayerFilter accepts)
        : m_Real(std::move(real)), m_Id(std::move(id)), m_Accepts(std::move(accepts))
    {}

    const BackendId& GetId() const override { return m_Id; }
    std::shared_ptr<IMemoryManager> CreateMemoryManager() const override { return m_Real->CreateMemoryManager(); }
    std::vector<std::string> GetHandleFactoryPreferences() const override
    {
        return m_Real->GetHandleFactoryPreferences();
    }
    std::vector<std::unique_ptr<ITensorHandleFactory>>
    CreateTensorHandleFactories(const std::shared_ptr<IMemoryManager>& memory) const override
    {
        return m_Real->CreateTensorHandleFactories(memory);
    }
    std::unique_ptr<IWorkloadFactory> CreateWorkloadFactory(const WorkloadContext& context) const override
    {
        return std::make_unique<RestrictedWorkloadFactory>(m_Real->CreateWorkloadFactory(context), m_Accepts);
    }
    std::vector<Substitution> OptimizeSubgraph(const Subgraph& subgraph, const WorkloadContext& context) const override
    {
        return m_Real->OptimizeSubgraph(subgraph, context);
    }

private:
    std::shared_ptr<IBackend> m_Real;
    BackendId m_Id;
    LayerFilter m_Accepts;
};

} // namespace

LayerFilter Named(const std::string& prefix)
{
    return [prefix](const Layer& layer) { return layer.GetName().starts_with(prefix); };
}

MockTensorHandleFactory::MockTensorHandleFactory(const Abilities& abilities, std::weak_ptr<HostMemoryManager> manager)
    : m_Abilities(abilities), m_Id(IdFor(abilities.id)), m_Manager(std::move(manager))
{}

const ITensorHandleFactory::FactoryId& MockTensorHandleFactory::GetIdStatic()
{
    static const FactoryId id = IdFor("Mock");
    return id;
}

auto MockTensorHandleFactory::CreateTensorHandle(const TensorInfo& info) const -> Handle
{
    return CreateTensorHandle(info, DataLayout::NHWC, true);
}

auto MockTensorHandleFactory::CreateTensorHandle(const TensorInfo& info, DataLayout layout) const -> Handle
{
    return CreateTensorHandle(info, layout, true);
}

auto MockTensorHandleFactory::CreateTensorHandle(const TensorInfo& info, bool isMemoryManaged) const -> Handle
{
    return CreateTensorHandle(info, DataLayout::NHWC, isMemoryManaged);
}

auto MockTensorHandleFactory::CreateTensorHandle(const TensorInfo& info, DataLayout layout, bool isMemoryManaged) const
    -> Handle
{
    return std::make_unique<MockTensorHandle>(m_Abilities, info, layout,
                                              isMemoryManaged ? m_Manager : std::weak_ptr<HostMemoryManager>(),
                                              isMemoryManaged ? 0 : GetImportFlags() | GetExportFlags());
}

auto MockTensorHandleFactory::CreateSubTensorHandle(ITensorHandle& parent, const TensorShape& shape,
                                                    const unsigned* origin) const -> Handle
{
    Insist(m_Abilities.subTensors, "a factory that has no sub-tensors was asked for one");
    return std::make_unique<MockTensorHandle>(m_Abilities, dynamic_cast<MockTensorHandle&>(parent), shape, origin);
}

auto MockTensorHandleFactory::CreateStridedHandle(ITensorHandle* parent, const TensorInfo& info,
                                                  const ByteStrides& strides) const -> Handle
{
    Insist(m_Abilities.stridedHandles, "a factory that has no strided handles was asked for one");
    return std::make_unique<MockTensorHandle>(m_Abilities, dynamic_cast<MockTensorHandle*>(parent), info, strides,
                                              GetImportFlags() | GetExportFlags());
}

std::vector<Capability> MockTensorHandleFactory::GetCapabilities(const Layer*, const Layer*,
                                                                 CapabilityClass capabilityClass)
{
    const bool padding = capabilityClass == CapabilityClass::PaddingRequired;
    return {{capabilityClass, padding ? m_Abilities.pads : m_Abilities.fallbackImportDisabled}};
}

std::shared_ptr<IBackend> MakeMock(Abilities abilities) { return std::make_shared<MockBackend>(std::move(abilities)); }

std::shared_ptr<IBackend> Restrict(std::shared_ptr<IBackend> backend, const BackendId& id, LayerFilter accepts)
{
    return std::make_shared<RestrictedBackend>(std::move(backend), id, std::move(accepts));
}

EngineOptions On(const std::vector<Abilities>& mocks, const std::vector<BackendId>& then)
{
    EngineOptions options = {.threads = 1, .backends = {}};
    for (const Abilities& abilities : mocks)
        options.backends.push_back(options.customBackends.emplace_back(MakeMock(abilities))->GetId());
    options.backends.insert(options.backends.end(), then.begin(), then.end());
    return options;
}

} // namespace ulna::test
