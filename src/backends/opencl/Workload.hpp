#pragma once

#include "generator/Family.hpp"
#include "runtime/Queue.hpp"

namespace ulna::opencl
{

/// The first part of a fused layer, or else the layer itself.
const Layer& HeadOf(const Layer& layer);

/// `layer` must be one that `family` supports, alone or with fused elementwise layers after it. Nothing is compiled
/// until the workload is configured.
std::unique_ptr<IWorkload> MakeWorkload(const Layer& layer, const Family& family, const QueueDescriptor& handles,
                                        const WorkloadInfo& info, std::shared_ptr<Queue> queue,
                                        std::shared_ptr<WeightStore> weights);

} // namespace ulna::opencl
