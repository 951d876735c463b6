#pragma once

#include "base/DmaBuf.hpp"
#include "runtime/memory/Buffer.hpp"
#include "runtime/memory/HandleTable.hpp"

namespace ulna
{

/// Connects one input or output of a plan to the caller's buffer.
///
/// It keeps two sets of tensor handles, each covering the value and its views. The *imported* set uses the caller's
/// buffer directly. The *staging* set has its own memory, for when the buffer has to be copied. Workloads are switched
/// between the two by replacing their handles.
class IoBinding
{
public:
    /// It serves input or output `index` of the graph. `buffers` has the strides that this plan is for.
    IoBinding(const Schedule& schedule, PortSide side, std::size_t index, const BufferStrides& buffers,
              HandleTable& staging);
    IoBinding(const IoBinding&) = delete;
    IoBinding& operator=(const IoBinding&) = delete;
    ~IoBinding() = default;

    /// Records a workload's port that uses this binding's value, or a view of it.
    void AddUse(IWorkload& workload, PortSide side, unsigned slot, ValueId value);
    /// Why every run must copy, whatever the buffer's address. Empty if a suitable buffer can be imported.
    const std::string& GetUnsupportedReason() const { return m_UnsupportedReason; }
    ValueId GetValue() const { return m_Value; }

    /// Follows a change in its value's shape or in its buffer's strides. The caller then resizes both sets of handles.
    void Resize(const BufferStrides& buffers);
    bool IsBufferDense() const { return m_BufferIsDense; }
    /// The buffer's strides if the plan's kernels take those, and otherwise dense ones.
    ByteStrides GetHandleStrides() const;
    /// Null if buffers are never imported.
    ITensorHandle* GetImportedHandle(ValueId value)
    {
        return m_UnsupportedReason.empty() ? &m_Imported[value] : nullptr;
    }

    /// For an output whose buffer already has some of its elements. If it is not imported, it is copied in as well.
    void SetUpdated() { m_IsUpdated = true; }
    bool IsUpdated() const { return m_IsUpdated; }

    /// Allocates the staging handles now if every run will need them, for workloads that cache their addresses.
    void Prepare();
    /// Imports the buffer or, failing that, copies an input into staging memory. If `overlapsInput` is set, the buffer
    /// must not be written during the run, and so is not imported.
    void Begin(const Buffer& buffer, bool strict, bool overlapsInput);
    /// Copies an output that was not written in place.
    void Finish();
    /// Releases the buffer. Call it after every run, including one that failed.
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
    void Copy(bool in);
    [[noreturn]] void Refuse(const char* reason) const;

    const Schedule& m_Schedule;
    PortSide m_Side;
    std::size_t m_Index;
    ValueId m_Value;
    const TensorInfo& m_Info; ///< The schedule's, which a resize changes.
    ByteStrides m_BufferStrides = {};
    bool m_BufferIsDense = true;
    bool m_HandlesAreDense;
    bool m_IsUpdated = false;
    MemorySourceFlags m_Flags = 0;
    std::string m_UnsupportedReason;

    HandleTable& m_Staging;
    HandleTable m_Imported;
    std::vector<Use> m_Uses;
    bool m_UsesImported = false;
    bool m_StagingAllocated = false;
    /// A dense intermediate copy, between a strided buffer and a handle that cannot be mapped.
    OwnedTensor m_Bounce;

    // These members are valid only during a run.
    ITensorHandle* m_Holding = nullptr;
    std::byte* m_Address = nullptr;                   ///< Of the first element, if the run copies.
    std::optional<platform::DmaBufMapping> m_Mapping; ///< The CPU has access for as long as it lives.
};

} // namespace ulna
