#pragma once

#include "arm_compute/core/TensorInfo.h"
#include "ulna/compute/SubTensorInfo.hpp"

namespace arm_compute
{
using ulna::compute::SubTensorInfo;
} // namespace arm_compute
