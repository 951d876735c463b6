// ClTensorHandleFactory, its handles and their arena.
#include "runtime/Memory.hpp"

#include "Text.hpp"

#include <CL/cl_half.h>

#include <algorithm>
#include <cstring>

namespace ulna::opencl
{
namespace
{

/// The size of a long16, to which OpenCL aligns a buffer at the least.
constexpr std::uint64_t Alignment = 128;

void WidenHalves(const void* halves, std::uint64_t count, void* floats)
{
    const auto* first = static_cast<const cl_half*>(halves);
    std::transform(first, first + count, static_cast<float*>(floats), cl_half_to_float);
}

class ClTensorHandle final : public ITensorHandle, public KernelTensor
{
public:
    /// `layout` are the further arguments of a HostTensorHandle's constructor.
    template <typename... Layout>
    ClTensorHandle(std::shared_ptr<ClMemoryManager> manager, ClTensorHandle* parent, TensorInfo info,
                   Layout&&... layout)
        : m_Manager(std::move(manager)), m_Queue(*m_Manager->Open()), m_Parent(parent),
          m_Root(parent ? parent->m_Root : this), m_Info(std::move(info)), m_Shadow(std::forward<Layout>(layout)...),
          m_HoldsHalves(m_Queue.GetOptions().float16 && m_Info.GetDataType() == DataType::Float32)
    {}

    const TensorInfo& GetInfo() const { return m_Info; }
    HostTensorHandle& GetShadow() { return m_Shadow; }
    std::uint64_t GetStoredBytes() const { return ToStored(m_Shadow.GetLayout().total_size()); }
    void BindTo(const ClMemoryManager& manager, std::uint64_t offset)
    {
        if (&manager != m_Manager.get())
            throw InvalidArgumentException("this tensor handle is not managed by this memory manager");
        m_ArenaOffset = offset;
    }

    void Manage() override {}
    void Allocate() override
    {
        if (!m_Parent && !m_Own && !m_ArenaOffset)
            m_Own = m_Queue.Allocate(GetStoredBytes(), CL_MEM_READ_WRITE);
    }
    ITensorHandle* GetParent() const override { return m_Parent; }
    TensorShape GetShape() const override { return m_Info.GetShape(); }
    TensorShape GetStrides() const override { return m_Shadow.GetStrides(); }

    const void* Map(bool /*blocking*/) const override
    {
        if (m_Maps == 0)
            Download(GetStaging());
        ++m_Maps;
        return GetStaging();
    }

    void Unmap() const override
    {
        if (m_Maps > 0 && --m_Maps == 0)
            Upload(GetStaging());
    }

    void CopyInFrom(const void* memory) override
    {
        if (IsDense())
            return Upload(memory);
        // The gaps may be other tensors' elements.
        Download(GetStaging());
        ViewStaging()->CopyInFrom(memory);
        Upload(GetStaging());
    }

    void CopyOutTo(void* memory) const override
    {
        Download(IsDense() ? memory : GetStaging());
        if (!IsDense())
            ViewStaging()->CopyOutTo(memory);
    }

    DataType GetStoredType() const override { return m_HoldsHalves ? DataType::Float16 : m_Info.GetDataType(); }

    ByteStrides GetStoredStrides() const override
    {
        ByteStrides strides = m_Shadow.GetByteStrides();
        for (std::int64_t& stride : strides)
            stride /= m_HoldsHalves ? 2 : 1;
        return strides;
    }

    Place Locate(bool /*isWritten*/) const override
    {
        const Place start = m_Root->m_ArenaOffset ? Place{m_Manager->GetArena(), *m_Root->m_ArenaOffset}
                                                  : Place{m_Root->m_Own.get(), 0};
        if (!start.buffer)
            throw RuntimeException(
                Format("a handle for {} has no memory: allocate or bind some first", ToString(m_Info)));
        return {start.buffer, start.offset + ToStored(m_Shadow.GetLayout().offset_first_element_in_bytes())};
    }

private:
    std::uint64_t ToStored(std::uint64_t hostBytes) const { return m_HoldsHalves ? hostBytes / 2 : hostBytes; }

    /// From the first element to the end of the last, as the host sees them.
    std::uint64_t GetSpan() const
    {
        if (m_Info.GetNumElements() == 0)
            return 0;
        const ByteStrides strides = m_Shadow.GetByteStrides();
        std::uint64_t span = GetDataTypeSize(m_Info.GetDataType());
        for (unsigned axis = 0; axis < m_Info.GetNumDimensions(); ++axis)
            span += (m_Info.GetShape()[axis] - 1) * static_cast<std::uint64_t>(strides[axis]);
        return span;
    }

    bool IsDense() const
    {
        const ByteStrides strides = m_Shadow.GetByteStrides();
        std::int64_t dense = GetDataTypeSize(m_Info.GetDataType());
        for (unsigned axis = m_Info.GetNumDimensions(); axis-- > 0; dense *= m_Info.GetShape()[axis])
        {
            if (m_Info.GetShape()[axis] > 1 && strides[axis] != dense)
                return m_Info.GetNumElements() == 0;
        }
        return true;
    }

    std::byte* GetStaging() const
    {
        m_Staging.resize(std::max<std::uint64_t>(GetSpan(), 1));
        return m_Staging.data();
    }

    std::unique_ptr<HostTensorHandle> ViewStaging() const
    {
        auto view = std::make_unique<HostTensorHandle>(nullptr, m_Info, m_Shadow.GetByteStrides(),
                                                       Combine(MemorySource::Malloc));
        view->Import(GetStaging(), MemorySource::Malloc);
        return view;
    }

    /// This and Upload() move the whole span, and block.
    void Download(void* span) const
    {
        const std::uint64_t bytes = ToStored(GetSpan());
        if (bytes == 0)
            return;
        const Place place = Locate(false);
        m_Halves.resize(m_HoldsHalves ? bytes : 0);
        ULNA_CL(EnqueueReadBuffer, m_Queue.Get(), place.buffer, CL_TRUE, place.offset, bytes,
                m_HoldsHalves ? m_Halves.data() : span, 0, nullptr, nullptr);
        WidenHalves(m_Halves.data(), m_Halves.size() / 2, span);
    }

    void Upload(const void* span) const
    {
        const std::uint64_t bytes = ToStored(GetSpan());
        if (bytes == 0)
            return;
        const Place place = Locate(true);
        m_Halves.resize(m_HoldsHalves ? bytes : 0);
        NarrowToHalves(span, m_Halves.size() / 2, m_Halves.data());
        ULNA_CL(EnqueueWriteBuffer, m_Queue.Get(), place.buffer, CL_TRUE, place.offset, bytes,
                m_HoldsHalves ? m_Halves.data() : span, 0, nullptr, nullptr);
    }

    std::shared_ptr<ClMemoryManager> m_Manager;
    Queue& m_Queue;
    ClTensorHandle* m_Parent;
    const ClTensorHandle* m_Root; ///< The handle that owns the memory.
    TensorInfo m_Info;
    /// The same tensor as it would be laid out on the host. This handle has no memory. It only provides the
    /// compute::ITensorInfo, and its link to the parent's layout.
    HostTensorHandle m_Shadow;
    bool m_HoldsHalves;

    std::optional<std::uint64_t> m_ArenaOffset;
    Owned<cl_mem> m_Own;

    mutable unsigned m_Maps = 0;
    mutable Bytes m_Staging;
    mutable Bytes m_Halves;
};

template <typename Cl, typename Handle>
Cl& AsRoot(Handle& handle)
{
    auto* own = dynamic_cast<Cl*>(&handle);
    if (!own || handle.GetParent())
        throw InvalidArgumentException("GpuAcc's memory manager takes only its own handles that are not views");
    return *own;
}

} // namespace

void NarrowToHalves(const void* floats, std::uint64_t count, void* halves)
{
    for (std::uint64_t k = 0; k < count; ++k)
    {
        // A caller's buffer need not be aligned.
        float value = 0;
        std::memcpy(&value, static_cast<const std::byte*>(floats) + k * sizeof value, sizeof value);
        static_cast<cl_half*>(halves)[k] = cl_half_from_float(value, CL_HALF_RTE);
    }
}

bool IsBoxWithin(const TensorShape& whole, const TensorShape& shape, const unsigned* origin)
{
    bool fits = origin && shape.GetNumDimensions() == whole.GetNumDimensions();
    for (unsigned axis = 0; fits && axis < whole.GetNumDimensions(); ++axis)
        fits = std::uint64_t{origin[axis]} + shape[axis] <= whole[axis];
    return fits;
}

const KernelTensor& KernelTensor::Of(const ITensorHandle& handle)
{
    const auto* tensor = dynamic_cast<const KernelTensor*>(&handle);
    if (!tensor)
        throw InvalidArgumentException("GpuAcc takes only the handles of its own two factories");
    return *tensor;
}

const std::shared_ptr<Queue>& ClMemoryManager::Open(const Settings& settings)
{
    if (!m_Queue)
        m_Queue = std::make_shared<Queue>(settings);
    return m_Queue;
}

MemoryRequirements ClMemoryManager::GetRequirements(const ITensorHandle& handle) const
{
    return {AsRoot<const ClTensorHandle>(handle).GetStoredBytes(), Alignment};
}

void ClMemoryManager::Reserve(std::uint64_t bytes) { m_Reserved = std::max(m_Reserved, bytes); }

void ClMemoryManager::Acquire()
{
    if (m_Arena && m_Acquired >= m_Reserved)
        return;
    // Free the old arena first, so that the device need not hold both. If the allocation fails, the reservation is
    // dropped.
    const std::uint64_t wanted = std::exchange(m_Reserved, m_Acquired);
    Release();
    m_Arena = Open()->Allocate(wanted, CL_MEM_READ_WRITE);
    m_Acquired = m_Reserved = wanted;
}

void ClMemoryManager::Release()
{
    m_Arena = nullptr;
    m_Acquired = 0;
}

Place ClMemoryManager::GetRange(std::uint64_t offset, std::uint64_t bytes) const
{
    if (!m_Arena || offset > m_Acquired || bytes > m_Acquired - offset || offset % Alignment != 0)
        throw InvalidArgumentException(
            Format("{} bytes at offset {} are misaligned, or lie outside the {} acquired", bytes, offset, m_Acquired));
    return {m_Arena.get(), offset};
}

void ClMemoryManager::Bind(ITensorHandle& handle, std::uint64_t offset)
{
    auto& own = AsRoot<ClTensorHandle>(handle);
    own.BindTo(*this, GetRange(offset, own.GetStoredBytes()).offset);
}

void ClMemoryManager::BindScratch(IWorkload& workload, std::uint64_t offset)
{
    Place place = GetRange(offset, workload.GetMemoryRequirements().value_or(MemoryRequirements{}).size);
    workload.SetScratch(&place);
}

const ITensorHandleFactory::FactoryId& ClTensorHandleFactory::GetIdStatic()
{
    static const FactoryId id = "Ulna/GpuAcc/TensorHandleFactory";
    return id;
}

std::unique_ptr<ITensorHandle> ClTensorHandleFactory::CreateTensorHandle(const TensorInfo& info) const
{
    return CreateTensorHandle(info, DataLayout::NHWC);
}

std::unique_ptr<ITensorHandle> ClTensorHandleFactory::CreateTensorHandle(const TensorInfo& info,
                                                                         DataLayout layout) const
{
    return std::make_unique<ClTensorHandle>(m_Manager, nullptr, info, info, layout, std::weak_ptr<HostMemoryManager>(),
                                            0U);
}

std::unique_ptr<ITensorHandle> ClTensorHandleFactory::CreateSubTensorHandle(ITensorHandle& parent,
                                                                            const TensorShape& shape,
                                                                            const unsigned* origin) const
{
    auto* own = dynamic_cast<ClTensorHandle*>(&parent);
    if (!own || !IsBoxWithin(parent.GetShape(), shape, origin))
        return nullptr;
    TensorInfo info = own->GetInfo();
    info.SetShape(shape);
    return std::make_unique<ClTensorHandle>(m_Manager, own, info, own->GetShadow(), shape, origin);
}

std::unique_ptr<ITensorHandle> ClTensorHandleFactory::CreateStridedHandle(ITensorHandle* parent, const TensorInfo& info,
                                                                          const ByteStrides& strides) const
{
    auto* own = dynamic_cast<ClTensorHandle*>(parent);
    if (parent && !own)
        return nullptr;
    return std::make_unique<ClTensorHandle>(m_Manager, own, info, own ? &own->GetShadow() : nullptr, info, strides, 0U);
}

} // namespace ulna::opencl
