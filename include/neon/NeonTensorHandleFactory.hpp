// CpuAcc's handles and memory under Arm NN's names, on any CPU.
#pragma once

#include <armnn/backends/ITensorHandleFactory.hpp>
#include <ulna/backends/HostMemory.hpp>

namespace armnn
{

using NeonMemoryManager = ulna::HostMemoryManager;
using NeonTensorHandleFactory = ulna::CpuAccTensorHandleFactory;

} // namespace armnn
