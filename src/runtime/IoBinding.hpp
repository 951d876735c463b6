#pragma once

#include "base/DmaBuf.hpp"
#include "runtime/memory/Buffer.hpp"
#include "runtime/memory/HandleTable.hpp"

namespace ulna
{

/// Where one of a plan's inputs or outputs meets the caller's buffer. It has two sets of handles, each with the
/// value's views: one imports the buffer, and the other has memory of its own for when a copy is the only way.
/// Workloads are switched from one to the other by handle replacement.
class IoBinding
{
public:
    /// `strides` are those of the buffers that this plan is for.
    IoBinding(const Schedule& schedule, ValueId value, PortSide side, const std::optional<ByteStrides>& strides,
              HandleTable& staging);
    IoBinding(const IoBinding&) = delete;
    IoBinding& operator=(const IoBinding&) = delete;
    ~IoBinding() = default;

    /// Notes a workload's port whose `value` is this terminal's or a view of it.
    void AddUse(IWorkload& workload, PortSide side, unsigned slot, ValueId value);
    /// Why every run copies, whatever the buffer's address. Empty if one can be imported.
    const std::string& GetUnsupportedReason() const { return m_UnsupportedReason; }
    ValueId GetValue() const { return m_Value; }

    /// Gives the staging handles their memory now if every run needs it, for workloads that keep its address.
    void Prepare();
    /// Imports the buffer or, for an input, copies it in. `overlapsInput` rules out writing to it during the run.
    void Begin(const Buffer& buffer, bool strict, bool overlapsInput);
    /// Copies an output that was not written in place.
    void Finish();
    /// Lets go of the buffer, after a run or a failure.
    void End() noexcept;

    /// The handle under which `value` is now in use.
    ITensorHandle& GetHandle(ValueId value) { return m_UsesImported ? m_Imported[value] : m_Staging[value]; }

private:
    struct Use
    {
        IWorkload* workload;
        PortSide side;
        unsigned slot;
        ValueId value;
    };

    const char* Import(const Buffer& buffer);
    std::byte* AddressOf(const Buffer& buffer);
    void Switch(bool toImported);
    void AllocateStaging();
    void Copy();
    [[noreturn]] void Refuse(const char* reason) const;

    const Schedule& m_Schedule;
    ValueId m_Value;
    PortSide m_Side;
    TensorInfo m_Info;
    ByteStrides m_BufferStrides;
    bool m_BufferIsDense;
    MemorySourceFlags m_Flags = 0;
    std::string m_UnsupportedReason;

    HandleTable& m_Staging;
    HandleTable m_Imported;
    std::vector<Use> m_Uses;
    bool m_UsesImported = false;
    bool m_StagingAllocated = false;
    OwnedTensor m_Bounce; ///< Between a buffer with gaps and a handle that cannot be mapped.

    // For the length of one run.
    ITensorHandle* m_Holding = nullptr;
    std::byte* m_Address = nullptr;                   ///< Of the first element, if the run copies.
    std::optional<platform::DmaBufMapping> m_Mapping; ///< The CPU has access for as long as it lives.
};

} // namespace ulna
