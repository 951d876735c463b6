#include "runtime/Transfers.hpp"

#include "tensor/Strides.hpp"

#include <ulna/Tensor.hpp>
#include <ulna/backends/HostMemory.hpp>
#include <ulna/backends/Layer.hpp>

namespace ulna
{
namespace
{

class Copy final : public ReplaceableWorkload<QueueDescriptorWithParameters<MemCopyDescriptor>>
{
public:
    Copy(const QueueDescriptor& queue, const WorkloadInfo& info, bool canMap)
        : ReplaceableWorkload({queue, {}}, info), m_Info(info.m_InputTensorInfos[0]), m_CanMap(canMap)
    {}

    std::string GetKernelName() const override { return "copy"; }

    bool Resize(const Layer& layer) override
    {
        m_Info = layer.GetInputs()[0].info;
        m_Bounce = {};
        return true;
    }

    void PostAllocationConfigure() override
    {
        if (!m_CanMap && !m_Bounce.GetMemoryArea())
            m_Bounce = OwnedTensor(m_Info);
    }

    void Execute() const override
    {
        const ITensorHandle& from = *m_Data.m_Inputs[0];
        ITensorHandle& to = *m_Data.m_Outputs[0];
        if (!m_CanMap)
        {
            from.CopyOutTo(m_Bounce.GetMemoryArea());
            to.CopyInFrom(m_Bounce.GetMemoryArea());
            return;
        }
        // Avoid mapping a device's tensor if possible. Map() does not say whether it reads or writes, so the device
        // would transfer the tensor in both directions.
        if (IsDenseOnHost(from))
        {
            to.CopyInFrom(from.Map());
            from.Unmap();
        }
        else if (IsDenseOnHost(to))
        {
            from.CopyOutTo(to.Map());
            to.Unmap();
        }
        else
        {
            CopyStrided(m_Info, to.Map(), StridesOf(to), from.Map(), StridesOf(from));
            to.Unmap();
            from.Unmap();
        }
    }

private:
    bool IsDenseOnHost(const ITensorHandle& handle) const
    {
        const auto* host = dynamic_cast<const HostTensorHandle*>(&handle);
        return host && IsDense(m_Info, host->GetByteStrides());
    }

    TensorInfo m_Info;
    bool m_CanMap;
    OwnedTensor m_Bounce;
};

/// Its input is dense and can be mapped. Its output need not be mappable.
class Import final : public ReplaceableWorkload<QueueDescriptorWithParameters<MemImportDescriptor>>
{
public:
    Import(const QueueDescriptor& queue, const WorkloadInfo& info) : ReplaceableWorkload({queue, {}}, info) {}

    std::string GetKernelName() const override { return "import"; }
    bool Resize(const Layer& /*layer*/) override { return true; }

    void Execute() const override
    {
        const ITensorHandle& from = *m_Data.m_Inputs[0];
        ITensorHandle& to = *m_Data.m_Outputs[0];
        // The address changes with the arena and with the caller's buffers, so it is imported on each run.
        const void* address = from.Map();
        if (!TryImport(to, address, MemorySource::Malloc))
        {
            // The import flags allowed it, but this particular address is refused, perhaps for its alignment. Copy
            // instead.
            to.Unimport();
            to.Allocate();
            to.CopyInFrom(address);
        }
        from.Unmap();
    }
};

} // namespace

std::unique_ptr<IWorkload> CreateTransfer(LayerKind kind, const QueueDescriptor& queue, const WorkloadInfo& info,
                                          bool canMap)
{
    if (kind == LayerKind::MemImport)
        return std::make_unique<Import>(queue, info);
    return std::make_unique<Copy>(queue, info, canMap);
}

bool TryImport(ITensorHandle& handle, const void* memory, MemorySource source)
{
    try
    {
        // Import() is for outputs too. An input or a constant is only ever read.
        void* writable = const_cast<void*>(memory);
        return handle.CanBeImported(writable, source) && handle.Import(writable, source);
    }
    catch (const MemoryImportException&)
    {
        return false;
    }
}

} // namespace ulna
