// What CpuRef and CpuAcc have in common: host memory, and a handle factory of their own for it.
#pragma once

#include <ulna/backends/HostMemory.hpp>
#include <ulna/backends/IBackend.hpp>

namespace ulna
{

template <typename HandleFactory>
class HostBackend : public IBackend
{
public:
    std::shared_ptr<IMemoryManager> CreateMemoryManager() const override
    {
        return std::make_shared<HostMemoryManager>();
    }

    std::vector<std::unique_ptr<ITensorHandleFactory>>
    CreateTensorHandleFactories(const std::shared_ptr<IMemoryManager>& memory) const override
    {
        std::vector<std::unique_ptr<ITensorHandleFactory>> factories;
        factories.push_back(std::make_unique<HandleFactory>(std::dynamic_pointer_cast<HostMemoryManager>(memory)));
        return factories;
    }
};

/// A workload factory that can also make host tensor handles, for applications that ask it for them directly.
template <typename HandleFactory>
class HostWorkloadFactory : public IWorkloadFactory
{
public:
    explicit HostWorkloadFactory(const WorkloadContext& context)
        : m_Handles(std::dynamic_pointer_cast<HostMemoryManager>(context.memory))
    {}

    bool SupportsSubTensors() const override { return true; }
    bool SupportsResizing() const override { return true; }

    using IWorkloadFactory::CreateTensorHandle;
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout,
                                                      bool isMemoryManaged) const override
    {
        return m_Handles.CreateTensorHandle(info, layout, isMemoryManaged);
    }

private:
    HandleFactory m_Handles;
};

} // namespace ulna
