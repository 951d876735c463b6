#pragma once

#include <ulna/Tensor.hpp>
#include <ulna/backends/IBackend.hpp>

namespace ulna::reference
{

std::shared_ptr<IBackend> CreateBackend();

/// Computes any primitive on dense tensors that have passed its rule. It is also the constant folder.
void Evaluate(const Operation& operation, Span<ConstTensor> inputs, Span<Tensor> outputs);

} // namespace ulna::reference
