#include "runtime/verify/Verifier.hpp"

#include "backends/reference/RefBackend.hpp"
#include "base/Format.hpp"
#include "runtime/Plan.hpp"
#include "runtime/verify/Estimator.hpp"
#include "runtime/verify/Verdicts.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::verify
{
namespace
{

using Finding = Verdict::Finding;

/// A NaN that CpuRef also produces is the model's fault, and not the backend's.
bool IsBackendsFault(const Verdict& verdict)
{
    return verdict.finding == Finding::MakesNaN ? !std::isnan(verdict.expected) : verdict.finding != Finding::Agrees;
}

/// Keeps the first fault or, if there is none, the verdict that came closest to its tolerance.
void KeepWorse(Verdict& kept, Verdict next)
{
    if (kept.finding == Finding::Agrees &&
        (next.finding != Finding::Agrees || kept.elements == 0 || next.share > kept.share))
        kept = std::move(next);
}

/// The primitives that a node stands for. A copy or an import is a reshape that changes nothing.
std::vector<Layer> PartsOf(const Layer& layer)
{
    if (layer.GetKind() != LayerKind::MemCopy && layer.GetKind() != LayerKind::MemImport)
        return layer.GetParts().empty() ? std::vector{layer} : layer.GetParts();
    const ReshapeDescriptor same = {layer.GetOutputs()[0].info.GetShape()};
    return {Layer(same, layer.GetName(), layer.GetInputs(), layer.GetOutputs())};
}

WorkloadContext ContextLike(const Target& target)
{
    WorkloadContext context = {
        .weights = target.context.weights, .threads = target.context.threads, .precision = target.context.precision};
    for (const auto& [key, value] : target.context.options)
        context.options[target.Name() + "." + key] = value;
    return context;
}

/// A graph of one part of a group. `sources` gets the id in `whole` of each of its inputs.
Graph Isolate(const Layer& part, const Graph& whole, std::vector<ValueId>& sources)
{
    Graph graph;
    Node node = {
        part.GetOperation(), {}, {}, {std::make_shared<Origin>(part.GetName(), GetLayerKindName(part.GetKind()))}};
    for (const Port& port : part.GetInputs())
    {
        node.inputs.push_back(graph.AddValue(whole.values[port.value]));
        if (port.constant)
            continue;
        graph.inputs.push_back(node.inputs.back());
        sources.push_back(port.value);
    }
    for (const Port& port : part.GetOutputs())
        node.outputs.push_back(graph.AddValue(whole.values[port.value]));
    graph.outputs = node.outputs;
    graph.nodes.push_back(std::move(node));
    return graph;
}

} // namespace

Verifier::Verifier(const Schedule& schedule, const Targets& targets, Reader read)
    : m_Schedule(schedule), m_Targets(targets), m_Read(std::move(read)), m_Uses(schedule.graph)
{
    for (const ValueId input : schedule.graph.inputs)
    {
        if (!m_Uses.Consumers(input).empty())
            m_Written[input] = m_Read(input);
    }
}

Verdict Verifier::Compare(const Estimate& found, const Estimate& expected, ValueId value) const
{
    Verdict verdict = verify::Compare(found, expected);
    verdict.tensor = m_Schedule.graph.values[value].name.Get();
    return verdict;
}

void Verifier::Before(NodeId id)
{
    const Node& node = m_Schedule.graph.nodes[id];
    m_ChangedInput.reset();
    for (const ValueId input : node.inputs)
    {
        if (m_Schedule.graph.values[input].constant)
            continue;
        const Estimate now = m_Read(input);
        Verdict verdict = Compare(now, std::exchange(m_Written.at(input), now), input);
        if (verdict.finding == Finding::Agrees || m_ChangedInput)
            continue;
        verdict.finding = Finding::InputChanged;
        verdict.layer = node.Name();
        m_ChangedInput = std::move(verdict);
    }
}

Verdict Verifier::After(NodeId id, const IWorkload* workload)
{
    const Node& node = m_Schedule.graph.nodes[id];
    if (node.placement.backend)
        m_Targets[*node.placement.backend].workloads->Synchronize();
    for (const ValueId output : node.outputs)
        m_Written[output] = m_Read(output);
    const auto judge = [&] { return Judge(node, workload ? workload->GetPrecision() : Precision()); };
    Verdict verdict =
        m_ChangedInput ? *m_ChangedInput : WithContext([&] { return "verifying " + node.Describe(); }, judge);
    for (const ValueIds* ports : {&node.inputs, &node.outputs})
    {
        for (const ValueId value : *ports)
        {
            if (m_Uses.Consumers(value).empty() || m_Uses.Consumers(value).back() == id)
                m_Written.erase(value);
        }
    }
    return verdict;
}

Verdict Verifier::Judge(const Node& node, const Precision& precision)
{
    const Layer layer = m_Schedule.MakeLayer(node);
    Values values;
    bool isGivenNaN = false;
    for (std::size_t slot = 0; slot < node.inputs.size(); ++slot)
    {
        const Port& port = layer.GetInputs()[slot];
        values[port.value] = port.constant ? Estimate(*port.constant) : m_Written.at(node.inputs[slot]);
        isGivenNaN = isGivenNaN || (!port.constant && values[port.value].HasNaN());
    }
    const auto observe = [&](const Port& port) {
        return std::ranges::count(node.outputs, port.value) > 0 ? &m_Written.at(port.value) : nullptr;
    };

    const Estimator estimator(precision);
    const std::vector<Layer> parts = PartsOf(layer);
    const Layer* firstWithNaN = nullptr;
    Verdict verdict;
    for (const Layer& part : parts)
    {
        Estimates inputs;
        for (const Port& port : part.GetInputs())
            inputs.push_back(values.at(port.value));
        std::vector<TensorInfo> infos;
        for (const Port& port : part.GetOutputs())
            infos.push_back(port.info);
        const Estimates results = estimator.Apply(part.GetOperation(), inputs, infos, observe(part.GetOutputs()[0]));
        for (std::size_t slot = 0; slot < results.size(); ++slot)
        {
            const Port& port = part.GetOutputs()[slot];
            const Estimate* found = observe(port);
            values[port.value] = found ? *found : results[slot];
            firstWithNaN = !firstWithNaN && results[slot].HasNaN() ? &part : firstWithNaN;
            if (!found)
                continue;
            Verdict next = Compare(*found, results[slot], port.value);
            if (!isGivenNaN && next.finding == Finding::Agrees && found->HasNaN())
            {
                // The backend agrees with CpuRef, which can also show a tensor that fusion has hidden.
                const ValueId first = firstWithNaN ? firstWithNaN->GetOutputs()[0].value : port.value;
                if (const Estimate& inner = values.at(first);
                    firstWithNaN != &part && first != port.value && inner.HasNaN())
                    PointAtNaN(next = Compare(inner, inner, first), inner, inner);
                else
                    PointAtNaN(next, *found, results[slot]);
            }
            if (!isGivenNaN && std::isnan(next.found))
                next.finding = Finding::MakesNaN;
            next.layer = next.finding == Finding::MakesNaN && firstWithNaN ? firstWithNaN->GetName() : node.Name();
            KeepWorse(verdict, std::move(next));
        }
    }

    // Rerun each part alone. In a fused group that tells which part is at fault. In a precompiled subgraph the
    // tolerance has grown wide over its many layers, so this also checks each part against its own tighter one.
    if (parts.size() > 1 && (IsBackendsFault(verdict) || node.Kind() == LayerKind::PreCompiled))
    {
        for (const Layer& part : parts)
        {
            if (std::optional<Verdict> fault = JudgeAlone(part, values, node.placement.backend.value()))
                return *fault;
        }
    }
    return verdict;
}

/// Runs one part of a group by itself on the backend, and returns the fault if there is one.
std::optional<Verdict> Verifier::JudgeAlone(const Layer& part, const Values& values, std::size_t backend)
{
    const Target& target = m_Targets[backend];
    const Targets& spare = m_Spares.try_emplace(backend, Span{target.backend}, ContextLike(target)).first->second;
    std::vector<ValueId> sources;
    Graph graph = Isolate(part, m_Schedule.graph, sources);
    Place(graph, spare, reference::Evaluate);
    Substitute(graph, spare);
    Schedule schedule = ResolveEdges(std::move(graph), spare);
    ChooseViews(schedule, spare, {});
    Plan plan(std::move(schedule), spare, {});

    std::vector<Buffer> inputs;
    for (const ValueId source : sources)
        inputs.emplace_back(values.at(source).Value());
    std::vector<OwnedTensor> results;
    std::vector<Buffer> outputs;
    for (const Port& port : part.GetOutputs())
        outputs.emplace_back(results.emplace_back(port.info));
    std::optional<Verdict> fault;
    Observers observers;
    observers.verify = [&fault](const VerifyEvent& event) {
        if (!fault && IsBackendsFault(event.verdict))
            fault = event.verdict;
    };
    UndoLog log;
    plan.Run(inputs, outputs, false, observers, log);
    return fault;
}

} // namespace ulna::verify
