#pragma once

#include <ulna/Model.hpp>
#include <ulna/PlanReport.hpp>
#include <ulna/Span.hpp>
#include <ulna/Tensor.hpp>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace ulna
{

class IBackend;

struct EngineOptions
{
    /// The caller's thread counts as one. 0 means one for each CPU that the process may use.
    unsigned threads = 0;
    /// The whole list, in order of preference. One that is unavailable on this machine is skipped with a warning.
    std::vector<BackendId> backends = {Compute::CpuAcc, Compute::CpuRef};
    /// A folder of plug-ins, searched before the library's own.
    std::string backendPath = {};
    /// Backends that the program itself implements. `backends` still has to name them.
    std::vector<std::shared_ptr<IBackend>> customBackends = {};
    /// Settings for backends, under keys of the form "BackendId.name".
    std::map<std::string, std::string> backendOptions = {};
    /// Throws MemoryImportException or MemoryExportException in place of copying a caller's buffer.
    bool strictImport = false;
    /// Turns off rewriting and fusion, so that a debug callback sees every tensor of the model.
    bool keepIntermediates = false;
    /// How many sets of input shapes stay compiled. The one unused for longest goes first.
    unsigned planCacheSize = 16;
};

/// One output of one layer, just computed. All of it is valid only during the callback.
struct DebugEvent
{
    const std::string& layerName;
    const std::string& tensorName;
    LayerGuid guid; ///< 0 for a layer that became a view.
    unsigned slot;
    ConstTensor tensor;
};

/// One stream of inference. Calls from several threads are safe, and take turns.
class Engine
{
public:
    /// Throws UnimplementedException, naming every operator that is missing, if the model cannot run.
    explicit Engine(Model model, EngineOptions options = {});
    Engine(Engine&&) noexcept;
    Engine& operator=(Engine&&) noexcept;
    ~Engine();

    /// Takes the inputs in the model's order, with its types and ranks, and any sizes that its layers allow.
    /// The first run with new sizes compiles a plan for them.
    std::vector<OwnedTensor> Run(Span<ConstTensor> inputs);
    /// Writes into the caller's buffers, with no copy where the backend can use them in place. With sizes that it
    /// has seen before, it allocates nothing.
    void Run(Span<ConstTensor> inputs, Span<Tensor> outputs);

    /// The outputs that a run on such inputs gives.
    std::vector<TensorInfo> GetOutputInfos(Span<TensorInfo> inputs);
    /// Compiles for such inputs, without packing weights or allocating the arena.
    PlanReport Inspect(Span<TensorInfo> inputs);

    /// A parallel stream with its own threads and arena, which shares this one's packed weights.
    Engine Clone() const;

    /// Called on the running thread, which must not call back into this engine. An empty function removes it.
    void SetDebugCallback(std::function<void(const DebugEvent&)> callback);

    const Model& GetModel() const;
    unsigned GetNumThreads() const;
    /// Plug-ins that did not load and backends that were skipped, each with the reason.
    const std::vector<std::string>& GetWarnings() const;

private:
    class Impl;
    std::unique_ptr<Impl> m_Impl;
};

} // namespace ulna
