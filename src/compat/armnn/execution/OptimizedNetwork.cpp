#include "compat/armnn/execution/OptimizedNetwork.hpp"

#include "base/Format.hpp"
#include "compat/armnn/backends/Registry.hpp"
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

OptimizedNetwork::OptimizedNetwork(ResolvedNetwork network, ulna::EngineOptions options,
                                   const OptimizerOptionsOpaque& given, const DeviceSpec* runtime)
    : m_Guid(ulna::NewLayerGuid()), m_Network(std::move(network)), m_Options(std::move(options)),
      m_ShowsEveryTensor(given.GetDebugEnabled() || given.GetDebugToFileEnabled()),
      m_DebugsToFiles(given.GetDebugToFileEnabled())
{
    m_Options.keepIntermediates = m_ShowsEveryTensor || !m_Network.watched.empty();
    for (const BackendId& id : std::set(m_Options.backends.begin(), m_Options.backends.end()))
    {
        IBackendInternalUniquePtr backend = CreateForeignBackend(id);
        if (!backend)
            continue;
        if (runtime)
            runtime->OfferAllocator(*backend);
        m_Options.customBackends.push_back(m_Adapted.emplace_back(std::make_shared<AdaptedBackend>(
            std::move(backend),
            ForeignOptions{given.GetModelOptions(), given.GetImportEnabled(), given.GetExportEnabled()})));
    }
    Compile(runtime);
}

std::vector<TensorInfo> OptimizedNetwork::GetInputInfos() const
{
    std::vector<TensorInfo> infos;
    for (const ulna::TensorSpec& input : m_Network.model.GetInputs())
        infos.push_back(input.info);
    return infos;
}

ulna::EngineOptions OptimizedNetwork::CompleteOptions(const DeviceSpec* runtime) const
{
    ulna::EngineOptions options = runtime ? runtime->Complete(m_Options) : m_Options;
    const std::vector<BackendId>& backends = options.backends;
    // An OpenCL device that is a CPU is far slower than CpuAcc, and a program that lists GpuAcc first expects a GPU.
    if (std::ranges::any_of(std::ranges::find_if(backends, &BackendId::IsGpuAcc), backends.end(), &BackendId::IsCpuAcc))
        options.backendOptions.try_emplace("GpuAcc.device", "gpu");
    // An adapted backend has its options already, with their types.
    std::vector<BackendId> own = backends;
    for (const auto& adapted : m_Adapted)
        std::erase(own, adapted->GetId());
    KeepOptionsOf(own, options);
    options.allowResize = true; // Bindings checks each tensor's size, by Arm NN's rules.
    return options;
}

void OptimizedNetwork::Compile(const DeviceSpec* runtime)
{
    const auto countFailures = [this] {
        std::size_t count = 0;
        for (const auto& adapted : m_Adapted)
            count += adapted->CountFailures();
        return count;
    };
    // The layers that a backend fails to optimize go to the next backend when we compile again.
    for (bool isDone = false; !isDone;)
    {
        const std::size_t failures = countFailures();
        try
        {
            m_Engine = std::make_unique<ulna::Engine>(m_Network.model, CompleteOptions(runtime));
            m_KnowsOutputShapes = m_Engine->KnowsOutputInfos(GetInputInfos());
            isDone = true;
        }
        catch (const UnimplementedException&)
        {
            if (countFailures() == failures)
                throw;
        }
    }
    if (runtime)
        m_Runtime = runtime->weak_from_this();
}

void OptimizedNetwork::MoveTo(const DeviceSpec& runtime)
{
    if (m_Runtime.lock().get() != &runtime)
        Compile(&runtime);
    const std::scoped_lock lock(m_Mutex);
    m_Shown = nullptr;
}

void OptimizedNetwork::ExecuteStrategy(IStrategy& strategy) const
{
    std::unique_lock lock(m_Mutex);
    if (!m_Shown)
    {
        auto shown = std::make_shared<NetworkImpl>();
        shown->AddLayers(*m_Network.graph);
        shown->parsed = m_Network.parsed;
        m_Shown = std::move(shown);
    }
    const std::shared_ptr<const NetworkImpl> shown = m_Shown;
    lock.unlock();
    shown->ExecuteStrategy(strategy);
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
    const std::string first = plan.layers.empty() ? m_Options.backends.front().Get() : plan.layers.front().backend;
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
