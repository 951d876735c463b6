#include "runtime/IoBinding.hpp"

#include "base/Format.hpp"
#include "base/Platform.hpp"
#include "runtime/Transfers.hpp"
#include "tensor/Strides.hpp"

#include <ulna/backends/HostMemory.hpp>

namespace ulna
{

IoBinding::IoBinding(const Schedule& schedule, PortSide side, std::size_t index, const BufferStrides& buffers,
                     HandleTable& staging)
    : m_Schedule(schedule), m_Side(side), m_Index(index),
      m_Value((side == PortSide::Input ? schedule.graph.inputs : schedule.graph.outputs)[index]),
      m_Info(schedule.graph.values[m_Value].info),
      m_HandlesAreDense(IsDense(m_Info, schedule.storage[m_Value].strides)), m_Staging(staging),
      m_Imported(schedule, true)
{
    Resize(buffers);
    const Storage& storage = schedule.storage[m_Value];
    const ITensorHandleFactory& factory = *storage.source->factory;
    m_Flags = side == PortSide::Input ? factory.GetImportFlags() : factory.GetExportFlags();
    if (m_Flags == 0)
        m_UnsupportedReason =
            Format("the handle factory {} cannot {}", factory.GetId(), side == PortSide::Input ? "import" : "export");
    else if (storage.isPadded)
        m_UnsupportedReason = "the backend needs padding around it";
    else if (!m_BufferIsDense && storage.strides != m_BufferStrides)
        m_UnsupportedReason = "the backend cannot take the buffer's strides";
}

void IoBinding::Resize(const BufferStrides& buffers)
{
    const auto& strides = m_Side == PortSide::Input ? buffers.inputs : buffers.outputs;
    const std::optional<ByteStrides> own = m_Index < strides.size() ? strides[m_Index] : std::nullopt;
    m_BufferIsDense = !own;
    m_BufferStrides = own ? *own : DenseStrides(m_Info);
    m_StagingAllocated = false;
    m_Bounce = {};
}

ByteStrides IoBinding::GetHandleStrides() const { return m_HandlesAreDense ? DenseStrides(m_Info) : m_BufferStrides; }

void IoBinding::AddUse(IWorkload& workload, PortSide side, unsigned slot, ValueId value)
{
    m_Uses.push_back({&workload, side, slot, value});
    if (m_UnsupportedReason.empty() && !workload.SupportsTensorHandleReplacement())
        m_UnsupportedReason = Format("the workload of '{}' cannot replace its tensor handles", workload.GetName());
}

void IoBinding::Prepare()
{
    if (!m_UnsupportedReason.empty())
        AllocateStaging();
}

void IoBinding::AllocateStaging()
{
    if (!m_StagingAllocated)
        m_Staging[m_Value].Allocate();
    m_StagingAllocated = true;
}

void IoBinding::Refuse(const char* reason) const
{
    const std::string& name = m_Schedule.graph.values[m_Value].name.Get();
    if (m_Side == PortSide::Input)
        Throw<MemoryImportException>("the buffer of input '{}' cannot be imported: {}", name, reason);
    Throw<MemoryExportException>("output '{}' cannot be exported to its buffer: {}", name, reason);
}

std::byte* IoBinding::AddressOf(const Buffer& buffer)
{
    if (buffer.source == MemorySource::Malloc)
        return static_cast<std::byte*>(const_cast<void*>(buffer.memory)) + buffer.offset;
    if (buffer.source != MemorySource::DmaBuf)
        Refuse("the backend does not take memory from that source, and the CPU cannot reach it");
    if (!m_Mapping)
    {
        const int descriptor = *static_cast<const int*>(buffer.memory);
        const std::uint64_t bytes = buffer.offset + buffer.span;
        if (platform::GetDescriptorSize(descriptor) < bytes)
            Refuse("the descriptor is not open, or its buffer is too small");
        using Mapping = platform::DmaBufMapping;
        const bool writes = m_Side == PortSide::Output;
        m_Mapping.emplace(descriptor, bytes, Mapping::Descriptor::Borrow);
        if (!m_Mapping->GetMemory() || (writes && !m_Mapping->IsWritable()))
            Refuse(writes ? "the descriptor cannot be mapped for writing" : "the descriptor cannot be mapped");
        // An output is mapped for reading too: later layers may read it in place, and the padding between its rows must
        // keep its bytes.
        m_Mapping->BeginAccess(writes ? Mapping::Access::ReadWrite : Mapping::Access::Read);
    }
    return m_Mapping->GetMemory() + buffer.offset;
}

/// Returns null on success, and otherwise the reason why the buffer cannot be imported.
const char* IoBinding::Import(const Buffer& buffer)
{
    if (!m_UnsupportedReason.empty())
        return m_UnsupportedReason.c_str();
    ITensorHandle& handle = m_Imported[m_Value];
    const bool takesAddresses = CheckFlag(m_Flags, MemorySource::Malloc);
    // A handle does not know whether it will be written to, or when a run ends. So a DMA-BUF that the CPU will access
    // is mapped, checked and synchronized here. Only a device's own handle is given the raw descriptor.
    const bool isMappedHere = buffer.source == MemorySource::DmaBuf && takesAddresses &&
                              (m_Side == PortSide::Output || dynamic_cast<HostTensorHandle*>(&handle));
    const bool asItIs = buffer.source != MemorySource::Malloc && CheckFlag(m_Flags, buffer.source) &&
                        buffer.offset == 0 && !isMappedHere;
    if (!(asItIs && TryImport(handle, buffer.memory, buffer.source)) &&
        !(takesAddresses && TryImport(handle, AddressOf(buffer), MemorySource::Malloc)))
        return takesAddresses ? "its address is not aligned as the backend needs"
                              : "the backend does not take its source";
    m_Holding = &handle;
    return nullptr;
}

void IoBinding::Switch(bool toImported)
{
    if (toImported == m_UsesImported)
        return;
    // Create any missing handles first, so that a failure cannot leave the workloads half switched.
    HandleTable& handles = toImported ? m_Imported : m_Staging;
    for (const Use& use : m_Uses)
        handles[use.value];
    for (const Use& use : m_Uses)
    {
        if (use.side == PortSide::Input)
            use.workload->ReplaceInputTensorHandle(&handles[use.value], use.slot);
        else
            use.workload->ReplaceOutputTensorHandle(&handles[use.value], use.slot);
    }
    m_UsesImported = toImported;
}

void IoBinding::Begin(const Buffer& buffer, bool strict, bool overlapsInput)
{
    if (buffer.span == 0)
    {
        AllocateStaging();
        return;
    }
    const char* reason = overlapsInput ? "it overlaps an input's" : Import(buffer);
    if (reason && strict && !buffer.isEngines)
        Refuse(reason);
    if (reason)
    {
        m_Address = AddressOf(buffer);
        AllocateStaging();
    }
    Switch(!reason);
    if (reason && (m_Side == PortSide::Input || m_IsUpdated))
        Copy(true);
}

void IoBinding::Finish()
{
    if (m_Address && m_Side == PortSide::Output)
        Copy(false);
}

void IoBinding::Copy(bool in)
{
    ITensorHandle& handle = m_Staging[m_Value];
    const auto copyDense = [&](void* memory) { in ? handle.CopyInFrom(memory) : handle.CopyOutTo(memory); };
    const auto copyStrided = [&](void* memory, const ByteStrides& strides) {
        in ? CopyStrided(m_Info, memory, strides, m_Address, m_BufferStrides)
           : CopyStrided(m_Info, m_Address, m_BufferStrides, memory, strides);
    };
    if (m_BufferIsDense)
        copyDense(m_Address);
    else if (m_Schedule.storage[m_Value].source->factory->SupportsMapUnmap())
    {
        copyStrided(handle.Map(), StridesOf(handle));
        handle.Unmap();
    }
    else
    {
        if (!m_Bounce.GetMemoryArea())
            m_Bounce = OwnedTensor(m_Info);
        if (!in)
            copyDense(m_Bounce.GetMemoryArea());
        copyStrided(m_Bounce.GetMemoryArea(), DenseStrides(m_Info));
        if (in)
            copyDense(m_Bounce.GetMemoryArea());
    }
}

void IoBinding::End() noexcept
{
    if (m_Holding)
        m_Holding->Unimport();
    m_Mapping.reset();
    m_Holding = nullptr;
    m_Address = nullptr;
}

} // namespace ulna
