#pragma once

#include <armnn/backends/TensorHandle.hpp>
#include <armnn/backends/Workload.hpp>

namespace armnn
{

/// Copies each input to the output at the same place, between any handles that can be mapped.
class ULNA_API CopyMemGenericWorkload : public BaseWorkload<MemCopyQueueDescriptor>
{
public:
    CopyMemGenericWorkload(const MemCopyQueueDescriptor& descriptor, const WorkloadInfo& info)
        : BaseWorkload(descriptor, info), m_Infos(info.m_InputTensorInfos)
    {}

    void Execute() const override;

private:
    std::vector<TensorInfo> m_Infos;
};

} // namespace armnn
