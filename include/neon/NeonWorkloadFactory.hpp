#pragma once

#include <armnn/backends/WorkloadFactory.hpp>
#include <neon/NeonTensorHandleFactory.hpp>
#include <ulna/Export.hpp>

namespace armnn
{

/// Makes workloads that run on the caller's thread: on CpuAcc, and on CpuRef where that has no kernel.
class ULNA_API NeonWorkloadFactory : public IWorkloadFactory
{
public:
    explicit NeonWorkloadFactory(const std::shared_ptr<NeonMemoryManager>& memory);

    const BackendId& GetBackendId() const override { return m_Primitives->GetBackendId(); }

    /// For a layer of a network, whose slots have their infos. `dataType` stands in for the type of its floats.
    static bool IsLayerSupported(const IConnectableLayer& layer, Optional<DataType> dataType, std::string& reason);
    /// For a primitive, which CpuAcc itself must take.
    static bool IsLayerSupported(const ulna::Layer& layer, Optional<DataType> dataType, std::string& reason);

    using IWorkloadFactory::CreateWorkload;
    std::unique_ptr<IWorkload> CreateWorkload(LayerType type, const QueueDescriptor& descriptor,
                                              const WorkloadInfo& info) const override;

    bool SupportsSubTensors() const override { return true; }
    std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle& parent, const TensorShape& shape,
                                                         const unsigned* origin) const override
    {
        return m_Handles.CreateSubTensorHandle(parent, shape, origin);
    }
    using IWorkloadFactory::CreateTensorHandle;
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout,
                                                      bool isMemoryManaged = true) const override
    {
        return m_Handles.CreateTensorHandle(info, layout, isMemoryManaged);
    }

protected:
    Selection Select(const ulna::Layer& layer) const override;

private:
    NeonTensorHandleFactory m_Handles;
    std::shared_ptr<const ulna::IWorkloadFactory> m_Primitives;
};

} // namespace armnn
