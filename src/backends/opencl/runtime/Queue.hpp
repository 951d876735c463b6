#pragma once

#include "runtime/Device.hpp"
#include "runtime/Options.hpp"
#include "runtime/WorkGroups.hpp"

namespace ulna::opencl
{

/// A location in a device buffer.
struct Place
{
    cl_mem buffer = nullptr;
    std::uint64_t offset = 0;
};

/// A range of host memory that a kernel is about to use.
struct HostRange
{
    const std::byte* begin;
    std::uint64_t bytes;
    unsigned elementSize;
    bool isWritten;
};

/// The record behind Kernel::Fault(): whether there is a fault, its axis, and the two halves of its index.
struct FaultBuffer
{
    using Words = std::array<std::int32_t, 4>;

    Owned<cl_mem> buffer;
    std::function<std::string(int axis, std::int64_t index)> explain;
    Words words = {};
};

/// One engine's in-order command queue, and the host memory that its commands have on loan.
///
/// OpenCL lets a driver cache host memory from the moment that a buffer is created over it, and forbids overlapping
/// buffers. So each *loan* is a separate buffer that lasts only until the CPU next needs that memory. The device can
/// then never see a stale copy of what the CPU writes between loans.
class Queue
{
public:
    /// Throws as Options and Device::Choose() do. It calls on the device only when it is first used.
    explicit Queue(const Settings& settings);
    Queue(const Queue&) = delete;
    Queue& operator=(const Queue&) = delete;
    ~Queue();

    const Options& GetOptions() const { return m_Options; }
    const Device& GetDevice() const { return m_Device; }
    bool SharesMemory() const { return m_Options.sharedMemory && m_Device.SharesMemory(); }
    WorkGroups& GetWorkGroups() { return m_WorkGroups; }
    cl_command_queue Get();

    /// With `content`, it holds a copy of that, and any queue may use it at once.
    Owned<cl_mem> Allocate(std::uint64_t bytes, cl_mem_flags access, const void* content = nullptr) const;

    /// Ends all loans if one of them conflicts with the range. Call it for all of a kernel's ranges before calling
    /// Borrow() for any.
    void MakeRoom(const HostRange& range);
    /// Lends the range to the device until the next Wait(), and returns where it begins. Borrow the written ranges
    /// first.
    Place Borrow(const HostRange& range);
    /// Makes the next Wait() read the record.
    void Watch(std::shared_ptr<FaultBuffer> fault);

    /// Starts the queued work. It waits for that work only if it has memory on loan or may report a fault, and throws
    /// any such fault.
    void Synchronize();
    /// Waits for all commands and ends the loans, even if it throws.
    void Wait();
    /// Waits if any of this memory is on loan.
    void Reclaim(const std::byte* begin, std::uint64_t bytes);

private:
    struct Loan
    {
        HostRange range;
        Owned<cl_mem> buffer;
    };

    const Loan* FindLoan(const HostRange& range) const;
    void FetchResults();

    Options m_Options;
    const Device& m_Device;
    WorkGroups m_WorkGroups;
    Owned<cl_command_queue> m_Queue;
    std::vector<Loan> m_Loans;
    std::vector<std::shared_ptr<FaultBuffer>> m_Faults;
    std::string m_Fault; ///< The first that was found, until Synchronize() throws it.
};

} // namespace ulna::opencl
