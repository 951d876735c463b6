#include <ulna/Engine.hpp>

#include "backends/reference/RefBackend.hpp"
#include "runtime/BackendRegistry.hpp"
#include "runtime/ModelState.hpp"
#include "runtime/PlanCache.hpp"
#include "tensor/Format.hpp"

#include <cstring>
#include <mutex>

namespace ulna
{
namespace
{

void RequireSupported(const Model& model)
{
    constexpr std::size_t maxPlaces = 3;
    std::vector<std::string> lines;
    for (const auto& [name, layers] : model.GetUnsupportedOperators())
    {
        const std::size_t shown = std::min(layers.size(), maxPlaces);
        lines.push_back(Format("{}, at '{}'{}", name, Join(Span<std::string>(layers.data(), shown), "', '"),
                               shown < layers.size() ? Format(" and {} more", layers.size() - shown) : ""));
    }
    if (!lines.empty())
        Throw<UnimplementedException>("{}: Ulna does not support {} that this model uses:\n  {}", model.GetName(),
                                      lines.size() == 1 ? "an operator" : Format("{} operators", lines.size()),
                                      Join(lines, "\n  "));
}

std::vector<std::shared_ptr<IBackend>> ChooseBackends(const EngineOptions& options, std::vector<std::string>& warnings)
{
    BackendRegistry registry;
    for (const std::shared_ptr<IBackend>& backend : options.customBackends)
        registry.Register(backend);
    // An engine that needs no plug-in opens none.
    if (!options.backendPath.empty() ||
        !std::ranges::all_of(options.backends, [&](const BackendId& id) { return registry.Find(id) != nullptr; }))
        registry.LoadPlugins(options.backendPath);
    auto chosen = registry.Choose(options.backends);
    warnings = registry.GetWarnings();
    return chosen;
}

/// The model says what the bytes mean: a caller need not repeat its quantization.
bool SameStorage(const TensorInfo& a, const TensorInfo& b)
{
    return a.GetDataType() == b.GetDataType() ||
           std::strcmp(GetStorageName(a.GetDataType()), GetStorageName(b.GetDataType())) == 0;
}

void RequireCount(const char* side, std::size_t expected, std::size_t given)
{
    if (given != expected)
        Throw<InvalidArgumentException>("it has {} {}{}, but got {}", expected, side, expected == 1 ? "" : "s", given);
}

} // namespace

class Engine::Impl
{
public:
    Impl(Model model, EngineOptions options)
        : m_Model(std::move(model)), m_Options(std::move(options)),
          m_Threads(std::make_shared<ThreadPool>(m_Options.threads)),
          m_Targets(ChooseBackends(m_Options, m_Warnings),
                    {m_Model.GetState().weights, m_Threads, nullptr, m_Options.backendOptions}),
          m_Plans(m_Options.planCacheSize), m_Inputs(m_Model.GetInputs().size()), m_Outputs(m_Model.GetOutputs().size())
    {
        m_Key.shapes.resize(m_Inputs.size());
        m_Key.strides.inputs.resize(m_Inputs.size());
        m_Key.strides.outputs.resize(m_Outputs.size());
    }

    /// Every call goes through here: it waits for its turn, and errors name the model.
    template <typename Action>
    auto Call(const Action& action)
    {
        const std::scoped_lock lock(m_Mutex);
        const auto trim = [](PlanCache* plans) { plans->Trim(); };
        const std::unique_ptr<PlanCache, decltype(trim)> guard(&m_Plans, trim);
        std::ranges::fill(m_Key.strides.inputs, std::nullopt);
        std::ranges::fill(m_Key.strides.outputs, std::nullopt);
        return WithContext([this] { return m_Model.GetName(); }, action);
    }

    void SetInfos(Span<TensorInfo> inputs)
    {
        RequireCount("input", m_Inputs.size(), inputs.size());
        for (std::size_t k = 0; k < inputs.size(); ++k)
            SetInfo(k, inputs[k]);
    }

    void SetInputs(Span<ConstTensor> inputs)
    {
        RequireCount("input", m_Inputs.size(), inputs.size());
        for (std::size_t k = 0; k < inputs.size(); ++k)
        {
            SetInfo(k, inputs[k].GetInfo());
            m_Inputs[k] = WithContext([&] { return Format("input '{}'", m_Model.GetInputs()[k].name); },
                                      [&] { return Buffer(inputs[k]); });
            m_Key.strides.inputs[k] = m_Inputs[k].strides;
        }
    }

    void Run(Span<Tensor> outputs)
    {
        RequireCount("output", m_Outputs.size(), outputs.size());
        for (std::size_t k = 0; k < outputs.size(); ++k)
        {
            m_Outputs[k] = WithContext([&] { return Format("output '{}'", m_Model.GetOutputs()[k].name); },
                                       [&] { return Buffer(outputs[k]); });
            m_Key.strides.outputs[k] = m_Outputs[k].strides;
        }
        Plan& plan = GetPlan();
        for (std::size_t k = 0; k < outputs.size(); ++k)
        {
            const TensorInfo& made = plan.GetOutputInfo(k);
            if (!SameStorage(made, outputs[k].GetInfo()) || made.GetShape() != outputs[k].GetShape())
                Throw<InvalidArgumentException>("output '{}' is {}, but its buffer is {}", m_Model.GetOutputs()[k].name,
                                                made, outputs[k].GetInfo());
        }
        plan.Run(m_Inputs, m_Outputs, m_Options.strictImport, m_Callback);
    }

    std::vector<TensorInfo> GetOutputInfos()
    {
        const Plan& plan = GetPlan();
        std::vector<TensorInfo> infos;
        infos.reserve(plan.GetNumOutputs());
        for (std::size_t k = 0; k < plan.GetNumOutputs(); ++k)
            infos.push_back(plan.GetOutputInfo(k));
        return infos;
    }

    Plan& GetPlan()
    {
        if (Plan* plan = m_Plans.Find(m_Key))
            return *plan;
        Schedule schedule = Compile(Lower(), m_Targets, m_Key.strides, m_Options.keepIntermediates);
        return m_Plans.Add(m_Key, std::make_unique<Plan>(std::move(schedule), m_Targets, m_Key.strides));
    }

private:
    friend class Engine;

    void SetInfo(std::size_t index, const TensorInfo& given)
    {
        const TensorSpec& spec = m_Model.GetInputs()[index];
        if (!SameStorage(spec.info, given) || spec.info.GetNumDimensions() != given.GetNumDimensions())
            Throw<InvalidArgumentException>("input '{}' expects {}, but got {}", spec.name, spec.info, given);
        m_Key.shapes[index] = given.GetShape();
    }

    Graph Lower() const
    {
        GraphBuilder builder(reference::Evaluate);
        std::vector<ValueId> inputs;
        std::vector<std::string> resized;
        for (std::size_t k = 0; k < m_Key.shapes.size(); ++k)
        {
            const TensorSpec& spec = m_Model.GetInputs()[k];
            TensorInfo info = spec.info;
            info.SetShape(m_Key.shapes[k]);
            inputs.push_back(builder.AddInput(info, spec.name));
            if (info.GetShape() != spec.info.GetShape())
                resized.push_back(
                    Format("input '{}' is declared as {} and cannot take {}", spec.name, spec.info, info));
        }
        const auto lower = [&] { return m_Model.GetState().frontEnd->Lower(builder, inputs); };
        const std::vector<ValueId> outputs =
            resized.empty() ? lower() : WithContext([&] { return Join(resized, "; "); }, lower);
        return std::move(builder).Finish(outputs);
    }

    const Model m_Model;
    const EngineOptions m_Options;
    std::vector<std::string> m_Warnings;
    std::shared_ptr<ThreadPool> m_Threads;
    Targets m_Targets;

    std::mutex m_Mutex;
    PlanCache m_Plans;
    DebugCallback m_Callback;
    // Of the present call. They are members so that it allocates nothing.
    PlanKey m_Key;
    std::vector<Buffer> m_Inputs;
    std::vector<Buffer> m_Outputs;
};

Engine::Engine(Model model, EngineOptions options)
{
    RequireSupported(model);
    m_Impl = std::make_unique<Impl>(std::move(model), std::move(options));
}

Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

std::vector<OwnedTensor> Engine::Run(Span<ConstTensor> inputs)
{
    return m_Impl->Call([&] {
        m_Impl->SetInputs(inputs);
        const std::vector<TensorInfo> infos = m_Impl->GetOutputInfos();
        std::vector<OwnedTensor> outputs(infos.begin(), infos.end());
        m_Impl->Run(std::vector<Tensor>(outputs.begin(), outputs.end()));
        return outputs;
    });
}

void Engine::Run(Span<ConstTensor> inputs, Span<Tensor> outputs)
{
    m_Impl->Call([&] {
        m_Impl->SetInputs(inputs);
        m_Impl->Run(outputs);
    });
}

std::vector<TensorInfo> Engine::GetOutputInfos(Span<TensorInfo> inputs)
{
    return m_Impl->Call([&] {
        m_Impl->SetInfos(inputs);
        return m_Impl->GetOutputInfos();
    });
}

PlanReport Engine::Inspect(Span<TensorInfo> inputs)
{
    return m_Impl->Call([&] {
        m_Impl->SetInfos(inputs);
        return m_Impl->GetPlan().Report();
    });
}

Engine Engine::Clone() const { return Engine(m_Impl->m_Model, m_Impl->m_Options); }

void Engine::SetDebugCallback(std::function<void(const DebugEvent&)> callback)
{
    m_Impl->Call([&] { m_Impl->m_Callback = std::move(callback); });
}

const Model& Engine::GetModel() const { return m_Impl->m_Model; }
unsigned Engine::GetNumThreads() const { return m_Impl->m_Threads->GetNumThreads(); }
const std::vector<std::string>& Engine::GetWarnings() const { return m_Impl->m_Warnings; }

} // namespace ulna
