#pragma once

#include <armnn/backends/IBackendInternal.hpp>
#include <armnn/backends/WorkloadFactory.hpp>
#include <neon/NeonTensorHandleFactory.hpp>
#include <ulna/Export.hpp>

namespace armnn
{

/// Makes workloads that run on the caller's thread: on CpuAcc, and on CpuRef where that has no kernel.
class ULNA_API NeonWorkloadFactory : public IWorkloadFactory
{
public:
    NeonWorkloadFactory(const std::shared_ptr<NeonMemoryManager>& memory,
                        const IBackendInternal::IBackendSpecificModelContextPtr& /*context*/ = nullptr)
        : NeonWorkloadFactory(memory, BackendId(Compute::CpuAcc))
    {}

    const BackendId& GetBackendId() const override { return m_Backend; }

    static bool IsLayerSupported(const IConnectableLayer& layer, Optional<DataType> dataType, std::string& reason,
                                 const ModelOptions& options = {})
    {
        return IWorkloadFactory::IsLayerSupported(Compute::CpuAcc, layer, std::move(dataType), reason, options);
    }

    /// The workload copies the descriptor's weights. Throws InvalidArgumentException if the descriptor is of another
    /// type or does not suit `info`, and UnimplementedException for a layer that cannot run.
    std::unique_ptr<IWorkload> CreateWorkload(LayerType type, const QueueDescriptor& descriptor,
                                              const WorkloadInfo& info) const override;

    bool SupportsSubTensors() const override { return true; }
    std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle& parent, const TensorShape& shape,
                                                         const unsigned* origin) const override
    {
        return m_Handles.CreateSubTensorHandle(parent, shape, origin);
    }
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info,
                                                      bool isMemoryManaged = true) const override
    {
        return m_Handles.CreateTensorHandle(info, isMemoryManaged);
    }
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout,
                                                      bool isMemoryManaged = true) const override
    {
        return m_Handles.CreateTensorHandle(info, layout, isMemoryManaged);
    }

protected:
    /// For another of Ulna's backends.
    NeonWorkloadFactory(const std::shared_ptr<NeonMemoryManager>& memory, BackendId backend)
        : m_Handles(memory), m_Backend(std::move(backend))
    {}

private:
    NeonTensorHandleFactory m_Handles;
    BackendId m_Backend;
};

} // namespace armnn
