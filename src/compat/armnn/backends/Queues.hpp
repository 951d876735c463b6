// Between queue descriptors and layers, in both directions.
#pragma once

#include "compat/armnn/Network.hpp"
#include "compat/armnn/SingleLayer.hpp"

#include <armnn/backends/WorkloadData.hpp>

namespace armnn
{

/// Validates a queue descriptor, and turns it into a layer that points to the descriptor's weights.
SingleLayer DescribeQueue(const QueueDescriptor& descriptor, const WorkloadInfo& info);

/// The layer's own queue descriptor, without handles. It points into the layer, and into the Constant layers that hold
/// a product's weights.
std::unique_ptr<QueueDescriptor> MakeQueue(const NetworkLayer& layer);

} // namespace armnn
