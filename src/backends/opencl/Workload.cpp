// GpuAcc's one class of workload, which launches whatever kernels a family describes.
#include "Workload.hpp"

#include "Text.hpp"
#include "generator/Axes.hpp"
#include "runtime/Launch.hpp"
#include "runtime/Memory.hpp"

#include <algorithm>

namespace ulna::opencl
{
namespace
{

Operand MakeOperand(const Port& port, PortSide side, std::size_t slot, const ITensorHandle& handle)
{
    Operand operand = {port.info, port.info.GetDataType(), {}, port.constant, side, static_cast<unsigned>(slot)};
    if (port.constant || port.info.GetNumElements() == 0)
    {
        operand.strides = GetDenseStrides(port.info.GetShape());
        return operand;
    }
    const KernelTensor& tensor = KernelTensor::Of(handle);
    operand.stored = tensor.GetStoredType();
    const auto strides = ToElementStrides(port.info.GetShape(), operand.stored, tensor.GetStoredStrides());
    if (!strides)
        throw UnimplementedException(Format("GpuAcc cannot take the strides of a tensor {}", ToString(port.info)));
    operand.strides = *strides;
    return operand;
}

Site MakeSite(const Layer& layer, const QueueDescriptor& handles, const Queue& queue)
{
    Site site = {HeadOf(layer),
                 {},
                 MakeOperand(layer.GetOutputs()[0], PortSide::Output, 0, *handles.m_Outputs[0]),
                 queue.GetDevice().GetDeviceLimits(),
                 queue.GetOptions().float16,
                 queue.GetOptions().tile};
    const std::vector<Port>& ports = layer.GetInputs();
    const auto inputAt = [&](std::size_t slot) {
        return slot < ports.size() ? MakeOperand(ports[slot], PortSide::Input, slot, *handles.m_Inputs[slot])
                                   : Operand{};
    };
    const std::vector<Layer>& parts = layer.GetParts();
    for (std::size_t slot = 0; parts.empty() && slot < ports.size(); ++slot)
        site.inputs.push_back(inputAt(slot));
    for (const Layer& part : parts)
    {
        for (const Port& port : part.GetInputs())
            (&part == &site.head ? site.inputs : site.operands)
                .push_back(inputAt(std::ranges::find(ports, port.value, &Port::value) - ports.begin()));
    }
    if (!parts.empty())
        site.chain = {parts.data() + 1, parts.size() - 1};
    return site;
}

bool HasItems(const Kernel& kernel) { return std::ranges::count(kernel.GetItems(), 0U) == 0; }

class ClWorkload final : public ReplaceableWorkload<QueueDescriptor>
{
public:
    ClWorkload(const Layer& layer, const Family& family, const QueueDescriptor& handles, const WorkloadInfo& info,
               std::shared_ptr<Queue> queue, std::shared_ptr<WeightStore> weights)
        : ReplaceableWorkload(handles, info), m_Layer(layer), m_Family(family), m_Queue(std::move(queue)),
          m_Weights(std::move(weights)), m_Site(MakeSite(m_Layer, handles, *m_Queue))
    {
        for (const Kernel& kernel : Describe())
        {
            if (!m_KernelName.ends_with(kernel.GetName()))
                m_KernelName += (m_KernelName.empty() ? "" : ", ") + kernel.GetName();
            for (const Kernel::Argument& argument : kernel.GetArguments())
            {
                if (const auto* range = std::get_if<ScratchRange>(&argument.value))
                    m_ScratchBytes = std::max(m_ScratchBytes, range->offset + range->bytes);
            }
        }
    }

    std::string GetKernelName() const override { return m_KernelName.empty() ? "none" : m_KernelName; }
    bool ReadsInputHandle(unsigned slot) const override { return !m_Layer.GetInputs()[slot].constant; }
    Precision GetPrecision() const override
    {
        return {.floats = m_Site.usesHalves ? DataType::Float16 : DataType::Float32};
    }

    std::optional<MemoryRequirements> GetMemoryRequirements() override
    {
        return m_ScratchBytes > 0 ? std::optional(MemoryRequirements{m_ScratchBytes, 128}) : std::nullopt;
    }
    void SetScratch(void* place) override { m_Scratch = *static_cast<const Place*>(place); }

    void PostAllocationConfigure() override
    {
        if (m_Launches)
            return;
        // An application that runs the workload directly may have given it no scratch.
        if (m_ScratchBytes > 0 && !m_Scratch.buffer)
        {
            m_OwnScratch = m_Queue->Allocate(m_ScratchBytes, CL_MEM_READ_WRITE);
            m_Scratch = {m_OwnScratch.get()};
        }
        std::vector<Launch> launches = Compile();
        for (Launch& launch : launches)
            launch.Configure(*m_Weights, m_Name);
        m_Launches = std::move(launches);
    }

    void Execute() const override { Enqueue(false); }
    std::optional<std::int64_t> ExecuteTimed() const override { return Enqueue(true); }

private:
    std::vector<Kernel> Describe() const
    {
        if (m_Site.output.info.GetNumElements() == 0)
            return {};
        std::vector<Kernel> kernels = m_Family.describe(m_Site);
        std::erase_if(kernels, std::not_fn(HasItems));
        return kernels;
    }

    std::vector<Launch> Compile()
    {
        for (;;)
        {
            std::vector<Launch> launches;
            std::size_t refused = 0;
            for (const Kernel& kernel : Describe())
            {
                if (const Range& size = kernel.GetGroupSize(); !launches.emplace_back(kernel, *m_Queue).FitsDevice())
                    refused = size[0] * size[1] * size[2];
            }
            if (refused == 0)
                return launches;
            if (refused == 1 || refused > m_Site.limits.groupItems)
                throw RuntimeException(Format("{} has no work-groups of the size that the kernel {} needs",
                                              m_Queue->GetDevice().GetName(), m_KernelName));
            m_Site.limits.groupItems = refused / 2;
        }
    }

    std::int64_t Enqueue(bool isTimed) const
    {
        if (!m_Launches)
            throw RuntimeException(Format("workload '{}' needs PostAllocationConfigure() before it runs", m_Name));
        std::int64_t nanoseconds = 0;
        for (Launch& launch : *m_Launches)
            nanoseconds += launch.Enqueue(m_Data, m_Scratch, isTimed);
        return nanoseconds;
    }

    Layer m_Layer;
    const Family& m_Family;
    std::shared_ptr<Queue> m_Queue;
    std::shared_ptr<WeightStore> m_Weights;
    Site m_Site;
    std::string m_KernelName;
    std::uint64_t m_ScratchBytes = 0;
    Place m_Scratch;
    Owned<cl_mem> m_OwnScratch;
    mutable std::optional<std::vector<Launch>> m_Launches; ///< Empty until the workload is configured.
};

} // namespace

const Layer& HeadOf(const Layer& layer) { return layer.GetParts().empty() ? layer : layer.GetParts().front(); }

std::unique_ptr<IWorkload> MakeWorkload(const Layer& layer, const Family& family, const QueueDescriptor& handles,
                                        const WorkloadInfo& info, std::shared_ptr<Queue> queue,
                                        std::shared_ptr<WeightStore> weights)
{
    return std::make_unique<ClWorkload>(layer, family, handles, info, std::move(queue), std::move(weights));
}

} // namespace ulna::opencl
