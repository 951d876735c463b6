#include "compat/armnn/execution/OptimizedNetwork.hpp"

#include "base/Format.hpp"
#include "compat/armnn/execution/BackendOptions.hpp"

#include <armnn/Logging.hpp>
#include <ulna/backends/Workload.hpp>

#include <map>

namespace armnn
{
namespace
{

using ulna::Format;

/// Escapes any bytes, so that they are plain text within one field of a Graphviz record.
std::string EscapeField(std::string_view name)
{
    std::string text;
    for (const char letter : name)
    {
        if (letter < ' ' || letter > '~')
            text += Format("\\\\x{:02x}", static_cast<unsigned char>(letter));
        else if (std::string_view("\"\\{}|<>").find(letter) != std::string_view::npos)
            text += {'\\', letter};
        else
            text += letter;
    }
    return text;
}

/// Nodes are numbered as they are added, and have the fields that programs look for in Arm NN's drawings.
class Drawing
{
public:
    explicit Drawing(const ulna::PlanReport& plan) : m_Plan(plan) {}

    void Add(const std::string& type, const std::string& name, const std::string& backend,
             const std::vector<std::size_t>& inputs, const std::vector<std::size_t>& outputs)
    {
        m_Nodes += Format("    {0} [label=\"{{{1}|LayerName : {2}\\lLayerType : {1}\\lBackendID : {3}\\l}}\"];\n",
                          m_Count, type, EscapeField(name), EscapeField(backend));
        for (const std::size_t input : inputs)
        {
            if (const auto producer = m_Producers.find(input); producer != m_Producers.end())
                m_Edges += Format("    {} -> {} [label=< {} >];\n", producer->second, m_Count,
                                  m_Plan.values[input].info.GetShape());
        }
        for (const std::size_t output : outputs)
            m_Producers[output] = m_Count;
        ++m_Count;
    }

    std::string GetText() const
    {
        return Format("digraph Optimized {{\n    node [shape=\"record\"];\n{}{}}}\n", m_Nodes, m_Edges);
    }

private:
    const ulna::PlanReport& m_Plan;
    std::map<std::size_t, std::size_t> m_Producers;
    std::size_t m_Count = 0;
    std::string m_Nodes;
    std::string m_Edges;
};

} // namespace

OptimizedNetwork::OptimizedNetwork(ResolvedNetwork network, ulna::EngineOptions options, bool showsEveryTensor,
                                   const DeviceSpec* runtime)
    : m_Guid(ulna::NewLayerGuid()), m_Network(std::move(network)), m_Options(std::move(options)),
      m_ShowsEveryTensor(showsEveryTensor)
{
    m_Options.keepIntermediates = showsEveryTensor || !m_Network.watched.empty();
    Compile(runtime);
}

std::vector<TensorInfo> OptimizedNetwork::GetInputInfos() const
{
    std::vector<TensorInfo> infos;
    for (const ulna::TensorSpec& input : m_Network.model.GetInputs())
        infos.push_back(input.info);
    return infos;
}

void OptimizedNetwork::Compile(const DeviceSpec* runtime)
{
    ulna::EngineOptions options = runtime ? runtime->Complete(m_Options) : m_Options;
    KeepOptionsOf(options.backends, options);
    options.allowResize = true; // Bindings checks each tensor's size, by Arm NN's rules.
    m_Engine = std::make_unique<ulna::Engine>(m_Network.model, options);
    m_KnowsOutputShapes = m_Engine->KnowsOutputInfos(GetInputInfos());
    if (runtime)
        m_Runtime = runtime->weak_from_this();
}

void OptimizedNetwork::MoveTo(const DeviceSpec& runtime)
{
    if (m_Runtime.lock().get() != &runtime)
        Compile(&runtime);
}

Status OptimizedNetwork::PrintGraph() const
{
    for (const ulna::PlanReport::Layer& layer : m_Engine->Inspect(GetInputInfos()).layers)
        ARMNN_LOG(info) << Format("{}:{}:{}", ulna::Join(layer.origins, "+"), layer.type, layer.backend);
    return Status::Success;
}

Status OptimizedNetwork::SerializeToDot(std::ostream& stream) const
{
    const ulna::PlanReport plan = m_Engine->Inspect(GetInputInfos());
    const std::string& first = m_Options.backends.front().Get();
    Drawing drawing(plan);
    for (const std::size_t input : plan.inputs)
        drawing.Add("Input", plan.values[input].name, first, {}, {input});
    for (const ulna::PlanReport::Layer& layer : plan.layers)
        drawing.Add(layer.type, ulna::Join(layer.origins), layer.backend, layer.inputs, layer.outputs);
    for (std::size_t k = 0; k < std::min(plan.outputs.size(), GetNumOutputs()); ++k)
        drawing.Add("Output", m_Network.model.GetOutputs()[k].name, first, {plan.outputs[k]}, {});
    return stream << drawing.GetText() ? Status::Success : Status::Failure;
}

} // namespace armnn
