#include <ulna/backends/HostMemory.hpp>

#include "base/DmaBuf.hpp"
#include "base/Format.hpp"
#include "base/Platform.hpp"
#include "tensor/Layout.hpp"
#include "tensor/Strides.hpp"

#include <ulna/compute/SubTensorInfo.hpp>

#include <limits>

namespace ulna
{
namespace
{

using platform::DmaBufMapping;

/// Brackets the CPU's access to a DmaBuf. For other memory, the mapping is null.
class ScopedCpuAccess
{
public:
    ScopedCpuAccess(DmaBufMapping* mapping, DmaBufMapping::Access access) : m_Mapping(mapping), m_Access(access)
    {
        if (m_Mapping)
            m_Mapping->BeginAccess(m_Access);
    }
    ~ScopedCpuAccess()
    {
        if (m_Mapping)
            m_Mapping->EndAccess(m_Access);
    }
    ScopedCpuAccess(const ScopedCpuAccess&) = delete;
    ScopedCpuAccess& operator=(const ScopedCpuAccess&) = delete;

private:
    DmaBufMapping* m_Mapping;
    DmaBufMapping::Access m_Access;
};

/// Whether a layout's strides or size may differ from the tensor's dense ones.
bool NeedsLayout(const TensorInfo& info)
{
    return info.GetNumElements() == 0 || info.GetDataType() == DataType::QSymmS4;
}

/// Out of line, so that Map() stays small: each layer of each run calls it several times.
[[noreturn, gnu::noinline]] void ThrowNoMemory(const TensorInfo& info)
{
    Throw<RuntimeException>("a handle for {} has no memory: allocate, bind or import some first", info);
}

} // namespace

HostTensorHandle::HostTensorHandle(const TensorInfo& info, DataLayout layout, std::weak_ptr<HostMemoryManager> manager,
                                   MemorySourceFlags importFlags)
    : m_Info(info), m_Order(layout), m_ImportFlags(importFlags), m_Manager(std::move(manager))
{
    if (NeedsLayout(info))
        UpdateLayout();
}

HostTensorHandle::HostTensorHandle(HostTensorHandle* parent, const TensorInfo& info, const ByteStrides& strides,
                                   MemorySourceFlags importFlags)
    : m_Info(info), m_Parent(parent), m_Root(parent ? parent->m_Root : this), m_ImportFlags(parent ? 0 : importFlags)
{
    const std::uint64_t offset = parent ? parent->GetOffset() : 0;
    const std::uint64_t size = parent ? parent->GetRootBytes() : SpanBytes(info, strides);
    m_Geometry = {strides, offset, size};
    // Making the layout checks the strides, and that the elements lie within the root.
    if (!IsDense(info, strides) || NeedsLayout(info) || offset + info.GetNumBytes() > size)
        UpdateLayout();
    // Lock the parent's padding, because the offset computed above would not follow a change in it.
    if (parent && parent->m_Layout)
        parent->m_Layout->set_lock_paddings(true);
    else if (parent)
        parent->m_IsPaddingLocked = true;
}

HostTensorHandle::HostTensorHandle(HostTensorHandle& parent, const TensorShape& shape, const unsigned* origin)
    : m_Info(parent.m_Info), m_Parent(&parent), m_Root(parent.m_Root), m_Frame(parent.m_Frame)
{
    // Attach the box to the outermost frame. A SubTensorInfo asks its parent on every call, so a chain of them would
    // make Map() slower with each level.
    compute::Coordinates position = ToCoordinates(shape, origin);
    if (const auto* box = dynamic_cast<const compute::SubTensorInfo*>(&parent.GetLayout()))
    {
        for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
            position.set(axis, position[axis] + box->coords()[axis]);
    }
    m_Layout = std::make_unique<compute::SubTensorInfo>(&m_Frame->GetLayout(), ToLayoutShape(shape), position);
    m_Info.SetShape(shape);
}

HostTensorHandle::~HostTensorHandle() { HostTensorHandle::Unimport(); }

ByteStrides HostTensorHandle::GetByteStrides() const
{
    if (m_Geometry)
        return m_Geometry->strides;
    if (!m_Layout)
        return DenseStrides(m_Info);
    ByteStrides strides = {};
    const unsigned rank = m_Info.GetNumDimensions();
    for (unsigned axis = 0; axis < rank; ++axis)
        strides[axis] = static_cast<std::int64_t>(m_Layout->strides_in_bytes()[rank - 1 - axis]);
    return strides;
}

TensorShape HostTensorHandle::GetStrides() const
{
    const ByteStrides strides = GetByteStrides();
    TensorShape narrow;
    for (unsigned axis = 0; axis < m_Info.GetNumDimensions(); ++axis)
    {
        const bool unused = m_Info.GetShape()[axis] <= 1;
        narrow.Append(unused && strides[axis] > std::numeric_limits<unsigned>::max() ? 0 : strides[axis]);
    }
    return narrow;
}

void HostTensorHandle::Resize(const TensorShape& shape, const ByteStrides& strides, const unsigned* origin)
{
    if (shape.GetNumDimensions() != m_Info.GetNumDimensions())
        Throw<InvalidArgumentException>("a handle for {} cannot be resized to {}", m_Info, shape);
    m_Info.SetShape(shape);
    Geometry& geometry = m_Geometry ? *m_Geometry : m_Geometry.emplace();
    geometry.strides = strides;
    geometry.offset = m_Parent ? m_Parent->GetOffset() : 0;
    std::uint64_t denseBytes = GetDataTypeSize(m_Info.GetDataType());
    m_IsKnownDense = m_Info.GetDataType() != DataType::QSymmS4;
    for (unsigned axis = shape.GetNumDimensions(); axis-- > 0; denseBytes *= shape[axis])
    {
        const auto stride = static_cast<std::uint64_t>(strides[axis]);
        m_IsKnownDense = m_IsKnownDense && (stride == denseBytes || shape[axis] == 1);
        geometry.offset += origin ? origin[axis] * stride : 0;
    }
    geometry.rootBytes = m_Parent ? m_Parent->GetRootBytes() : m_IsKnownDense ? denseBytes : SpanBytes(m_Info, strides);
    m_Layout.reset();
    m_Frame = this;
    if (m_Own && geometry.rootBytes > m_OwnBytes)
        m_Own.reset();
}

compute::ITensorInfo& HostTensorHandle::UpdateLayout() const
{
    if (m_Layout)
        return *m_Layout;
    m_Layout = std::make_unique<compute::TensorInfo>(
        m_Geometry ? MakeStridedLayout(m_Info, m_Geometry->strides, m_Geometry->offset, m_Geometry->rootBytes)
                   : MakeDenseLayout(m_Info, m_Order));
    if (m_IsPaddingLocked)
        m_Layout->set_lock_paddings(true);
    return m_Layout->set_is_resizable(!m_IsPaddingFixed);
}

std::uint64_t HostTensorHandle::GetOffset() const
{
    return m_Geometry ? m_Geometry->offset : m_Layout ? m_Layout->offset_first_element_in_bytes() : 0;
}

std::uint64_t HostTensorHandle::GetRootBytes() const
{
    return m_Geometry ? m_Geometry->rootBytes : m_Layout ? m_Layout->total_size() : m_Info.GetNumBytes();
}

/// Forbids further padding, because memory now has the layout's size.
void HostTensorHandle::FixPadding()
{
    m_IsPaddingFixed = true;
    if (m_Layout)
        m_Layout->set_is_resizable(false);
}

void HostTensorHandle::Manage()
{
    if (m_Parent)
        return;
    if (m_Manager.expired())
        throw RuntimeException("this tensor handle is not memory-managed, or its memory manager is gone");
    FixPadding();
}

void HostTensorHandle::Allocate()
{
    if (m_Parent || m_Own || m_BoundTo)
        return;
    // A handle that has outgrown its memory is likely to grow again.
    const std::uint64_t bytes = std::max(GetRootBytes(), m_OwnBytes + m_OwnBytes / 2);
    m_Own = platform::Allocate(bytes);
    m_OwnBytes = bytes;
    FixPadding();
}

std::byte* HostTensorHandle::GetFirstElement() const
{
    const HostTensorHandle& root = *m_Root;
    std::byte* base = root.m_Imported;
    if (!base && root.m_BoundTo && root.m_BoundTo->GetArena())
        base = root.m_BoundTo->GetArena() + root.m_ArenaOffset;
    if (!base)
        base = static_cast<std::byte*>(root.m_Own.get());
    if (!base)
        ThrowNoMemory(m_Info);
    return base + GetOffset();
}

const void* HostTensorHandle::Map(bool /*blocking*/) const
{
    // A map does not say whether it is to read or to write.
    if (DmaBufMapping* mapping = m_Root->m_Mapping.get())
        mapping->BeginAccess(mapping->GetFullAccess());
    return GetFirstElement();
}

void HostTensorHandle::Unmap() const
{
    if (DmaBufMapping* mapping = m_Root->m_Mapping.get())
        mapping->EndAccess(mapping->GetFullAccess());
}

void HostTensorHandle::CopyInFrom(const void* memory)
{
    if (!memory && m_Info.GetNumElements() > 0)
        Throw<InvalidArgumentException>("cannot copy {} from a null pointer", m_Info);
    DmaBufMapping* mapping = m_Root->m_Mapping.get();
    if (mapping && !mapping->IsWritable())
        Throw<RuntimeException>("cannot write to a handle for {}: its descriptor is read-only", m_Info);
    // Unless the whole buffer is overwritten, sync it for reading too. The bytes around the elements share cache lines
    // with them, and must be current when those lines are written back.
    const bool writesAll = !m_Parent && GetRootBytes() == m_Info.GetNumBytes();
    const ScopedCpuAccess access(mapping, writesAll ? DmaBufMapping::Access::Write : DmaBufMapping::Access::ReadWrite);
    CopyStrided(m_Info, mapping ? GetFirstElement() : Map(), GetByteStrides(), memory, DenseStrides(m_Info));
}

void HostTensorHandle::CopyOutTo(void* memory) const
{
    if (!memory && m_Info.GetNumElements() > 0)
        Throw<InvalidArgumentException>("cannot copy {} to a null pointer", m_Info);
    DmaBufMapping* mapping = m_Root->m_Mapping.get();
    const ScopedCpuAccess access(mapping, DmaBufMapping::Access::Read);
    CopyStrided(m_Info, memory, DenseStrides(m_Info), mapping ? GetFirstElement() : Map(), GetByteStrides());
}

const char* HostTensorHandle::WhyNotImportable(const void* memory, MemorySource source) const
{
    if (!CheckFlag(m_ImportFlags & Combine(MemorySource::Malloc, MemorySource::DmaBuf), source))
        return "the handle does not take memory from that source";
    if (!memory)
        return "the pointer is null";
    if (source == MemorySource::DmaBuf)
    {
        const bool fits = platform::GetDescriptorSize(*static_cast<const int*>(memory)) >= GetRootBytes();
        return fits ? nullptr : "the descriptor is not open, or its buffer is too small";
    }
    const bool aligned = reinterpret_cast<std::uintptr_t>(memory) % GetDataTypeSize(m_Info.GetDataType()) == 0;
    return aligned ? nullptr : "the address is not a multiple of the element size";
}

bool HostTensorHandle::CanBeImported(void* memory, MemorySource source) { return !WhyNotImportable(memory, source); }

bool HostTensorHandle::Import(void* memory, MemorySource source)
{
    if (const char* reason = WhyNotImportable(memory, source))
        Throw<MemoryImportException>("cannot import memory for {}: {}", m_Info, reason);
    auto* base = static_cast<std::byte*>(memory);
    std::unique_ptr<DmaBufMapping> mapping;
    if (source == MemorySource::DmaBuf && GetRootBytes() > 0)
    {
        mapping = std::make_unique<DmaBufMapping>(*static_cast<const int*>(memory), GetRootBytes(),
                                                  DmaBufMapping::Descriptor::Duplicate);
        base = mapping->GetMemory();
    }
    if (!base)
        Throw<MemoryImportException>("cannot import memory for {}: the descriptor cannot be mapped", m_Info);
    Unimport();
    m_Imported = base;
    m_Mapping = std::move(mapping);
    FixPadding();
    return true;
}

void HostTensorHandle::Unimport()
{
    m_Mapping.reset();
    m_Imported = nullptr;
}

} // namespace ulna
