#include "runtime/Plan.hpp"

#include "base/Budget.hpp"
#include "base/Format.hpp"
#include "base/PageRecycling.hpp"
#include "graph/ir/SizeFolding.hpp"
#include "runtime/Transfers.hpp"
#include "runtime/verify/Verifier.hpp"
#include "tensor/Strides.hpp"

#include <ulna/backends/HostMemory.hpp>

#include <algorithm>
#include <chrono>

namespace ulna
{

Plan::Plan(Schedule schedule, const Targets& targets, const BufferStrides& buffers, const verify::WrittenGraph* written)
    : m_Schedule(std::move(schedule)), m_Targets(targets), m_Written(written),
      m_HandleRoots(FindRoots(m_Schedule, false)), m_Handles(m_Schedule, false)
{
    CreateWorkloads();
    CreateIoBindings(buffers);
    // Memory is planned last, because creating a workload may extend the padding of its handles.
    std::vector<bool> isExternal(m_Schedule.graph.values.size());
    for (ValueId value = 0; value < isExternal.size(); ++value)
        isExternal[value] = m_Schedule.graph.values[value].constant || m_IoBindingOf.contains(value);
    m_Arenas = std::make_unique<ArenaLayout>(m_Schedule, m_Targets, m_Handles, m_Workloads, isExternal);
}

bool Plan::Resize(const SizeValues& sizes, const BufferStrides& buffers)
{
    if (!m_Resizer)
        m_Resizer = std::make_unique<Resizer>(m_Schedule, m_Handles, m_HandleRoots, m_Workloads, m_IoBindingOf);
    m_IsResized = true;
    m_Reports.clear();
    if (!m_Resizer->Resize(sizes, buffers))
        return false;
    FillSizeInputs(sizes);
    m_Arenas->Fit(m_Resizer->GetRoots(), m_Resizer->GetNodes());
    return true;
}

void Plan::FillSizeInputs(const SizeValues& sizes)
{
    const Graph& graph = m_Schedule.graph;
    m_SizeInputs.resize(graph.sizeInputs.size());
    for (std::size_t k = 0; k < m_SizeInputs.size(); ++k)
    {
        const std::vector<Dim>& elements = *graph.sizeInputs[k];
        const DataType type =
            graph.values[graph.inputs[graph.inputs.size() - m_SizeInputs.size() + k]].info.GetDataType();
        m_SizeInputs[k].resize(elements.size());
        for (std::size_t index = 0; index < elements.size(); ++index)
            StoreSize(m_SizeInputs[k].data(), type, index, sizes(elements[index]));
    }
}

const TensorInfo& Plan::GetInputInfo(std::size_t index) const
{
    return m_Schedule.graph.values[m_Schedule.graph.inputs[index]].info;
}

const TensorInfo& Plan::GetOutputInfo(std::size_t index) const
{
    return m_Schedule.graph.values[m_Schedule.graph.outputs[index]].info;
}

void Plan::CreateWorkloads()
{
    Graph& graph = m_Schedule.graph;
    std::vector<bool> noted(graph.values.size());
    QueueDescriptor queue;
    WorkloadInfo info;
    for (Node& node : graph.nodes)
    {
        const std::shared_ptr<const Layer> layer = std::move(node.placement.layer);
        std::unique_ptr<IWorkload>& workload = m_Workloads.emplace_back();
        if (node.placement.isView)
            continue;
        queue.m_Inputs.clear();
        queue.m_Outputs.clear();
        info.m_InputTensorInfos.clear();
        info.m_OutputTensorInfos.clear();
        info.m_Name = node.Name();
        for (const ValueId input : node.inputs)
        {
            queue.m_Inputs.push_back(&m_Handles[input]);
            info.m_InputTensorInfos.push_back(graph.values[input].info);
        }
        for (const ValueId output : node.outputs)
        {
            queue.m_Outputs.push_back(&m_Handles[output]);
            info.m_OutputTensorInfos.push_back(graph.values[output].info);
        }
        const auto create = [&] {
            if (const std::optional<std::size_t> backend = node.placement.backend)
                return m_Targets[*backend].workloads->CreateWorkload(*layer, queue, info);
            const auto maps = [&](ValueId value) {
                return m_Schedule.storage[value].source->factory->SupportsMapUnmap();
            };
            return CreateTransfer(node.Kind(), queue, info, maps(node.inputs[0]) && maps(node.outputs[0]));
        };
        workload = WithContext([&] { return node.Describe(); }, create);
        if (!workload)
            Throw<RuntimeException>("{}: its backend made no workload", node.Describe());
        for (unsigned slot = 0; slot < node.inputs.size(); ++slot)
        {
            const ValueId input = node.inputs[slot];
            if (graph.values[input].constant && !noted[input] && workload->ReadsInputHandle(slot))
                noted[m_UnfilledConstants.emplace_back(input)] = true;
        }
    }
}

void Plan::CreateIoBindings(const BufferStrides& buffers)
{
    const Graph& graph = m_Schedule.graph;
    const auto create = [&](const std::vector<ValueId>& values, PortSide side) {
        std::vector<IoBinding*> ioBindings(values.size());
        for (std::size_t k = 0; k < values.size(); ++k)
        {
            if (m_Schedule.storage[values[k]].source && m_HandleRoots[values[k]] == values[k])
                m_IoBindingOf[values[k]] = ioBindings[k] =
                    &m_IoBindings.emplace_back(m_Schedule, side, k, buffers, m_Handles);
        }
        return ioBindings;
    };
    m_Inputs = create(graph.inputs, PortSide::Input);
    m_Outputs = create(graph.outputs, PortSide::Output);
    for (const InPlaceUpdate& update : m_Schedule.updates)
        m_Outputs[update.output]->SetUpdated();

    const auto addUses = [&](IWorkload& workload, PortSide side, const ValueIds& values) {
        for (unsigned slot = 0; slot < values.size(); ++slot)
        {
            if (const auto ioBinding = m_IoBindingOf.find(m_HandleRoots[values[slot]]);
                ioBinding != m_IoBindingOf.end())
                ioBinding->second->AddUse(workload, side, slot, values[slot]);
        }
    };
    for (NodeId id = 0; id < graph.nodes.size(); ++id)
    {
        if (!m_Workloads[id])
            continue;
        addUses(*m_Workloads[id], PortSide::Input, graph.nodes[id].inputs);
        addUses(*m_Workloads[id], PortSide::Output, graph.nodes[id].outputs);
    }
    for (const IoBinding& ioBinding : m_IoBindings)
    {
        if (!ioBinding.GetUnsupportedReason().empty())
            m_Schedule.RecordCopy(ioBinding.GetValue(),
                                  "the caller's buffer cannot be used in place: " + ioBinding.GetUnsupportedReason());
    }
}

void Plan::FillConstants()
{
    if (!m_UnfilledConstants.empty())
        m_Tables.Find(m_Schedule, m_Workloads, m_Targets.GetWeights());
    for (; !m_UnfilledConstants.empty(); m_UnfilledConstants.pop_back())
    {
        const ValueId value = m_UnfilledConstants.back();
        const ConstantPtr& constant = m_Schedule.graph.values[value].constant;
        std::shared_ptr<const void> memory = m_Tables.GetMemory(value);
        if (!memory)
            memory = m_Targets.GetWeights().Get({constant}, {}, "dense", [&] { return constant->Read(); });
        ITensorHandle& handle = m_Handles[value];
        if (!m_Schedule.storage[value].isPadded && TryImport(handle, memory.get(), MemorySource::Malloc))
            m_ConstantMemory.push_back(std::move(memory));
        else
        {
            m_Tables.LoadAll(value);
            handle.Allocate();
            handle.CopyInFrom(memory.get());
        }
    }
}

void Plan::Configure(NodeId id)
{
    budget::CheckCancelled();
    WithContext([&] { return m_Schedule.graph.nodes[id].Describe(); },
                [&] { m_Workloads[id]->PostAllocationConfigure(); });
}

void Plan::Prepare()
{
    m_Arenas->Bind(m_NeedsConfiguring);
    if (!m_NeedsConfiguring && !m_IsResized)
        return;
    FillConstants();
    for (IoBinding& ioBinding : m_IoBindings)
        ioBinding.Prepare();
    if (!m_NeedsConfiguring)
    {
        for (const NodeId id : m_Resizer->GetNodes())
            Configure(id);
        m_IsResized = false;
        return;
    }
    const platform::PageRecycling recycling;
    for (NodeId id = 0; id < m_Workloads.size(); ++id)
    {
        if (m_Workloads[id])
            Configure(id);
    }
    m_Steps.clear();
    for (const Node& node : m_Schedule.graph.nodes)
        m_Steps.push_back(
            {.backend = node.placement.backend ? m_Targets[*node.placement.backend].workloads.get() : nullptr,
             .isImport = node.Kind() == LayerKind::MemImport,
             .readsLazyTable = m_Tables.IsReadBy(node),
             .overwritesState = m_Scatters.Has(m_Steps.size())});
    m_NeedsConfiguring = m_IsResized = false;
}

void Plan::Run(Span<Buffer> inputs, Span<Buffer> outputs, bool strict, const Observers& observers, UndoLog& log)
{
    Prepare();
    const auto end = [](Plan* plan) { plan->EndRun(); };
    const std::unique_ptr<Plan, decltype(end)> guard(this, end);
    m_Arenas->ForEachFenced([](ArenaFences& fences, std::byte* memory) { fences.Raise(memory); });
    for (std::size_t k = 0; k < inputs.size(); ++k)
    {
        if (m_Inputs[k])
            m_Inputs[k]->Begin(inputs[k], strict, false);
    }
    for (std::size_t k = 0; k < m_SizeInputs.size(); ++k)
    {
        Buffer buffer;
        buffer.memory = m_SizeInputs[k].data();
        buffer.span = m_Schedule.graph.values[m_Schedule.graph.inputs[inputs.size() + k]].info.GetNumBytes();
        buffer.isEngines = true;
        m_Inputs[inputs.size() + k]->Begin(buffer, false, false);
    }
    for (std::size_t k = 0; k < outputs.size(); ++k)
    {
        const auto overlaps = [&](const Buffer& input) { return input.MayOverlap(outputs[k]); };
        m_Outputs[k]->Begin(outputs[k], strict, !UpdatesInPlace(k) && std::ranges::any_of(inputs, overlaps));
    }
    std::unique_ptr<verify::Verifier> verifier;
    if (observers.verify && m_Written && !m_Written->graph.nodes.empty())
        verify::AuditRewrites(*m_Written, ReadInputs(inputs), observers.verify);
    if (observers.verify)
        verifier = std::make_unique<verify::Verifier>(m_Schedule, m_Targets, [this](ValueId id) { return Read(id); });
    for (NodeId id = 0; id < m_Workloads.size(); ++id)
    {
        budget::CheckCancelled();
        m_Arenas->ForEachFenced([id](ArenaFences& fences, std::byte*) { fences.Enter(id); });
        if (verifier)
            verifier->Before(id);
        if (m_Steps[id].readsLazyTable)
            LoadRows(m_Schedule.graph.nodes[id]);
        if (m_Steps[id].overwritesState)
            SaveSlices(id, outputs, log);
        if (m_Workloads[id])
            observers.profile ? ExecuteTimed(id, observers.profile) : Execute(id);
        if (verifier)
            observers.verify({ReportWorkload(id), verifier->After(id, m_Workloads[id].get())});
        if (observers.debug)
            ReportOutputs(id, observers.debug);
    }
    TurnTo(nullptr);
    for (IoBinding* ioBinding : m_Outputs)
        ioBinding->Finish();
}

void Plan::TurnTo(const IWorkloadFactory* backend)
{
    if (const IWorkloadFactory* last = std::exchange(m_Working, backend); last && last != backend)
        last->Synchronize();
}

void Plan::TurnToBackendOf(NodeId id)
{
    // An import touches no elements, so it need not stop a device.
    if (!m_Steps[id].isImport)
        TurnTo(m_Steps[id].backend);
}

void Plan::EndRun() noexcept
{
    try
    {
        TurnTo(nullptr);
    }
    catch (const std::exception&)
    {
        // A backend is still working here only if the run has already failed, and that first error is the one to
        // report.
    }
    m_Tables.Trim();
    std::ranges::for_each(m_IoBindings, &IoBinding::End);
    m_Arenas->ForEachFenced([](ArenaFences& fences, std::byte*) { fences.Lower(); });
}

void Plan::Execute(NodeId id)
{
    TurnToBackendOf(id);
    WithContext([&] { return m_Schedule.graph.nodes[id].Describe(); }, [&] { m_Workloads[id]->Execute(); });
}

void Plan::ExecuteTimed(NodeId id, const ProfileCallback& callback)
{
    while (m_Reports.size() < m_Workloads.size())
        m_Reports.push_back(ReportWorkload(m_Reports.size()));
    const auto now = [] {
        return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
    };
    const Node& node = m_Schedule.graph.nodes[id];
    TurnToBackendOf(id);
    const std::int64_t start = now();
    const std::optional<std::int64_t> onDevice =
        WithContext([&] { return node.Describe(); }, [&] { return m_Workloads[id]->ExecuteTimed(); });
    callback({m_Reports[id], start, onDevice.value_or(now() - start)});
}

ITensorHandle& Plan::GetHandleInUse(ValueId value)
{
    const auto ioBinding = m_IoBindingOf.find(m_HandleRoots[value]);
    return ioBinding == m_IoBindingOf.end() ? m_Handles[value] : ioBinding->second->GetHandle(value);
}

void Plan::LoadRows(const Node& node)
{
    TurnTo(nullptr);
    if (m_Schedule.graph.values[node.outputs[0]].info.GetNumElements() > 0)
        WithContext([&] { return node.Describe(); },
                    [&] { m_Tables.LoadRows(m_Schedule.graph, node, GetHandleInUse(node.inputs[1])); });
}

void Plan::SaveSlices(NodeId id, Span<Buffer> outputs, UndoLog& log)
{
    TurnTo(nullptr);
    const Node& node = m_Schedule.graph.nodes[id];
    WithContext([&] { return node.Describe(); },
                [&] { m_Scatters.SaveSlices(id, GetHandleInUse(node.inputs[1]), outputs, log); });
}

OwnedTensor Plan::Read(ValueId value)
{
    OwnedTensor copy(m_Schedule.graph.values[value].info);
    m_Tables.LoadAll(value);
    if (copy.GetNumElements() > 0)
        GetHandleInUse(value).CopyOutTo(copy.GetMemoryArea());
    return copy;
}

/// Copies the inputs for verification. The original model may read an input that the rewritten plan does not, and so
/// has no handle for. If such an input is not in host memory either, zeros are used in its place.
std::vector<OwnedTensor> Plan::ReadInputs(Span<Buffer> inputs)
{
    std::vector<OwnedTensor> copies;
    for (std::size_t k = 0; k < inputs.size(); ++k)
    {
        const ValueId value = m_Schedule.graph.inputs[k];
        const TensorInfo& info = m_Schedule.graph.values[value].info;
        const OwnedTensor& copy = copies.emplace_back(m_Inputs[k] ? Read(value) : OwnedTensor(info));
        if (m_Inputs[k] || info.GetNumBytes() == 0)
            continue;
        if (const Buffer& buffer = inputs[k]; buffer.source == MemorySource::Malloc)
            CopyStrided(info, copy.GetMemoryArea(), DenseStrides(info),
                        static_cast<const std::byte*>(buffer.memory) + buffer.offset,
                        buffer.strides.value_or(DenseStrides(info)));
        else
            std::fill_n(static_cast<std::byte*>(copy.GetMemoryArea()), info.GetNumBytes(), std::byte{0});
    }
    return copies;
}

void Plan::ReportOutputs(NodeId id, const DebugCallback& callback)
{
    const Node& node = m_Schedule.graph.nodes[id];
    if (node.Kind() == LayerKind::MemCopy || node.Kind() == LayerKind::MemImport)
        return;
    for (unsigned slot = 0; slot < node.outputs.size(); ++slot)
    {
        const ValueId output = node.outputs[slot];
        const Value& value = m_Schedule.graph.values[output];
        const OwnedTensor copy = Read(output);
        callback({node.Name(), value.name.Get(), m_Workloads[id] ? m_Workloads[id]->GetGuid() : 0, slot, copy});
    }
}

} // namespace ulna
