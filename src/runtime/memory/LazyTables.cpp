#include "runtime/memory/LazyTables.hpp"

#include "graph/ir/Constants.hpp"
#include "graph/ir/PartialReads.hpp"

#include <ulna/backends/HostMemory.hpp>

namespace ulna
{
namespace
{

/// Each new row costs a system call and a page fault, some tens of microseconds in a virtual machine. The models that
/// have smaller tables than this run in so little time that it shows, and reading such a table whole takes a few
/// milliseconds.
constexpr std::uint64_t LeastLazyBytes = 16 << 20;

} // namespace

void LazyTables::Find(const Schedule& schedule, const std::vector<std::unique_ptr<IWorkload>>& workloads,
                      WeightStore& store)
{
    const Graph& graph = schedule.graph;
    const auto isOnHost = [&](ValueId value) {
        const Storage& storage = schedule.storage[value];
        return !storage.isPadded && dynamic_cast<const HostTensorHandleFactory*>(&*storage.source->factory);
    };
    std::unordered_map<ValueId, bool> isOnlyGathered;
    for (NodeId id = 0; id < graph.nodes.size(); ++id)
    {
        const Node& node = graph.nodes[id];
        for (unsigned slot = 0; slot < node.inputs.size(); ++slot)
        {
            const ValueId input = node.inputs[slot];
            if (!graph.values[input].constant || (workloads[id] && !workloads[id]->ReadsInputHandle(slot)))
                continue;
            const bool gathers = node.Kind() == LayerKind::Gather && slot == 0 && isOnHost(input) &&
                                 isOnHost(node.inputs[1]) && workloads[id]->ReadsInputHandle(1);
            isOnlyGathered.try_emplace(input, true).first->second &= gathers;
        }
    }
    for (const auto& [value, isTable] : isOnlyGathered)
    {
        const ConstantPtr& constant = graph.values[value].constant;
        if (!isTable || !IsInFile(*constant) || constant->GetInfo().GetNumBytes() < LeastLazyBytes)
            continue;
        // Other plans and clones find the rows that this one has read.
        const WeightStore::Packed shared = store.Get({constant}, {}, "rows", [&] { return OpenImage(*constant); });
        m_Images[value] = std::static_pointer_cast<platform::FileImage>(std::const_pointer_cast<void>(shared));
    }
}

std::shared_ptr<const void> LazyTables::GetMemory(ValueId value) const
{
    const auto found = m_Images.find(value);
    if (found == m_Images.end())
        return nullptr;
    return {found->second, found->second->GetData()};
}

void LazyTables::LoadRows(const Graph& graph, const Node& node, const ITensorHandle& indices) const
{
    platform::FileImage& image = *m_Images.at(node.inputs[0]);
    const auto* host = dynamic_cast<const HostTensorHandle*>(&indices);
    if (!host)
        return LoadAll(node.inputs[0]);
    LoadGathered(image, graph.values[node.inputs[0]].info, node.operation.As<GatherDescriptor>()->addressing,
                 graph.values[node.inputs[1]].info, host->Map(), host->GetByteStrides());
    host->Unmap();
}

void LazyTables::LoadAll(ValueId value) const
{
    if (const auto found = m_Images.find(value); found != m_Images.end())
        found->second->Load({0, found->second->GetSize()});
}

} // namespace ulna
