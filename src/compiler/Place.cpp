// Gives each layer to the first backend that supports it.
//
// A layer may have a low-precision form, with float16 tensors or quantized weights, and a widened form that is all
// float32. Each backend is offered the first and then the second, before the next backend is asked. So a backend that
// has only float32 kernels still runs every such layer. A DynamicBlockMatMul has its weight-only form between the two.
#include "base/Format.hpp"
#include "compiler/Float16Runs.hpp"
#include "compiler/MixedPrecision.hpp"
#include "compiler/Schedule.hpp"

#include <ulna/backends/WeightOnly.hpp>

#include <map>

namespace ulna
{
namespace
{

class Placer
{
public:
    Placer(Graph& graph, const Targets& targets, ConstantFolder folder) : m_Graph(graph), m_Targets(targets)
    {
        for (std::size_t index = 0; index < targets.Count(); ++index)
        {
            const IWorkloadFactory& factory = *targets[index].workloads;
            if (!m_Float16 && (factory.ComputesInFloat16() || factory.RoundsToFloat16()))
                m_Float16.emplace(graph, folder);
            if (!m_Mixed && factory.RoundsToFloat16())
                m_Mixed.emplace(graph);
        }
    }

    void PlaceAll()
    {
        for (Node& node : m_Graph.nodes)
            PlaceNode(node);
        if (!m_Float16)
            return;
        m_Float16->AddConversions();
        m_Mixed.reset();
        for (Node& node : m_Graph.nodes)
        {
            if (!node.placement.backend && node.placement.reason.empty())
                PlaceNode(node);
        }
    }

private:
    void PlaceNode(Node& node)
    {
        node.placement.layer = std::make_shared<Layer>(m_Graph.MakeLayer(node));
        const Layer& layer = *node.placement.layer;
        const std::optional<Layer> float16 = m_Float16 ? m_Float16->Narrow(layer) : std::nullopt;
        const std::optional<Layer> rounded =
            m_Float16 && m_Mixed && m_Mixed->Suits(node) ? m_Float16->Narrow(layer, true) : std::nullopt;
        std::optional<Layer> weightOnly;
        if (node.Kind() == LayerKind::DynamicBlockMatMul)
            weightOnly.emplace(GetWeightOnlyOperation(node.operation), layer.GetName(), layer.GetInputs(),
                               layer.GetOutputs());
        const std::optional<Layer> widened =
            GetWeightQuantization(node.operation) ? std::optional(WidenWeights(layer)) : std::nullopt;
        for (std::size_t index = 0; index < m_Targets.Count(); ++index)
        {
            const IWorkloadFactory& factory = *m_Targets[index].workloads;
            // The last form's refusal is the one to report: it says why the backend cannot run the layer at all.
            std::string reason;
            const std::array<const Layer*, 5> forms = {rounded && factory.RoundsToFloat16() ? &*rounded : nullptr,
                                                       float16 && factory.ComputesInFloat16() ? &*float16 : nullptr,
                                                       &layer, weightOnly ? &*weightOnly : nullptr,
                                                       widened ? &*widened : nullptr};
            for (const Layer* form : forms)
            {
                if (!form || !factory.IsLayerSupported(*form, std::nullopt, reason))
                    continue;
                if (m_Mixed && form == forms[0])
                    m_Mixed->Take(node);
                if (form != &layer)
                    Adopt(node, *form);
                node.placement.backend = index;
                return;
            }
            node.placement.reason += Format("{}{}: {}", index > 0 ? "; " : "", m_Targets[index].Name(), reason);
        }
    }

    /// Changes the node to another of its forms.
    void Adopt(Node& node, const Layer& form)
    {
        node.operation = form.GetOperation();
        node.inputs.clear();
        node.outputs.clear();
        for (const Port& port : form.GetInputs())
            node.inputs.push_back(ValueOf(port, node));
        for (const Port& port : form.GetOutputs())
            node.outputs.push_back(ValueOf(port, node));
        *node.placement.layer = m_Graph.MakeLayer(node);
    }

    /// A form's ports have the ids of the node's own values, also where their types differ.
    ValueId ValueOf(const Port& port, const Node& node)
    {
        const Value& own = m_Graph.values[port.value];
        if (port.info.GetDataType() == own.info.GetDataType())
            return port.value;
        if (!port.constant)
            return m_Float16->TwinOf(port.value, node);
        const auto [known, isNew] = m_Constants.try_emplace(port.constant->GetIdentity());
        if (isNew)
            known->second = m_Graph.AddValue({port.constant->GetInfo(), own.name, port.constant});
        return known->second;
    }

    Graph& m_Graph;
    const Targets& m_Targets;
    std::optional<Float16Runs> m_Float16;      ///< Only if some backend computes in float16.
    std::optional<MixedPrecision> m_Mixed;     ///< Only if some backend rounds to float16.
    std::map<ConstantId, ValueId> m_Constants; ///< Those that adopted forms have added.
};

} // namespace

void Place(Graph& graph, const Targets& targets, ConstantFolder folder)
{
    Placer(graph, targets, folder).PlaceAll();

    constexpr std::size_t maxListed = 10;
    std::vector<std::string> refused;
    std::size_t refusedCount = 0;
    for (const Node& node : graph.nodes)
    {
        if (!node.placement.backend && ++refusedCount <= maxListed)
            refused.push_back(Format("{}: {}", node.Describe(), node.placement.reason));
    }
    if (refusedCount > maxListed)
        refused.push_back(Format("and {} more", refusedCount - maxListed));
    if (refusedCount > 0)
        Throw<UnimplementedException>(
            "none of the chosen backends can run these layers; add CpuRef to fall back on:\n  {}",
            Join(refused, "\n  "));
}

} // namespace ulna
