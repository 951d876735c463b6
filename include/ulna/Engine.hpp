#pragma once

#include <ulna/Export.hpp>
#include <ulna/Model.hpp>
#include <ulna/PlanReport.hpp>
#include <ulna/Profile.hpp>
#include <ulna/Span.hpp>
#include <ulna/Tensor.hpp>
#include <ulna/Verify.hpp>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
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
    /// How many sets of input shapes stay compiled. The one unused for longest goes first. A model whose plan
    /// depends on values keeps, besides, 16 times as many of the stages that follow a cut.
    unsigned planCacheSize = 16;
    /// Where the arena of the backends that run on the CPU comes from, if not from the heap. It gives so many
    /// bytes at any address, with a deleter that takes them back, or null if there are not enough.
    std::function<std::shared_ptr<void>(std::uint64_t bytes)> hostAllocator = {};
    /// Turns off every rewrite and kernel that regroups float arithmetic, such as folding a batch norm into weights or
    /// Winograd's convolution. By default, those apply wherever they change results by no more than rounding does.
    bool strictMath = false;
    /// Lets a run give an input other sizes than those that the file declares as fixed.
    bool allowResize = false;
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

/// One stream of inference, which owns the state of a model that has any. A run that fails leaves the state as it was.
/// Calls from several threads are safe, and take turns.
class ULNA_API Engine
{
public:
    /// Throws UnimplementedException, naming every operator that is missing, if the model cannot run.
    explicit Engine(Model model, EngineOptions options = {});
    Engine(Engine&&) noexcept;
    Engine& operator=(Engine&&) noexcept;
    ~Engine();

    /// Takes the inputs in the model's order, with its types, ranks and fixed sizes. Other sizes need `allowResize`,
    /// or Inspect(). The first run with new sizes compiles a plan for them.
    std::vector<OwnedTensor> Run(Span<ConstTensor> inputs);
    /// Writes into the caller's buffers, with no copy where the backend can use them in place. With sizes that it
    /// has seen before, it allocates nothing. It throws, and writes nothing, unless each buffer has the shape that its
    /// output turns out to have.
    void Run(Span<ConstTensor> inputs, Span<Tensor> outputs);
    /// The same, for one of Model::GetSignatures(). They all share the engine's state.
    std::vector<OwnedTensor> RunSignature(std::string_view signature, Span<ConstTensor> inputs);
    void RunSignature(std::string_view signature, Span<ConstTensor> inputs, Span<Tensor> outputs);

    /// Makes the call in progress, and those that wait for their turn, throw CancelledException: within a long layer on
    /// CpuAcc and CpuRef, and otherwise before the next layer. Later calls are not affected. It returns at once, and
    /// any thread, callback or signal handler may call it.
    void Cancel() noexcept;

    /// Gives the model's variables the values that they have in a new engine.
    void ResetState();

    /// False if the plan for such inputs depends on their values, so that only a run can tell the outputs' shapes.
    /// This and the next throw LimitExceededException if the run's tensors would not fit, so ask before allocating.
    bool KnowsOutputInfos(Span<TensorInfo> inputs, std::string_view signature = {});
    /// The outputs that the next run on such inputs gives. Throws InvalidArgumentException unless KnowsOutputInfos().
    std::vector<TensorInfo> GetOutputInfos(Span<TensorInfo> inputs, std::string_view signature = {});
    /// Compiles for the next run on such inputs, without packing weights or allocating the arena. It is also a
    /// request to resize: this engine, and its later clones, then take these shapes even if the file fixes others.
    PlanReport Inspect(Span<TensorInfo> inputs, std::string_view signature = {});

    /// A parallel stream with its own threads, arena and fresh state, which shares this one's packed weights.
    Engine Clone() const;

    /// Called on the running thread, which must not call back into this engine. An empty function removes it.
    void SetDebugCallback(std::function<void(const DebugEvent&)> callback);
    /// The same, after each workload. Its own time is not counted, and without one a run reads no clock.
    void SetProfileCallback(std::function<void(const ProfileEvent&)> callback);
    /// The same, with how each layer compares with CpuRef's on the same inputs. A run is then slower than CpuRef's.
    void SetVerifyCallback(std::function<void(const VerifyEvent&)> callback);

    const Model& GetModel() const;
    unsigned GetNumThreads() const;
    /// Plug-ins that did not load and backends that were skipped, each with the reason.
    const std::vector<std::string>& GetWarnings() const;

private:
    class ULNA_LOCAL Impl;
    std::unique_ptr<Impl> m_Impl;
};

} // namespace ulna
