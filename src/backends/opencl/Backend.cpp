// GpuAcc's implementation of the backend interfaces. Loading the plug-in makes no OpenCL call: those wait until someone
// asks for this backend.
#include "Text.hpp"
#include "Workload.hpp"
#include "generator/Axes.hpp"
#include "generator/Chain.hpp"
#include "generator/Formulas.hpp"
#include "runtime/Memory.hpp"

#include <ulna/backends/Plugin.hpp>

#include <algorithm>
#include <limits>

namespace ulna::opencl
{
namespace
{

const BackendId& Id()
{
    static const BackendId id = Compute::GpuAcc;
    return id;
}

const Family* FindFamily(const Layer& layer)
{
    for (const auto find : {FindGemmFamily, FindElementwiseFamily, FindRowFamily, FindAttentionFamily, FindRotaryFamily,
                            FindMovementFamily})
    {
        if (const Family* family = find(layer.GetKind()))
            return family;
    }
    return nullptr;
}

bool CanLeadChain(const Layer& layer)
{
    const Family* family = FindFamily(layer);
    return family && family->hasEpilogue;
}

std::string RefuseTensor(const TensorInfo& info, const Device& device)
{
    if (!GetTypeName(info.GetDataType()))
        return Format("it has no kernels for {}", GetStorageName(info.GetDataType()));
    const std::uint64_t limit = std::min<std::uint64_t>(std::numeric_limits<int>::max(), device.GetMaxBufferBytes());
    if (info.GetNumBytes() > limit || std::ranges::any_of(info.GetShape(), [&](unsigned n) { return n > limit; }))
        return Format("it takes tensors of up to {} bytes, not {}", limit, ToString(info));
    return {};
}

std::string RefusePrimitive(const Layer& layer, const Device& device)
{
    const Family* family = FindFamily(layer);
    if (!family)
        return "it has no kernel for this kind of layer";
    for (const std::vector<Port>* ports : {&layer.GetInputs(), &layer.GetOutputs()})
    {
        for (const Port& port : *ports)
        {
            if (std::string reason = RefuseTensor(port.info, device); !reason.empty())
                return reason;
        }
    }
    return family->refuse(layer);
}

std::string Refuse(const Layer& layer, const Device& device)
{
    if (layer.GetKind() != LayerKind::Fused)
        return RefusePrimitive(layer, device);
    const std::vector<Layer>& parts = layer.GetParts();
    if (parts.empty() || !CanLeadChain(parts[0]) || layer.GetOutputs().size() != 1 ||
        !std::all_of(parts.begin() + 1, parts.end(), [](const Layer& part) { return IsElementwise(part.GetKind()); }))
        return "it fuses only a chain of elementwise layers to one head";
    for (const Layer& part : parts)
    {
        if (std::string reason = RefusePrimitive(part, device); !reason.empty())
            return reason;
    }
    return {};
}

std::shared_ptr<ClMemoryManager> OwnManager(const std::shared_ptr<IMemoryManager>& memory)
{
    auto manager = memory ? std::dynamic_pointer_cast<ClMemoryManager>(memory) : std::make_shared<ClMemoryManager>();
    if (!manager)
        throw InvalidArgumentException("GpuAcc needs a memory manager of its own making");
    return manager;
}

/// The engine's precision is the default of the option float16.
std::map<std::string, std::string> SettingsOf(const WorkloadContext& context)
{
    std::map<std::string, std::string> settings = context.options;
    if (context.precision == DataType::Float16)
        settings.try_emplace("float16", "on");
    return settings;
}

class ClWorkloadFactory final : public IWorkloadFactory
{
public:
    ClWorkloadFactory(const std::shared_ptr<ClMemoryManager>& manager, const WorkloadContext& context)
        : m_Queue(manager->Open(SettingsOf(context))), m_Weights(context.weights), m_Handles(manager)
    {}

    const BackendId& GetBackendId() const override { return Id(); }
    void Synchronize() const override { m_Queue->Synchronize(); }
    bool SupportsInPlace(const Layer& /*layer*/, unsigned /*slot*/) const override { return false; }

    bool SupportsStrides(const Layer& layer, PortSide side, unsigned slot, const ByteStrides& bytes) const override
    {
        const Port& port = (side == PortSide::Input ? layer.GetInputs() : layer.GetOutputs())[slot];
        const TensorShape& shape = port.info.GetShape();
        const auto strides = ToElementStrides(shape, port.info.GetDataType(), bytes);
        const Layer& head = HeadOf(layer);
        const Family* family = FindFamily(head);
        if (!family || !strides || shape.GetNumElements() == 0)
            return false;
        if (const unsigned rank = shape.GetNumDimensions();
            rank > 0 && shape[rank - 1] > 1 && (*strides)[rank - 1] != 1)
            return false;
        const auto headTakes = [&](unsigned at) {
            return family->takesStrides && family->takesStrides(head, side, at, *strides);
        };
        if (side == PortSide::Output)
            return family->hasEpilogue || headTakes(slot);
        if (&head == &layer)
            return headTakes(slot);
        // The fused elementwise layers accept any strides, so only the head's own uses of the tensor matter.
        for (unsigned at = 0; at < head.GetInputs().size(); ++at)
        {
            if (head.GetInputs()[at].value == port.value && !headTakes(at))
                return false;
        }
        return true;
    }

    bool SupportsSubTensors() const override { return true; }
    std::unique_ptr<ITensorHandle> CreateSubTensorHandle(ITensorHandle& parent, const TensorShape& shape,
                                                         const unsigned* origin) const override
    {
        return m_Handles.CreateSubTensorHandle(parent, shape, origin);
    }
    using IWorkloadFactory::CreateTensorHandle;
    std::unique_ptr<ITensorHandle> CreateTensorHandle(const TensorInfo& info, DataLayout layout,
                                                      bool isMemoryManaged) const override
    {
        return m_Handles.CreateTensorHandle(info, layout, isMemoryManaged);
    }

protected:
    Selection Select(const Layer& layer) const override
    {
        if (std::string reason = Refuse(layer, m_Queue->GetDevice()); !reason.empty())
            return Selection::Refuse(std::move(reason));
        const auto make = [this, &layer](const QueueDescriptor& handles, const WorkloadInfo& info) {
            if (layer.GetKind() != LayerKind::Fused)
                OperationQueueDescriptor{handles, layer.GetOperation()}.Validate(info);
            return MakeWorkload(layer, *FindFamily(HeadOf(layer)), handles, info, m_Queue, m_Weights);
        };
        return {make, {}};
    }

private:
    std::shared_ptr<Queue> m_Queue;
    std::shared_ptr<WeightStore> m_Weights;
    ClTensorHandleFactory m_Handles;
};

class ClBackend final : public IBackend
{
public:
    const BackendId& GetId() const override { return Id(); }

    std::string GetDescription() const override
    {
        const std::string devices = Device::DescribeAll();
        return devices.empty() ? "OpenCL kernels" : "OpenCL kernels, for " + devices;
    }

    std::string GetUnavailableReason(const Settings& settings) const override
    {
        // A mistake in an option is an error, and no reason to fall back.
        const Options options(settings);
        try
        {
            Device::Choose(options.device);
            return {};
        }
        catch (const RuntimeException& error)
        {
            return error.what();
        }
    }

    std::shared_ptr<IMemoryManager> CreateMemoryManager() const override { return std::make_shared<ClMemoryManager>(); }

    std::vector<std::unique_ptr<ITensorHandleFactory>>
    CreateTensorHandleFactories(const std::shared_ptr<IMemoryManager>& memory) const override
    {
        const std::shared_ptr<ClMemoryManager> manager = OwnManager(memory);
        std::vector<std::unique_ptr<ITensorHandleFactory>> factories;
        factories.push_back(std::make_unique<ClTensorHandleFactory>(manager));
        if (manager->Open()->SharesMemory())
            factories.push_back(std::make_unique<ClImportTensorHandleFactory>(manager->Open()));
        return factories;
    }

    std::unique_ptr<IWorkloadFactory> CreateWorkloadFactory(const WorkloadContext& context) const override
    {
        return std::make_unique<ClWorkloadFactory>(OwnManager(context.memory), context);
    }

    std::vector<Substitution> OptimizeSubgraph(const Subgraph& subgraph, const WorkloadContext& context) const override
    {
        return Options(context.options).fusion ? FindChains(subgraph, CanLeadChain) : std::vector<Substitution>();
    }
};

} // namespace
} // namespace ulna::opencl

const char* GetBackendId() { return "GpuAcc"; }

void GetVersion(std::uint32_t* major, std::uint32_t* minor)
{
    *major = ulna::BackendApiMajor;
    *minor = ulna::BackendApiMinor;
}

void* BackendFactory() { return static_cast<ulna::IBackend*>(new ulna::opencl::ClBackend); }
