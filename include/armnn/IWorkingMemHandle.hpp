#pragma once

#include <armnn/Types.hpp>

#include <vector>

namespace armnn
{
namespace experimental
{

/// The handles of one workload, which its ExecuteAsync() takes in place of its own.
struct WorkingMemDescriptor
{
    std::vector<ITensorHandle*> m_Inputs;
    std::vector<ITensorHandle*> m_Outputs;
};

struct ExecutionData
{
    void* m_Data; ///< A WorkingMemDescriptor, unless the backend says otherwise.
};

/// One stream of runs of a loaded network, with its own threads, arena and state. It shares the packed weights.
class ULNA_API IWorkingMemHandle
{
public:
    virtual ~IWorkingMemHandle() = default;

    virtual NetworkId GetNetworkId() = 0;
    /// IRuntime::Execute() calls this if need be.
    virtual void Allocate() = 0;
    /// Gives up the threads, the arena and the state.
    virtual void Free() = 0;
    virtual bool IsAllocated() = 0;
};

} // namespace experimental
} // namespace armnn
