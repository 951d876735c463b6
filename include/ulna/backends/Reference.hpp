#pragma once

#include <ulna/Export.hpp>
#include <ulna/Span.hpp>
#include <ulna/Tensor.hpp>
#include <ulna/backends/Operation.hpp>

namespace ulna
{

/// Computes one primitive as CpuRef does, on dense tensors in host memory. A backend can make its tables with this, and
/// so have the same bits. Throws InvalidArgumentException unless the tensors suit the primitive's rule.
ULNA_API void ComputeReference(const Operation& operation, Span<ConstTensor> inputs, Span<Tensor> outputs);

} // namespace ulna
