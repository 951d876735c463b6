// The choice of the microkernel for small int8 weights, kernels/int/SmallWeightGemm.hpp. It gives the same sums as the
// others for any weights, so a sample of them is enough to choose by.
#pragma once

#include "backends/cpu/kernels/IntegerKernels.hpp"
#include "backends/cpu/workloads/CpuWorkload.hpp"

namespace ulna::cpu
{

/// Returns null unless the op is a matrix product on which that microkernel is likely to be the quickest. A stored
/// weight xor `flip` is an int8. The sample is read once for the model, as long as something holds the result.
std::shared_ptr<const void> FindSmallWeights(const CpuWorkload& owner, const FusedOp& op, Byte flip);

} // namespace ulna::cpu
