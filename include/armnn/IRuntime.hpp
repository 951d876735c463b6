// Loading networks and running them.
#pragma once

#include <armnn/BackendOptions.hpp>
#include <armnn/IAsyncExecutionCallback.hpp>
#include <armnn/INetwork.hpp>
#include <armnn/IProfiler.hpp>
#include <armnn/IWorkingMemHandle.hpp>
#include <armnn/Tensor.hpp>
#include <armnn/TypesUtils.hpp>
#include <armnn/backends/ICustomAllocator.hpp>
#include <armnn/backends/IMemoryOptimizerStrategy.hpp>
#include <ulna/Export.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace armnn
{

/// Buffers are used in place whatever this says. With the source Malloc, one that is misaligned is an error and is not
/// copied. With DmaBuf, a tensor's memory is a pointer to the `int` descriptor.
struct INetworkProperties
{
    INetworkProperties(MemorySource inputSource, MemorySource outputSource, bool profilingEnabled = false,
                       ProfilingDetailsMethod detailsMethod = ProfilingDetailsMethod::Undefined,
                       bool externalMemoryManagementEnabled = false)
        : INetworkProperties(false, inputSource, outputSource, profilingEnabled, detailsMethod,
                             externalMemoryManagementEnabled)
    {}
    INetworkProperties(bool asyncEnabled, MemorySource inputSource, MemorySource outputSource,
                       bool profilingEnabled = false,
                       ProfilingDetailsMethod detailsMethod = ProfilingDetailsMethod::Undefined,
                       bool externalMemoryManagementEnabled = false)
        : m_ImportEnabled(inputSource != MemorySource::Undefined),
          m_ExportEnabled(outputSource != MemorySource::Undefined), m_AsyncEnabled(asyncEnabled),
          m_ProfilingEnabled(profilingEnabled), m_OutputNetworkDetailsMethod(detailsMethod), m_InputSource(inputSource),
          m_OutputSource(outputSource), m_ExternalMemoryManagementEnabled(externalMemoryManagementEnabled)
    {}
    INetworkProperties(bool asyncEnabled, MemorySource inputSource, MemorySource outputSource, bool profilingEnabled,
                       bool outputDetails)
        : INetworkProperties(asyncEnabled, inputSource, outputSource, profilingEnabled,
                             outputDetails ? ProfilingDetailsMethod::DetailsWithEvents
                                           : ProfilingDetailsMethod::Undefined)
    {}
    INetworkProperties(bool importEnabled = false, bool exportEnabled = false, bool asyncEnabled = false,
                       bool profilingEnabled = false)
        : INetworkProperties(asyncEnabled, importEnabled ? MemorySource::Malloc : MemorySource::Undefined,
                             exportEnabled ? MemorySource::Malloc : MemorySource::Undefined, profilingEnabled)
    {}

    bool m_ImportEnabled;
    bool m_ExportEnabled;
    bool m_AsyncEnabled;
    bool m_ProfilingEnabled;
    ProfilingDetailsMethod m_OutputNetworkDetailsMethod;
    MemorySource m_InputSource;
    MemorySource m_OutputSource;
    bool m_ExternalMemoryManagementEnabled;
};

class IGpuAccTunedParameters;
using IGpuAccTunedParametersPtr = std::shared_ptr<IGpuAccTunedParameters>;

/// UpdateTunedParameters turns on GpuAcc's tuning. Its results are kept in its own tuning file, so Load() and Save() do
/// nothing.
class IGpuAccTunedParameters
{
public:
    enum class Mode
    {
        UseTunedParameters,
        UpdateTunedParameters,
    };
    enum class TuningLevel
    {
        Rapid = 1,
        Normal,
        Exhaustive,
    };

    static IGpuAccTunedParameters* CreateRaw(Mode mode, TuningLevel level)
    {
        return new IGpuAccTunedParameters{mode, level};
    }
    static IGpuAccTunedParametersPtr Create(Mode mode, TuningLevel level) { return {CreateRaw(mode, level), Destroy}; }
    static void Destroy(IGpuAccTunedParameters* parameters) { delete parameters; }

    void Load(const char* /*file*/) {}
    void Save(const char* /*file*/) const {}

    Mode m_Mode = Mode::UseTunedParameters;
    TuningLevel m_TuningLevel = TuningLevel::Rapid;
};

class IRuntime;
using IRuntimePtr = std::unique_ptr<IRuntime, void (*)(IRuntime*)>;

/// Any thread may call any member. Different networks run at once. Runs of one network take turns, unless they have
/// different working memory handles.
class ULNA_API IRuntime
{
public:
    struct CreationOptions
    {
        /// For Arm's Streamline, which Ulna does not talk to.
        struct ExternalProfilingOptions
        {
            bool m_EnableProfiling = false;
            bool m_TimelineEnabled = false;
            std::string m_OutgoingCaptureFile;
            std::string m_IncomingCaptureFile;
            bool m_FileOnly = false;
            std::uint32_t m_CapturePeriod = LOWEST_CAPTURE_PERIOD;
            std::string m_FileFormat = "binary";
        };

        std::string m_DynamicBackendsPath; ///< A folder of plug-ins: Ulna's, or Arm NN's built against Ulna.
        std::vector<BackendOptions> m_BackendOptions;
        /// A network's arena comes from the allocator of the first of its backends that runs on the CPU and has one.
        std::map<BackendId, std::shared_ptr<ICustomAllocator>> m_CustomAllocatorMap;
        /// Create() throws UnimplementedException if it is set.
        bool m_ProtectedMode = false;

        IGpuAccTunedParametersPtr m_GpuAccTunedParameters;

        // These have no effect.
        bool m_EnableGpuProfiling = false;
        ExternalProfilingOptions m_ProfilingOptions;
        std::map<BackendId, std::shared_ptr<IMemoryOptimizerStrategy>> m_MemoryOptimizerStrategyMap;
    };

    static IRuntimePtr Create(const CreationOptions& options) { return {CreateRaw(options), Destroy}; }
    static IRuntime* CreateRaw(const CreationOptions& options);
    static void Destroy(IRuntime* runtime);

    virtual const IDeviceSpec& GetDeviceSpec() const = 0;

    /// Fails for a null network.
    virtual Status LoadNetwork(NetworkId& networkIdOut, IOptimizedNetworkPtr network, std::string& errorMessage,
                               const INetworkProperties& properties = {}) = 0;
    Status LoadNetwork(NetworkId& networkIdOut, IOptimizedNetworkPtr network)
    {
        std::string errorMessage;
        return LoadNetwork(networkIdOut, std::move(network), errorMessage);
    }
    /// Fails for an unknown network. A run that is under way is completed.
    virtual Status UnloadNetwork(NetworkId networkId) = 0;

    /// Each tensor has the number of elements and the type of its binding, in any shape; otherwise, or if one is
    /// missing, this throws InvalidArgumentException. It fails, and logs why, for an unknown network or if a layer
    /// cannot compute its result. The last two lists take the place of tensors.
    virtual Status EnqueueWorkload(NetworkId networkId, const InputTensors& inputTensors,
                                   const OutputTensors& outputTensors,
                                   const std::vector<ImportedInputId>& preImportedInputIds = {},
                                   const std::vector<ImportedOutputId>& preImportedOutputIds = {}) = 0;

    /// Null for an unknown network. Runs that have different handles go on at once: see IWorkingMemHandle.
    virtual std::unique_ptr<IWorkingMemHandle> CreateWorkingMemHandle(NetworkId networkId) = 0;
    /// As EnqueueWorkload(), for the handle's network.
    virtual Status Execute(IWorkingMemHandle& handle, const InputTensors& inputTensors,
                           const OutputTensors& outputTensors,
                           const std::vector<ImportedInputId>& preImportedInputIds = {},
                           const std::vector<ImportedOutputId>& preImportedOutputIds = {}) = 0;

    /// Null for an unknown network. For one, the members below throw InvalidArgumentException.
    virtual std::shared_ptr<IProfiler> GetProfiler(NetworkId networkId) const = 0;

    virtual TensorInfo GetInputTensorInfo(NetworkId networkId, LayerBindingId layerId) const = 0;
    virtual TensorInfo GetOutputTensorInfo(NetworkId networkId, LayerBindingId layerId) const = 0;

    /// Keeps the tensors for later runs, and gives their ids, which are their places among the network's inputs. One
    /// that is misaligned is left out. Throws MemoryImportException if neither this nor the network has a source.
    virtual std::vector<ImportedInputId> ImportInputs(NetworkId networkId, const InputTensors& inputTensors,
                                                      MemorySource source = MemorySource::Undefined) = 0;
    virtual std::vector<ImportedOutputId> ImportOutputs(NetworkId networkId, const OutputTensors& outputTensors,
                                                        MemorySource source = MemorySource::Undefined) = 0;
    virtual void ClearImportedInputs(NetworkId networkId, const std::vector<ImportedInputId>& inputIds) = 0;
    virtual void ClearImportedOutputs(NetworkId networkId, const std::vector<ImportedOutputId>& outputIds) = 0;

    /// It sees the tensors of Debug layers or, with the optimizer's debug option, all. It must not run that network.
    virtual void RegisterDebugCallback(NetworkId networkId, const DebugCallbackFunction& callback) = 0;

protected:
    virtual ~IRuntime() = default;
};

} // namespace armnn
