#include <ulna/Engine.hpp>

#include "base/Fork.hpp"
#include "base/Format.hpp"
#include "runtime/BackendRegistry.hpp"
#include "runtime/FixedSizes.hpp"
#include "runtime/ModelState.hpp"
#include "runtime/Runner.hpp"
#include "runtime/cache/WeightCache.hpp"

#include <ulna/backends/HostMemory.hpp>

#include <functional>
#include <mutex>

namespace ulna
{
namespace
{

std::vector<std::shared_ptr<IBackend>> ChooseBackends(const EngineOptions& options, std::vector<std::string>& warnings)
{
    BackendRegistry registry;
    for (const std::shared_ptr<IBackend>& backend : options.customBackends)
        registry.Register(backend);
    // Plug-ins are loaded only if the options name a plug-in folder, or a backend that is not registered yet.
    const auto isKnown = [&](const BackendId& id) { return registry.Find(id) != nullptr; };
    const auto isForKnown = [&](const auto& option) { return isKnown(option.first.substr(0, option.first.find('.'))); };
    if (!options.backendPath.empty() || !std::ranges::all_of(options.backends, isKnown) ||
        !std::ranges::all_of(options.backendOptions, isForKnown))
        registry.LoadPlugins(options.backendPath);
    auto chosen = registry.Choose(options.backends, options.backendOptions);
    registry.CheckOptions(options.backendOptions);
    warnings = registry.GetWarnings();
    return chosen;
}

const TensorInfo& GetInputInfo(const TensorInfo& info) { return info; }
const TensorInfo& GetInputInfo(const ConstTensor& tensor) { return tensor.GetInfo(); }

} // namespace

class Engine::Impl
{
public:
    Impl(Model model, EngineOptions options)
        : m_Model(std::move(model)), m_Options(std::move(options)),
          m_Threads(std::make_shared<ThreadPool>(m_Options.threads)),
          m_Targets(ChooseBackends(m_Options, m_Warnings), {ModelState::Of(m_Model).weights, m_Threads, nullptr,
                                                            m_Options.backendOptions, m_Options.precision}),
          m_Runner(ModelState::Of(m_Model).frontEnd->GetProgram(), m_Targets, m_Options)
    {
        for (std::size_t k = 0; k < m_Targets.Count(); ++k)
        {
            if (auto* host = dynamic_cast<HostMemoryManager*>(m_Targets[k].context.memory.get());
                host && m_Options.hostAllocator)
                host->SetAllocator(m_Options.hostAllocator);
        }
        if (!m_Options.cacheFolder.empty())
            OpenCache();
    }

    /// Every call goes through here. It serializes the calls, applies the model's limits, and adds the model's name to
    /// errors.
    template <typename Action>
    auto Call(std::string_view signature, const Action& action)
    {
        const Entry& entry = FindEntry(m_Model, signature);
        const budget::Scope scope(&ModelState::Of(m_Model).account, {&m_Cancellations, m_Cancellations});
        const DelayForks delay;
        const std::scoped_lock lock(m_Mutex);
        const auto end = [](Runner* runner) { runner->End(); };
        const std::unique_ptr<Runner, decltype(end)> guard(&m_Runner, end);
        m_Runner.Begin(entry);
        return WithContext([this] { return m_Model.GetName(); }, [&] { return action(m_Runner); });
    }

    /// Like Call(), but first checks that the inputs have the sizes that the file declares as fixed.
    template <typename Input, typename Action>
    auto CallWith(std::string_view signature, Span<Input> inputs, const Action& action)
    {
        return Call(signature, [&](Runner& runner) {
            const Entry& entry = FindEntry(m_Model, signature);
            for (std::size_t k = 0; !m_Options.allowResize && inputs.size() == entry.inputs.size() && k < inputs.size();
                 ++k)
                m_Sizes.Check(entry.inputs[k], GetInputInfo(inputs[k]));
            return action(runner);
        });
    }

    /// Like CallWith(), for a run, after which it saves any weights that the run has packed.
    template <typename Action>
    std::vector<OwnedTensor> Run(std::string_view signature, Span<ConstTensor> inputs, const Action& action)
    {
        return CallWith(signature, inputs, [&](Runner& runner) {
            std::vector<OwnedTensor> outputs = action(runner);
            if (!m_CachePath.empty())
                SaveWeights();
            return outputs;
        });
    }

private:
    friend class Engine;

    void OpenCache()
    {
        const ModelState& model = ModelState::Of(m_Model);
        if (!model.cache)
            return m_Warnings.push_back("packed weights are not cached, since the model has no file");
        m_CachePath = model.cache->Open(m_Options.cacheFolder);
        model.weights->SetSavedBlobs(std::bind_front(&WeightCache::Find, model.cache));
    }

    /// The run has succeeded by now, and has changed the state, so this must not fail it.
    void SaveWeights()
    {
        const ModelState& model = ModelState::Of(m_Model);
        const std::uint64_t bytes = model.weights->GetBlobBytes();
        try
        {
            if (bytes != m_BytesWhenSaved)
                model.cache->Save(m_CachePath, *model.weights);
            m_BytesWhenSaved = bytes;
        }
        catch (const CancelledException&)
        {
            return; // The next run saves them.
        }
        catch (const std::exception& error)
        {
            m_Warnings.push_back(Format("cannot save packed weights as {}: {}", m_CachePath, error.what()));
            m_CachePath.clear();
        }
    }

    const Model m_Model;
    const EngineOptions m_Options;
    std::vector<std::string> m_Warnings;
    std::shared_ptr<ThreadPool> m_Threads;
    Targets m_Targets;
    FixedSizes m_Sizes;
    std::string m_CachePath; ///< Empty if weights are not saved.
    std::uint64_t m_BytesWhenSaved = 0;

    std::atomic<std::uint64_t> m_Cancellations = 0;
    std::mutex m_Mutex;
    Runner m_Runner;
};

Engine::Engine(Model model, EngineOptions options)
{
    const DelayForks delay;
    RequireSupported(model);
    if (options.precision != DataType::Float32 && options.precision != DataType::Float16)
        Throw<InvalidArgumentException>("the precision must be float32 or float16, not {}", options.precision);
    if (options.precision == DataType::Float16 && options.strictMath)
        throw InvalidArgumentException(
            "strict math keeps float32 arithmetic, so it cannot have a precision of float16");
    m_Impl = std::make_unique<Impl>(std::move(model), std::move(options));
}

Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

std::vector<OwnedTensor> Engine::Run(Span<ConstTensor> inputs) { return RunSignature({}, inputs); }
void Engine::Run(Span<ConstTensor> inputs, Span<Tensor> outputs) { RunSignature({}, inputs, outputs); }

std::vector<OwnedTensor> Engine::RunSignature(std::string_view signature, Span<ConstTensor> inputs)
{
    return m_Impl->Run(signature, inputs, [&](Runner& runner) { return runner.Run(inputs); });
}

void Engine::RunSignature(std::string_view signature, Span<ConstTensor> inputs, Span<Tensor> outputs)
{
    m_Impl->Run(signature, inputs, [&](Runner& runner) {
        runner.Run(inputs, outputs);
        return std::vector<OwnedTensor>();
    });
}

std::vector<OwnedTensor> Engine::RunSelected(Span<ConstTensor> inputs, Span<SelectedOutput> outputs,
                                             std::string_view signature)
{
    return m_Impl->Run(signature, inputs, [&](Runner& runner) { return runner.RunSelected(inputs, outputs); });
}

void Engine::Cancel() noexcept { ++m_Impl->m_Cancellations; }

void Engine::ResetState()
{
    m_Impl->Call({}, [](Runner& runner) { runner.ResetState(); });
}

void Engine::CopyStateFrom(const Engine& other)
{
    if (&ModelState::Of(GetModel()) != &ModelState::Of(other.GetModel()))
        Throw<InvalidArgumentException>("{}: it cannot take the state of an engine of another Model",
                                        GetModel().GetName());
    if (this == &other)
        return;
    const budget::Scope scope(&ModelState::Of(GetModel()).account);
    const DelayForks delay;
    const std::scoped_lock lock(m_Impl->m_Mutex, other.m_Impl->m_Mutex);
    WithContext([this] { return GetModel().GetName(); },
                [&] { m_Impl->m_Runner.CopyStateFrom(other.m_Impl->m_Runner); });
}

bool Engine::KnowsOutputInfos(Span<TensorInfo> inputs, std::string_view signature)
{
    return m_Impl->CallWith(signature, inputs, [&](Runner& runner) { return runner.KnowsOutputInfos(inputs); });
}

std::vector<TensorInfo> Engine::GetOutputInfos(Span<TensorInfo> inputs, std::string_view signature)
{
    return m_Impl->CallWith(signature, inputs, [&](Runner& runner) { return runner.GetOutputInfos(inputs); });
}

PlanReport Engine::Inspect(Span<TensorInfo> inputs, std::string_view signature)
{
    return m_Impl->Call(signature, [&](Runner& runner) {
        PlanReport report = runner.Inspect(inputs);
        if (!m_Impl->m_Options.allowResize)
            m_Impl->m_Sizes.Allow(FindEntry(GetModel(), signature), inputs);
        return report;
    });
}

std::vector<PlanReport> Engine::InspectLaterStages(Span<TensorInfo> inputs, std::string_view signature)
{
    return m_Impl->Call(signature, [&](Runner& runner) { return runner.InspectLaterStages(inputs); });
}

CompileStats Engine::GetCompileStats() const
{
    return m_Impl->Call({}, [](const Runner& runner) { return runner.GetCompileStats(); });
}

Engine Engine::Clone() const
{
    Engine clone(m_Impl->m_Model, m_Impl->m_Options);
    clone.m_Impl->m_Sizes.Inherit(m_Impl->m_Sizes);
    return clone;
}

void Engine::SetDebugCallback(std::function<void(const DebugEvent&)> callback)
{
    m_Impl->Call({}, [&](Runner& runner) { runner.GetObservers().debug = std::move(callback); });
}

void Engine::SetProfileCallback(std::function<void(const ProfileEvent&)> callback)
{
    m_Impl->Call({}, [&](Runner& runner) { runner.GetObservers().profile = std::move(callback); });
}

void Engine::SetVerifyCallback(std::function<void(const VerifyEvent&)> callback)
{
    m_Impl->Call({}, [&](Runner& runner) { runner.SetVerifyCallback(std::move(callback)); });
}

const Model& Engine::GetModel() const { return m_Impl->m_Model; }
unsigned Engine::GetNumThreads() const { return m_Impl->m_Threads->GetNumThreads(); }
const std::vector<std::string>& Engine::GetWarnings() const { return m_Impl->m_Warnings; }

} // namespace ulna
