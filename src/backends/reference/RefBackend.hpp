#pragma once

#include <ulna/Tensor.hpp>
#include <ulna/backends/IBackend.hpp>

namespace ulna::reference
{

std::shared_ptr<IBackend> CreateBackend();

/// A workload that calls Evaluate(), on any handles that can be mapped. The layer must have passed its rule.
std::unique_ptr<IWorkload> CreateWorkload(const OperationQueueDescriptor& queue, const WorkloadInfo& info);

/// Computes any primitive on dense tensors that have passed its rule. It is also the constant folder.
void Evaluate(const Operation& operation, Span<ConstTensor> inputs, Span<Tensor> outputs);

} // namespace ulna::reference
