// ulna._core.Engine
#include "Arrays.hpp"
#include "Calls.hpp"
#include "Describe.hpp"
#include "Module.hpp"

#include "base/Format.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <unordered_map>
#include <utility>

namespace ulna::python
{
namespace
{

using Shapes = std::vector<std::vector<std::int64_t>>;

/// One call's entry and inputs.
class Request
{
public:
    Request(const SharedEngine& shared, std::size_t entry, const nb::tuple& arrays)
        : m_Key(shared.GetEntryKey(entry)),
          m_Inputs(shared.Get().GetModel().GetName(), shared.Get().GetModel().GetInputs(m_Key), arrays)
    {}

    std::vector<OwnedTensor> operator()(Engine& engine) const
    {
        return engine.RunSignature(m_Key, m_Inputs.GetTensors());
    }

    std::vector<OwnedTensor> operator()(Engine& engine, Span<SelectedOutput> outputs) const
    {
        return engine.RunSelected(m_Inputs.GetTensors(), outputs, m_Key);
    }

private:
    const std::string& m_Key;
    Inputs m_Inputs;
};

nb::list ToArrays(std::vector<OwnedTensor> tensors)
{
    return ListOf(tensors, [](OwnedTensor& tensor) { return ToArray(std::move(tensor)); });
}

/// Runs a request, and raises any warning that the engine gains by it, as when its weights cannot be cached.
template <typename... Outputs>
std::vector<OwnedTensor> RunAndWarn(SharedEngine& shared, const Request& request, const Outputs&... outputs)
{
    std::vector<std::string> warnings;
    std::vector<OwnedTensor> results = shared.Call([&](Engine& engine) {
        const std::ptrdiff_t known = std::ssize(engine.GetWarnings());
        std::vector<OwnedTensor> tensors = request(engine, outputs...);
        warnings.assign(engine.GetWarnings().begin() + known, engine.GetWarnings().end());
        return tensors;
    });
    for (const std::string& warning : warnings)
    {
        if (PyErr_WarnFormat(PyExc_RuntimeWarning, 2, "%U", Describe(warning).ptr()) != 0)
            throw nb::python_error();
    }
    return results;
}

nb::list Run(SharedEngine& shared, std::size_t entry, const nb::tuple& arrays)
{
    return ToArrays(RunAndWarn(shared, Request(shared, entry, arrays)));
}

nb::list RunSelected(SharedEngine& shared, std::size_t entry, const nb::tuple& arrays,
                     const std::vector<std::size_t>& indices, const nb::tuple& buffers)
{
    const Request request(shared, entry, arrays);
    const Model& model = shared.Get().GetModel();
    const std::vector<TensorSpec>& specs = model.GetOutputs(shared.GetEntryKey(entry));
    std::vector<SelectedOutput> outputs(indices.size());
    for (std::size_t k = 0; k < outputs.size(); ++k)
    {
        outputs[k].index = indices[k];
        const TensorSpec& spec = specs.at(indices[k]);
        if (k < buffers.size() && !buffers[k].is_none())
            outputs[k].buffer = WithContext([&] { return Format("{}: output '{}'", model.GetName(), spec.name); },
                                            [&] { return ToBuffer(spec, buffers[k]); });
    }
    std::vector<OwnedTensor> results = RunAndWarn(shared, request, outputs);
    nb::list list;
    for (std::size_t k = 0; k < outputs.size(); ++k)
        list.append(outputs[k].buffer ? nb::borrow(buffers[k]) : ToArray(std::move(results[k])));
    return list;
}

nb::tuple RunAndKeep(SharedEngine& shared, std::size_t entry, const nb::tuple& arrays)
{
    const Request request(shared, entry, arrays);
    // The engine keeps the callback after this function returns or throws, so the callback shares ownership of the map.
    const auto kept = std::make_shared<std::map<std::string, OwnedTensor>>();
    std::vector<OwnedTensor> outputs = shared.Call([&](Engine& engine) {
        engine.SetDebugCallback([kept](const DebugEvent& event) { (*kept)[event.tensorName] = Copy(event.tensor); });
        return request(engine);
    });
    nb::dict tensors;
    for (auto& [name, tensor] : *kept)
        tensors[Describe(name)] = ToArray(std::move(tensor));
    return nb::make_tuple(ToArrays(std::move(outputs)), tensors);
}

/// The times of many runs, by workload.
struct Timings
{
    struct Layer
    {
        WorkloadReport workload;
        std::vector<std::int64_t> ns = {}; ///< Its total time in each run that executed it.
        std::uint64_t calls = 0;
        std::optional<std::size_t> lastRun = {};
    };

    void Record(const ProfileEvent& event)
    {
        const auto [entry, isNew] = indices.try_emplace(event.workload.guid, layers.size());
        Layer& layer = isNew ? layers.emplace_back(Layer{event.workload}) : layers[entry->second];
        if (std::exchange(layer.lastRun, runNs.size()) != runNs.size())
            layer.ns.push_back(0);
        layer.ns.back() += event.durationNs;
        ++layer.calls;
    }

    std::unordered_map<LayerGuid, std::size_t> indices;
    std::vector<Layer> layers;
    std::vector<std::int64_t> runNs;
};

nb::tuple Time(SharedEngine& shared, std::size_t entry, const nb::tuple& arrays, unsigned iterations,
               const SharedEngine* start)
{
    const Request request(shared, entry, arrays);
    const auto timings = std::make_shared<Timings>();
    shared.Call([&](Engine& engine) {
        engine.SetProfileCallback([timings](const ProfileEvent& event) { timings->Record(event); });
        const auto timeRun = [&] {
            if (start)
                engine.CopyStateFrom(start->Get());
            const auto before = std::chrono::steady_clock::now();
            request(engine);
            return (std::chrono::steady_clock::now() - before) / std::chrono::nanoseconds(1);
        };
        // A model that initialises its state compiles one plan for its first run, and another for its second.
        timeRun();
        timeRun();
        for (*timings = {}; timings->runNs.size() < iterations;)
            timings->runNs.push_back(timeRun());
    });
    const auto describe = [](const Timings::Layer& layer) {
        return nb::make_tuple(Describe(layer.workload), layer.calls, ListNumbers(layer.ns));
    };
    return nb::make_tuple(ListNumbers(timings->runNs), ListOf(timings->layers, describe));
}

nb::dict Inspect(SharedEngine& shared, std::size_t entry, const Shapes& shapes)
{
    const std::string& key = shared.GetEntryKey(entry);
    std::vector<TensorInfo> infos;
    for (const TensorSpec& spec : shared.Get().GetModel().GetInputs(key))
    {
        const std::vector<std::int64_t>& sizes = shapes.at(infos.size());
        TensorInfo& info = infos.emplace_back(TensorShape(), spec.info.GetDataType());
        for (const std::int64_t size : sizes)
            info.GetShape().Append(size);
    }
    const PlanReport plan = shared.Call([&](Engine& engine) { return engine.Inspect(infos, key); });
    return Describe(plan, shared.Call([&](Engine& engine) { return engine.InspectLaterStages(infos, key); }));
}

nb::dict GetCompileStats(SharedEngine& shared)
{
    return Describe(shared.Call([](const Engine& engine) { return engine.GetCompileStats(); }));
}

void MakeEngine(SharedEngine* made, const Model& model, unsigned threads, const std::vector<std::string>& backends,
                const nb::bytes& backendPath, const std::map<std::string, std::string>& backendOptions,
                unsigned planCacheSize, bool keepIntermediates, bool strictMath, bool allowResize, bool usesFloat16,
                const nb::bytes& cacheFolder)
{
    EngineOptions options = {.threads = threads,
                             .backends = {backends.begin(), backends.end()},
                             .backendPath = ToPath(backendPath),
                             .backendOptions = backendOptions,
                             .keepIntermediates = keepIntermediates,
                             .planCacheSize = planCacheSize,
                             .strictMath = strictMath,
                             .allowResize = allowResize,
                             .precision = usesFloat16 ? DataType::Float16 : DataType::Float32,
                             .cacheFolder = ToPath(cacheFolder)};
    const WithoutGil release;
    new (made) SharedEngine(Engine(model, std::move(options)));
}

} // namespace

void BindEngine(nb::module_& module)
{
    const auto clone = [](const SharedEngine& shared) {
        const WithoutGil release;
        return new SharedEngine(shared.Get().Clone());
    };
    nb::class_<SharedEngine>(module, "Engine")
        .def("__init__", MakeEngine)
        .def("run", Run)
        .def("run_selected", RunSelected)
        .def("model", [](const SharedEngine& shared) { return shared.Get().GetModel(); })
        .def("run_and_keep", RunAndKeep)
        .def("time", Time, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
        .def("inspect", Inspect)
        .def("compile_stats", GetCompileStats)
        .def("clone", clone, nb::rv_policy::take_ownership)
        .def("cancel", &SharedEngine::Cancel)
        .def("reset_state", [](SharedEngine& shared) { shared.Call([](Engine& engine) { engine.ResetState(); }); })
        .def("copy_state_from",
             [](SharedEngine& shared, const SharedEngine& other) {
                 shared.Call([&](Engine& engine) { engine.CopyStateFrom(other.Get()); });
             })
        .def("threads", [](const SharedEngine& shared) { return shared.Get().GetNumThreads(); })
        .def("warnings", [](const SharedEngine& shared) { return DescribeEach(shared.Get().GetWarnings()); });
}

} // namespace ulna::python
