#pragma once

#include <armnn/Tensor.hpp>

#include <string>
#include <vector>

namespace armnn
{

struct WorkloadInfo
{
    std::vector<TensorInfo> m_InputTensorInfos;
    std::vector<TensorInfo> m_OutputTensorInfos;
    std::string m_Name;
    // For a workload's own use.
    Optional<TensorInfo> m_WeightsTensorInfo = {};
    Optional<TensorInfo> m_BiasTensorInfo = {};
    Optional<std::string> m_ConvolutionMethod = {};
};

struct MemoryInfo
{
    unsigned m_OutputSlotIndex = 0;
    std::size_t m_Size = 0;
    std::size_t m_Alignment = 64;
};

struct MemoryRequirements
{
    Optional<std::vector<MemoryInfo>> m_IntraLayerTensors;
};

} // namespace armnn
