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
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ulna
{

class IBackend;

struct EngineOptions
{
    /// The caller's thread counts as one. 0 means one for each CPU that the process may use, but for little cores
    /// that would slow a run.
    unsigned threads = 0;
    /// All the backends to use, in order of preference. One that is unavailable on this machine is skipped with a
    /// warning.
    std::vector<BackendId> backends = {Compute::CpuAcc, Compute::CpuRef};
    /// A folder of plug-ins, searched before the library's own.
    std::string backendPath = {};
    /// Backends that the program itself implements. `backends` still has to name them.
    std::vector<std::shared_ptr<IBackend>> customBackends = {};
    /// Settings for backends, under keys of the form "BackendId.name".
    std::map<std::string, std::string> backendOptions = {};
    /// If set, a caller's buffer that cannot be used in place is not copied. The run throws MemoryImportException or
    /// MemoryExportException instead.
    bool strictImport = false;
    /// Turns off rewriting and fusion, so that a debug callback sees every tensor of the model.
    bool keepIntermediates = false;
    /// How many compiled variants of the model are kept. One variant serves all the input sizes that pass its guards,
    /// except on a backend that cannot resize, where each set of sizes counts. The least recently used goes first. A
    /// model with graph breaks (see PlanReport::cut) also keeps 16 times this many of the stages that follow a break.
    unsigned planCacheSize = 16;
    /// Allocates the arena of the backends that run on the CPU, instead of the default allocator. It must return
    /// `bytes` bytes, with any alignment and with a deleter that frees them, or null if there is not enough memory.
    std::function<std::shared_ptr<void>(std::uint64_t bytes)> hostAllocator = {};
    /// Turns off every rewrite and kernel that regroups float arithmetic, such as folding a batch norm into weights or
    /// Winograd's convolution. By default, those apply wherever they change results by no more than rounding does.
    bool strictMath = false;
    /// Lets a run give an input other sizes than those that the file declares as fixed.
    bool allowResize = false;
    /// Float32, or Float16 to let backends round float32 weights and tensors to that, and compute in it where that is
    /// quicker. The model's inputs and outputs keep their types.
    DataType precision = DataType::Float32;
    /// A folder in which packed weights are saved after the run that packs them. A later load maps them from there, and
    /// processes share that memory. The folder is created if need be. Its files may be deleted at any time.
    std::string cacheFolder = {};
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

/// An output that Engine::RunSelected() is to compute.
struct SelectedOutput
{
    std::size_t index;                 ///< In Model::GetOutputs().
    std::optional<Tensor> buffer = {}; ///< If set, the output is written there, as by Run().
};

/// Runs a model. An engine is one stream of inference, and owns the model's state, if it has any. A run that fails
/// leaves the state unchanged. Calls from several threads are safe, and run one at a time.
///
///     ulna::Engine engine(ulna::Model::Load("model.tflite"));
///     std::vector<float> pixels(28 * 28);
///     const ulna::ConstTensor input({{1, 28, 28, 1}, ulna::DataType::Float32}, pixels);
///     const std::vector<ulna::OwnedTensor> outputs = engine.Run({input});
///     const auto* scores = static_cast<const float*>(outputs[0].GetMemoryArea());
class ULNA_API Engine
{
public:
    /// Throws UnimplementedException, naming every operator that is missing, if the model cannot run.
    explicit Engine(Model model, EngineOptions options = {});
    Engine(Engine&&) noexcept;
    Engine& operator=(Engine&&) noexcept;
    ~Engine();

    /// Takes the inputs in the model's order, with its types, ranks and fixed sizes. Other sizes need `allowResize`,
    /// or Inspect(). New sizes resize a plan that is already compiled, unless they fail its guards.
    std::vector<OwnedTensor> Run(Span<ConstTensor> inputs);
    /// Writes the outputs into the caller's buffers, without a copy if the backend can use them in place. It allocates
    /// nothing for sizes that it has seen before. If a buffer does not have its output's shape, it throws and writes
    /// nothing.
    void Run(Span<ConstTensor> inputs, Span<Tensor> outputs);
    /// The same, for one of Model::GetSignatures(). They all share the engine's state.
    std::vector<OwnedTensor> RunSignature(std::string_view signature, Span<ConstTensor> inputs);
    void RunSignature(std::string_view signature, Span<ConstTensor> inputs, Span<Tensor> outputs);
    /// Computes only these outputs, and skips the layers that only the others need. The state is updated as by any run.
    /// Each set of outputs is compiled once. It returns a tensor for each, in the order given, which has no memory if
    /// the output has a buffer.
    std::vector<OwnedTensor> RunSelected(Span<ConstTensor> inputs, Span<SelectedOutput> outputs,
                                         std::string_view signature = {});

    /// Makes the running call, and any that are waiting, throw CancelledException. CpuAcc and CpuRef stop within a long
    /// layer, and other backends before the next layer. Later calls are not affected. It returns at once, and may be
    /// called from any thread, callback or signal handler.
    void Cancel() noexcept;

    /// Gives the model's variables and carried tensors the values that they have in a new engine.
    void ResetState();
    /// Gives this engine a copy of another's state, so that both can go on from one prompt, say. Throws
    /// InvalidArgumentException unless they have the same Model, as clones do.
    void CopyStateFrom(const Engine& other);

    /// Returns false if the plan for these inputs depends on their values, so that only a run can tell the output
    /// shapes. This and GetOutputInfos() throw LimitExceededException if the run's tensors would exceed the memory
    /// limit, so call one of them before allocating buffers.
    bool KnowsOutputInfos(Span<TensorInfo> inputs, std::string_view signature = {});
    /// The outputs that the next run on such inputs gives. Throws InvalidArgumentException unless KnowsOutputInfos().
    std::vector<TensorInfo> GetOutputInfos(Span<TensorInfo> inputs, std::string_view signature = {});
    /// Compiles and describes the plan for these inputs, without packing weights or allocating the arena. It also acts
    /// as a resize: this engine, and clones made from it later, then accept these shapes even if the file fixes others.
    PlanReport Inspect(Span<TensorInfo> inputs, std::string_view signature = {});
    /// Describes the stages that follow the first graph break. With no run to tell the values there, it assumes each
    /// outcome of a condition in turn, and 2 for each size. It leaves out the stages that depend on other values, or
    /// that fail to compile for those.
    std::vector<PlanReport> InspectLaterStages(Span<TensorInfo> inputs, std::string_view signature = {});
    /// How often, and for how long, it has compiled and resized so far.
    CompileStats GetCompileStats() const;

    /// Creates an engine that can run in parallel with this one. It has its own threads, arena and fresh state, and
    /// shares the packed weights.
    Engine Clone() const;

    /// Sets a function that is given each layer's outputs. It is called on the running thread, and must not call back
    /// into this engine. An empty function removes it.
    void SetDebugCallback(std::function<void(const DebugEvent&)> callback);
    /// Likewise, a function that is given each workload's time. Time spent in the callback is not counted, and without
    /// a callback a run reads no clock.
    void SetProfileCallback(std::function<void(const ProfileEvent&)> callback);
    /// Likewise, a function that is told how each layer compares with CpuRef on the same inputs. A run is then slower
    /// than one on CpuRef.
    void SetVerifyCallback(std::function<void(const VerifyEvent&)> callback);

    const Model& GetModel() const;
    unsigned GetNumThreads() const;
    /// Plug-ins that did not load and backends that were skipped, each with the reason. A run that cannot write the
    /// cache of packed weights adds one.
    const std::vector<std::string>& GetWarnings() const;

private:
    class ULNA_LOCAL Impl;
    std::unique_ptr<Impl> m_Impl;
};

} // namespace ulna
