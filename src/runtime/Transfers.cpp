#include "runtime/Transfers.hpp"

#include "tensor/Strides.hpp"

namespace ulna
{
namespace
{

void CopyMapped(const TensorInfo& info, ITensorHandle& to, const ITensorHandle& from)
{
    CopyStrided(info, to.Map(), StridesOf(to), from.Map(), StridesOf(from));
    to.Unmap();
    from.Unmap();
}

template <typename Descriptor>
class Transfer final : public ReplaceableWorkload<QueueDescriptorWithParameters<Descriptor>>
{
    static constexpr bool imports = Descriptor::kind == LayerKind::MemImport;

public:
    Transfer(const QueueDescriptor& queue, const WorkloadInfo& info)
        : Transfer::ReplaceableWorkload({queue, {}}, info), m_Info(info.m_InputTensorInfos[0])
    {}

    std::string GetKernelName() const override { return imports ? "import" : "copy"; }

    void Execute() const override
    {
        const ITensorHandle& from = *this->m_Data.m_Inputs[0];
        ITensorHandle& to = *this->m_Data.m_Outputs[0];
        if constexpr (imports)
        {
            // The address changes with the arena and with the caller's buffers, so it is imported on each run.
            const bool imported = TryImport(to, from.Map(), MemorySource::Malloc);
            from.Unmap();
            if (imported)
                return;
            // The flags allowed it, but this address does not suit: it may be too loosely aligned.
            to.Unimport();
            if (!std::exchange(m_Allocated, true))
                to.Allocate();
        }
        CopyMapped(m_Info, to, from);
    }

private:
    TensorInfo m_Info;
    mutable bool m_Allocated = false;
};

} // namespace

std::unique_ptr<IWorkload> CreateTransfer(LayerKind kind, const QueueDescriptor& queue, const WorkloadInfo& info)
{
    if (kind == LayerKind::MemImport)
        return std::make_unique<Transfer<MemImportDescriptor>>(queue, info);
    return std::make_unique<Transfer<MemCopyDescriptor>>(queue, info);
}

ByteStrides StridesOf(const ITensorHandle& handle)
{
    ByteStrides strides = {};
    std::ranges::copy(handle.GetStrides(), strides.begin());
    return strides;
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
