// A plug-in written for Arm NN, in C++14. It hands each layer to CpuRef through Arm NN's interfaces, so a result shows
// whether the layers that it was given compute what the model does.
#include <armnn/backends/IBackendInternal.hpp>
#include <backendsCommon/LayerSupportBase.hpp>

namespace
{

using namespace armnn;

class MirrorBackend : public IBackendInternal
{
public:
    const BackendId& GetId() const override { return m_Id; }
    ILayerSupportSharedPtr GetLayerSupport() const override { return m_Real->GetLayerSupport(); }
    IWorkloadFactoryPtr CreateWorkloadFactory(const IMemoryManagerSharedPtr& memory) const override
    {
        return m_Real->CreateWorkloadFactory(memory);
    }
    IWorkloadFactoryPtr CreateWorkloadFactory(TensorHandleFactoryRegistry& registry) const override
    {
        return m_Real->CreateWorkloadFactory(registry);
    }
    std::vector<ITensorHandleFactory::FactoryId> GetHandleFactoryPreferences() const override
    {
        return m_Real->GetHandleFactoryPreferences();
    }

private:
    BackendId m_Id = "Mirror";
    IBackendInternalUniquePtr m_Real = BackendRegistryInstance().GetFactory(Compute::CpuRef)();
};

} // namespace

extern "C" const char* GetBackendId() { return "Mirror"; }

extern "C" void GetVersion(std::uint32_t* major, std::uint32_t* minor)
{
    *major = IBackendInternal::GetApiVersion().m_Major;
    *minor = IBackendInternal::GetApiVersion().m_Minor;
}

extern "C" void* BackendFactory() { return new MirrorBackend; }
