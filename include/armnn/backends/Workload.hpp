#pragma once

#include <armnn/backends/IWorkload.hpp>
#include <armnn/backends/WorkloadData.hpp>

namespace armnn
{
using ulna::BaseWorkload;
}
