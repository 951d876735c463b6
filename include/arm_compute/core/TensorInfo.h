#pragma once

#include "arm_compute/core/ITensorInfo.h"
#include "ulna/compute/TensorInfo.hpp"

namespace arm_compute
{
using ulna::compute::TensorInfo;
} // namespace arm_compute
