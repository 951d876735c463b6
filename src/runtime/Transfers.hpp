// The workloads that the engine runs by itself, between backends.
#pragma once

#include <ulna/backends/Workload.hpp>

#include <memory>

namespace ulna
{

/// `kind` is MemCopy or MemImport. Unless `canMap`, a copy goes through memory of its own.
std::unique_ptr<IWorkload> CreateTransfer(LayerKind kind, const QueueDescriptor& queue, const WorkloadInfo& info,
                                          bool canMap);

ByteStrides StridesOf(const ITensorHandle& handle);

/// False, whichever way the handle refuses.
bool TryImport(ITensorHandle& handle, const void* memory, MemorySource source);

} // namespace ulna
