// The smallest useful backend: it adds float32 tensors, and leaves every other layer to the next backend in the list.
// docs/backends.md describes the interfaces.
#include <ulna/Exceptions.hpp>
#include <ulna/backends/HostMemory.hpp>
#include <ulna/backends/Plugin.hpp>

#include <algorithm>
#include <functional>

namespace
{

using namespace ulna;

constexpr const char* Id = "SampleDynamic";

/// Host handles import and export ordinary memory, so tensors cross to and from CpuAcc with no copy.
class SampleDynamicTensorHandleFactory final : public HostTensorHandleFactory
{
public:
    explicit SampleDynamicTensorHandleFactory(std::weak_ptr<HostMemoryManager> manager)
        : HostTensorHandleFactory(GetIdStatic(), std::move(manager))
    {}

    static const FactoryId& GetIdStatic()
    {
        static const FactoryId id = "Ulna/SampleDynamic/TensorHandleFactory";
        return id;
    }

    /// The workload reads each pair of elements before it writes their sum.
    bool SupportsInPlaceComputation() const override { return true; }
};

/// Its tensors are dense, since the workload factory does not override SupportsStrides().
class AddWorkload final : public ReplaceableWorkload<QueueDescriptorWithParameters<BinaryDescriptor>>
{
public:
    using ReplaceableWorkload::ReplaceableWorkload;

    std::string GetKernelName() const override { return "sample_add"; }

    void Execute() const override
    {
        // Any of these may be a caller's buffer or another backend's tensor, at a new address on each run.
        const ITensorHandle& a = *m_Data.m_Inputs[0];
        const ITensorHandle& b = *m_Data.m_Inputs[1];
        ITensorHandle& sum = *m_Data.m_Outputs[0];
        const auto* first = static_cast<const float*>(a.Map());
        std::transform(first, first + sum.GetShape().GetNumElements(), static_cast<const float*>(b.Map()),
                       static_cast<float*>(sum.Map()), std::plus());
        sum.Unmap();
        b.Unmap();
        a.Unmap();
    }
};

class SampleWorkloadFactory final : public IWorkloadFactory
{
public:
    const BackendId& GetBackendId() const override { return m_Id; }

protected:
    Selection Select(const Layer& layer) const override
    {
        const auto* binary = layer.As<BinaryDescriptor>();
        if (!binary || binary->function != BinaryFunction::Add)
            return Selection::Refuse("it only adds");
        for (const Port& input : layer.GetInputs())
        {
            if (input.info.GetDataType() != DataType::Float32)
                return Selection::Refuse("it takes only float32");
            if (input.info.GetShape() != layer.GetOutputs()[0].info.GetShape())
                return Selection::Refuse("it does not broadcast");
        }
        const auto make = [binary](const QueueDescriptor& handles, const WorkloadInfo& info) {
            return std::make_unique<AddWorkload>(QueueDescriptorWithParameters<BinaryDescriptor>{handles, *binary},
                                                 info);
        };
        return {make, {}};
    }

private:
    BackendId m_Id = Id;
};

class SampleBackend final : public IBackend
{
public:
    const BackendId& GetId() const override { return m_Id; }
    std::string GetDescription() const override { return "an example that adds float32 tensors"; }

    /// It runs anywhere. This is also where a backend refuses the options that it does not know.
    std::string GetUnavailableReason(const std::map<std::string, std::string>& options) const override
    {
        if (!options.empty())
            throw InvalidArgumentException("SampleDynamic has no option '" + options.begin()->first + "'");
        return {};
    }

    /// Its tensors then share the arena of the other backends on the CPU.
    std::shared_ptr<IMemoryManager> CreateMemoryManager() const override
    {
        return std::make_shared<HostMemoryManager>();
    }

    std::vector<std::unique_ptr<ITensorHandleFactory>>
    CreateTensorHandleFactories(const std::shared_ptr<IMemoryManager>& memory) const override
    {
        std::vector<std::unique_ptr<ITensorHandleFactory>> factories;
        factories.push_back(
            std::make_unique<SampleDynamicTensorHandleFactory>(std::dynamic_pointer_cast<HostMemoryManager>(memory)));
        return factories;
    }

    std::unique_ptr<IWorkloadFactory> CreateWorkloadFactory(const WorkloadContext& /*context*/) const override
    {
        return std::make_unique<SampleWorkloadFactory>();
    }

private:
    BackendId m_Id = Id;
};

} // namespace

const char* GetBackendId() { return Id; }

void GetVersion(std::uint32_t* major, std::uint32_t* minor)
{
    *major = BackendApiMajor;
    *minor = BackendApiMinor;
}

void* BackendFactory() { return static_cast<IBackend*>(new SampleBackend); }
