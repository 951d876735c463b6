#pragma once

#include "arm_compute/core/Types.h"
#include "ulna/compute/ITensorInfo.hpp"

namespace arm_compute
{
using ulna::compute::ITensorInfo;
} // namespace arm_compute
