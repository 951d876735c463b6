#include "runtime/memory/LazyTables.hpp"

#include "graph/ir/Constants.hpp"
#include "graph/ir/PartialReads.hpp"

#include <ulna/backends/HostMemory.hpp>

#include <algorithm>

namespace ulna
{
namespace
{

/// Each new row costs a system call and a page fault, some tens of microseconds in a virtual machine. The models that
/// have smaller tables than this run in so little time that it shows, and reading such a table whole takes a few
/// milliseconds.
constexpr std::uint64_t LeastLazyBytes = 16 << 20;
/// A model reads all of a tied table in each run, which takes far longer than loading a row.
constexpr std::uint64_t LeastTiedBytes = 1 << 20;

/// Whether a Gather picks whole rows of the first axis, or parts of them.
bool PicksRows(const Graph& graph, const Node& gather)
{
    const TensorShape& indices = graph.values[gather.inputs[1]].info.GetShape();
    return gather.operation.As<GatherDescriptor>()->addressing.axis == 0 && indices[indices.GetNumDimensions() - 1] > 0;
}

struct TableUses
{
    bool isOnlyGathered = true;
    bool isOnlyByRows = true;
};

} // namespace

void LazyTables::Find(const Schedule& schedule, const std::vector<std::unique_ptr<IWorkload>>& workloads,
                      WeightStore& store)
{
    const Graph& graph = schedule.graph;
    const auto isOnHost = [&](ValueId value) {
        const Storage& storage = schedule.storage[value];
        return !storage.isPadded && dynamic_cast<const HostTensorHandleFactory*>(&*storage.source->factory);
    };
    std::unordered_map<ValueId, TableUses> tables;
    std::vector<std::optional<FilePlace>> packed;
    for (NodeId id = 0; id < graph.nodes.size(); ++id)
    {
        const Node& node = graph.nodes[id];
        for (unsigned slot = 0; slot < node.inputs.size(); ++slot)
        {
            const ValueId input = node.inputs[slot];
            const ConstantPtr& constant = graph.values[input].constant;
            if (!constant)
                continue;
            if (workloads[id] && !workloads[id]->ReadsInputHandle(slot))
            {
                packed.push_back(FindSourceInFile(*constant));
                continue;
            }
            const bool gathers = node.Kind() == LayerKind::Gather && slot == 0 && isOnHost(input) &&
                                 isOnHost(node.inputs[1]) && workloads[id]->ReadsInputHandle(1);
            TableUses& uses = tables[input];
            uses.isOnlyGathered &= gathers;
            uses.isOnlyByRows &= gathers && PicksRows(graph, node);
        }
    }
    for (const auto& [value, uses] : tables)
    {
        const ConstantPtr& constant = graph.values[value].constant;
        const std::uint64_t bytes = constant->GetInfo().GetNumBytes();
        if (!uses.isOnlyGathered || bytes < LeastTiedBytes || GetMemory(value))
            continue;
        const bool isTied = uses.isOnlyByRows && std::ranges::count(packed, FindSourceInFile(*constant)) > 0;
        if (std::shared_ptr<RowCache> rows = isTied ? RowCache::Open(*constant) : nullptr)
            m_Tied[value] = std::move(rows);
        else if (const std::optional<FilePlace> place = FindInFile(*constant); place && bytes >= LeastLazyBytes)
        {
            // Other plans and clones find the rows that this one has read.
            const WeightStore::Packed shared = store.Get({constant}, {}, "rows", [&] {
                return std::make_shared<platform::FileImage>(place->file, place->range);
            });
            m_Images[value] = std::static_pointer_cast<platform::FileImage>(std::const_pointer_cast<void>(shared));
        }
    }
}

std::shared_ptr<const void> LazyTables::GetMemory(ValueId value) const
{
    if (const auto tied = m_Tied.find(value); tied != m_Tied.end())
        return {tied->second, tied->second->GetData()};
    const auto found = m_Images.find(value);
    if (found == m_Images.end())
        return nullptr;
    return {found->second, found->second->GetData()};
}

void LazyTables::LoadRows(const Graph& graph, const Node& node, const ITensorHandle& indices) const
{
    const ValueId value = node.inputs[0];
    const auto* host = dynamic_cast<const HostTensorHandle*>(&indices);
    if (!host)
        return LoadAll(value);
    const TensorInfo& table = graph.values[value].info;
    const TensorInfo& indexInfo = graph.values[node.inputs[1]].info;
    const Addressing& addressing = node.operation.As<GatherDescriptor>()->addressing;
    if (const auto tied = m_Tied.find(value); tied != m_Tied.end())
    {
        RowCache& rows = *tied->second;
        ForEachGatheredRow(table.GetShape()[0], addressing.negative, indexInfo, host->Map(), host->GetByteStrides(),
                           [&](std::int64_t row) { rows.Want(static_cast<std::uint64_t>(row)); });
        rows.Load();
    }
    else
        LoadGathered(*m_Images.at(value), table, addressing, indexInfo, host->Map(), host->GetByteStrides());
    host->Unmap();
}

void LazyTables::LoadAll(ValueId value) const
{
    if (const auto found = m_Images.find(value); found != m_Images.end())
        found->second->Load({0, found->second->GetSize()});
    else if (const auto tied = m_Tied.find(value); tied != m_Tied.end())
    {
        tied->second->WantAll();
        tied->second->Load();
    }
}

void LazyTables::Trim() const
{
    for (const auto& [value, rows] : m_Tied)
        rows->Trim();
}

} // namespace ulna
