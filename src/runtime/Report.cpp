// The part of Plan that builds reports, for Engine::Inspect() and for profiling.
#include "base/Format.hpp"
#include "graph/ir/Work.hpp"
#include "runtime/Plan.hpp"

#include <set>

namespace ulna
{
namespace
{

std::string TypeOf(const Node& node)
{
    if (node.Kind() != LayerKind::Fused)
        return GetLayerKindName(node.Kind());
    std::vector<const char*> parts;
    parts.reserve(node.parts.size());
    for (const Layer& part : node.parts)
        parts.push_back(GetLayerKindName(part.GetKind()));
    return Join(parts, "+");
}

} // namespace

/// Without its inputs and outputs.
PlanReport::Layer Plan::ReportLayer(NodeId id) const
{
    const Node& node = m_Schedule.graph.nodes[id];
    PlanReport::Layer layer;
    layer.name = node.Name();
    layer.type = TypeOf(node);
    layer.backend = node.placement.backend ? m_Targets[*node.placement.backend].Name() : "engine";
    layer.kernel = m_Workloads[id] ? m_Workloads[id]->GetKernelName() : "view";
    layer.reason = node.placement.reason;
    for (const OriginPtr& origin : node.origins)
        layer.origins.push_back(origin->name);
    return layer;
}

WorkloadReport Plan::ReportWorkload(NodeId id) const
{
    WorkloadReport report;
    PlanReport::Layer names = ReportLayer(id);
    report.guid = m_Workloads[id] ? m_Workloads[id]->GetGuid() : 0;
    report.name = std::move(names.name);
    report.type = std::move(names.type);
    report.backend = std::move(names.backend);
    report.kernel = std::move(names.kernel);
    report.origins = std::move(names.origins);

    const Node& node = m_Schedule.graph.nodes[id];
    report.originType = node.origins.front()->type;
    const Layer* resized = m_Resizer ? m_Resizer->FindLayer(id) : nullptr;
    const Layer layer = resized ? *resized : m_Schedule.MakeLayer(node);
    report.multiplyAdds = CountMultiplyAdds(layer);
    std::set<ValueId> counted;
    for (std::size_t slot = 0; slot < layer.GetInputs().size(); ++slot)
    {
        const Port& input = layer.GetInputs()[slot];
        report.inputs.emplace_back(input.info).SetConstant(input.constant != nullptr);
        if (counted.insert(input.value).second)
            (input.constant ? report.weightBytes : report.tensorBytes) +=
                CountBytesRead(layer, slot) /
                (m_Workloads[id] ? m_Workloads[id]->GetCompression(static_cast<unsigned>(slot)) : 1);
    }
    for (const Port& output : layer.GetOutputs())
        report.tensorBytes += report.outputs.emplace_back(output.info).GetNumBytes();
    return report;
}

PlanReport Plan::Report()
{
    const Graph& graph = m_Schedule.graph;
    PlanReport report;
    std::unordered_map<ValueId, std::size_t> indices;
    std::set<ConstantId> counted;
    const auto indicesOf = [&](const std::vector<ValueId>& values) {
        std::vector<std::size_t> result;
        for (const ValueId id : values)
        {
            const auto [entry, isNew] = indices.try_emplace(id, report.values.size());
            result.push_back(entry->second);
            if (!isNew)
                continue;
            const Value& value = graph.values[id];
            const HandleSource* source = m_Schedule.storage[id].source;
            report.values.push_back({value.name.Get(), value.info, source ? source->factory->GetId() : "",
                                     value.constant != nullptr,
                                     value.openShape ? ToFormula(graph.openShapes[*value.openShape]) : ""});
            if (value.constant && counted.insert(value.constant->GetIdentity()).second)
                report.weightBytes += value.info.GetNumBytes();
        }
        return result;
    };
    report.inputs = indicesOf(graph.inputs);
    report.outputs = indicesOf(graph.outputs);
    for (const std::size_t output : report.outputs)
        report.values[output].factory = ITensorHandleFactory::DeferredFactoryId;

    for (NodeId id = 0; id < graph.nodes.size(); ++id)
    {
        const Node& node = graph.nodes[id];
        PlanReport::Layer& layer = report.layers.emplace_back(ReportLayer(id));
        layer.inputs = indicesOf(node.inputs);
        layer.outputs = indicesOf(node.outputs);
    }
    for (const auto& [value, reason] : m_Schedule.copies)
        report.copies.push_back({graph.values[value].name.Get(), graph.values[value].info.GetNumBytes(), reason});
    m_Arenas->Tighten();
    m_Arenas->AddTo(report);
    return report;
}

} // namespace ulna
