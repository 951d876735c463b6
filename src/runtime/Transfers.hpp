// The workloads that the engine runs by itself, between backends.
#pragma once

#include <ulna/backends/Workload.hpp>

#include <memory>

namespace ulna
{

/// `kind` is MemCopy or MemImport. If `canMap` is false, a copy goes through an intermediate buffer.
std::unique_ptr<IWorkload> CreateTransfer(LayerKind kind, const QueueDescriptor& queue, const WorkloadInfo& info,
                                          bool canMap);

/// Returns false if the handle refuses the memory, whether by returning false or by throwing.
bool TryImport(ITensorHandle& handle, const void* memory, MemorySource source);

} // namespace ulna
