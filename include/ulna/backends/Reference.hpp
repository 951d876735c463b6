#pragma once

#include <ulna/Export.hpp>
#include <ulna/Span.hpp>
#include <ulna/Tensor.hpp>
#include <ulna/backends/Operation.hpp>

namespace ulna
{

/// Computes one primitive exactly as CpuRef does, on dense tensors in host memory. A backend can build its lookup
/// tables with this, and so give the same bits. Throws InvalidArgumentException if the tensors are not valid for the
/// primitive.
///
///     ulna::ComputeReference(ulna::UnaryDescriptor{ulna::UnaryFunction::Tanh}, {everyByte}, {table});
ULNA_API void ComputeReference(const Operation& operation, Span<ConstTensor> inputs, Span<Tensor> outputs);

} // namespace ulna
