// Most language models are trained in bfloat16 and only widened to float32 by their exporters. Such weights lose
// nothing if they are packed as bfloat16 again, and then take half the memory, and half the time to read for each
// token.
#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"

namespace ulna::cpu
{

/// Returns null unless the op is a large matrix product whose weights are stored as float32, all with 0 in their low 16
/// bits. Finding that reads them, which for other weights ends at once. It is done once for the model, as long as
/// something holds the result.
std::shared_ptr<const void> FindBfloat16Weights(const CpuWorkload& owner, const FusedOp& op);

} // namespace ulna::cpu
