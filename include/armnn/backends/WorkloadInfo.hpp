#pragma once

#include <armnn/Tensor.hpp>
#include <ulna/backends/Workload.hpp>

namespace armnn
{
using ulna::WorkloadInfo;
}
