// ClImportTensorHandleFactory and its handles.
#include "runtime/Memory.hpp"

namespace ulna::opencl
{
namespace
{

class SharedMemoryManager final : public HostMemoryManager
{
public:
    std::string GetMemorySpace() const override { return "opencl-shared"; }
};

/// A host handle that lends its memory to the queue, and takes it back before the CPU touches or frees it.
class ClImportTensorHandle final : public HostTensorHandle, public KernelTensor
{
public:
    /// `layout` are the arguments of a HostTensorHandle's constructor.
    template <typename... Layout>
    ClImportTensorHandle(std::shared_ptr<Queue> queue, DataType type, Layout&&... layout)
        : HostTensorHandle(std::forward<Layout>(layout)...), m_Queue(std::move(queue)), m_Type(type),
          m_Root(GetParent() ? static_cast<ClImportTensorHandle*>(GetParent())->m_Root : this)
    {}

    ~ClImportTensorHandle() override { GiveUp(); }

    const void* Map(bool /*blocking*/) const override
    {
        const HostRange range = GetRange(false);
        m_Queue->Reclaim(range.begin, range.bytes);
        return HostTensorHandle::Map(true);
    }

    void Unimport() override
    {
        GiveUp();
        HostTensorHandle::Unimport();
    }

    DataType GetStoredType() const override { return m_Type; }
    ByteStrides GetStoredStrides() const override { return GetByteStrides(); }

    void MakeRoom(bool isWritten) const override { m_Queue->MakeRoom(GetRange(isWritten)); }

    Place Locate(bool isWritten) const override
    {
        const HostRange range = GetRange(isWritten);
        const Place start = m_Queue->Borrow(range);
        m_Root->m_Lent = range.begin;
        return {start.buffer, start.offset + GetLayout().offset_first_element_in_bytes()};
    }

private:
    /// All of the root's memory, since the views of one tensor interleave.
    HostRange GetRange(bool isWritten) const
    {
        const auto* first = static_cast<const std::byte*>(HostTensorHandle::Map(true));
        return {first - GetLayout().offset_first_element_in_bytes(), m_Root->GetLayout().total_size(),
                GetDataTypeSize(m_Type), isWritten};
    }

    /// Takes back memory that is on loan. An engine has already synchronized by now, so this matters only to an
    /// application that runs workloads directly.
    void GiveUp() noexcept
    {
        try
        {
            if (const std::byte* lent = std::exchange(m_Lent, nullptr))
                m_Queue->Reclaim(lent, GetLayout().total_size());
        }
        catch (const RuntimeException&)
        {
            // The loans have ended all the same, and this is called where nothing may throw.
        }
    }

    std::shared_ptr<Queue> m_Queue;
    DataType m_Type;
    const ClImportTensorHandle* m_Root;
    mutable const std::byte* m_Lent = nullptr; ///< The root's memory, if it has been borrowed.
};

} // namespace

ClImportTensorHandleFactory::ClImportTensorHandleFactory(std::shared_ptr<Queue> queue)
    : HostTensorHandleFactory(GetIdStatic(), {}), m_Queue(std::move(queue)),
      m_Manager(std::make_shared<SharedMemoryManager>())
{}

const ITensorHandleFactory::FactoryId& ClImportTensorHandleFactory::GetIdStatic()
{
    static const FactoryId id = "Ulna/GpuAcc/ImportTensorHandleFactory";
    return id;
}

std::unique_ptr<ITensorHandle>
ClImportTensorHandleFactory::CreateTensorHandle(const TensorInfo& info, DataLayout layout, bool isMemoryManaged) const
{
    return std::make_unique<ClImportTensorHandle>(m_Queue, info.GetDataType(), info, layout,
                                                  isMemoryManaged ? m_Manager : nullptr,
                                                  isMemoryManaged ? 0 : GetImportFlags());
}

std::unique_ptr<ITensorHandle> ClImportTensorHandleFactory::CreateSubTensorHandle(ITensorHandle& parent,
                                                                                  const TensorShape& shape,
                                                                                  const unsigned* origin) const
{
    auto* own = dynamic_cast<ClImportTensorHandle*>(&parent);
    if (!own || !IsBoxWithin(parent.GetShape(), shape, origin))
        return nullptr;
    return std::make_unique<ClImportTensorHandle>(m_Queue, own->GetStoredType(), *own, shape, origin);
}

std::unique_ptr<ITensorHandle> ClImportTensorHandleFactory::CreateStridedHandle(ITensorHandle* parent,
                                                                                const TensorInfo& info,
                                                                                const ByteStrides& strides) const
{
    auto* own = dynamic_cast<ClImportTensorHandle*>(parent);
    if (parent && !own)
        return nullptr;
    return std::make_unique<ClImportTensorHandle>(m_Queue, info.GetDataType(), own, info, strides, GetImportFlags());
}

} // namespace ulna::opencl
