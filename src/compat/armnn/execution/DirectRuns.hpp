// For the TFLite delegate, whose tensors change their shapes, as Arm NN's API does not allow. It is a library of its
// own, so the Arm NN library exports these functions to it. Both throw InvalidArgumentException for an unknown network.
#pragma once

#include <armnn/IRuntime.hpp>
#include <ulna/Engine.hpp>

namespace armnn::internal
{

/// It is valid until the network is unloaded.
ULNA_API ulna::Engine& GetEngine(IRuntime& runtime, NetworkId id);

/// In place of EnqueueWorkload(), has `run` call that engine on these inputs. The profiler, the debug callback and the
/// backends' contexts see it as any run.
ULNA_API void RunEngine(IRuntime& runtime, NetworkId id, const std::vector<ConstTensor>& inputs,
                        const std::function<void()>& run);

} // namespace armnn::internal
