#pragma once

#include <armnn/IWorkingMemHandle.hpp>
#include <armnn/Types.hpp>
#include <armnn/backends/WorkloadInfo.hpp>

namespace armnn
{

/// One layer, ready to run.
class ULNA_API IWorkload
{
public:
    virtual ~IWorkload() = default;

    /// Called once its handles have memory.
    virtual void PostAllocationConfigure() = 0;
    virtual void Execute() const = 0;
    /// Runs on other handles. Ulna never calls it, since each stream of runs has workloads of its own.
    virtual void ExecuteAsync(ExecutionData& data) = 0;

    virtual arm::pipe::ProfilingGuid GetGuid() const = 0;
    virtual const std::string& GetName() const = 0;

    virtual bool SupportsTensorHandleReplacement() const = 0;
    virtual void ReplaceInputTensorHandle(ITensorHandle* handle, unsigned slot) = 0;
    virtual void ReplaceOutputTensorHandle(ITensorHandle* handle, unsigned slot) = 0;

    virtual void RegisterDebugCallback(const DebugCallbackFunction& /*callback*/) {}
    /// As in Arm NN by default, nothing asks for this: a workload allocates its own scratch.
    virtual Optional<MemoryRequirements> GetMemoryRequirements() { return EmptyOptional(); }
};

} // namespace armnn
