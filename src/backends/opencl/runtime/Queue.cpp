#include "runtime/Queue.hpp"

#include "Text.hpp"

#include <algorithm>

namespace ulna::opencl
{
namespace
{

bool Overlaps(const HostRange& range, const std::byte* begin, std::uint64_t bytes)
{
    const std::less<> before;
    return before(begin, range.begin + range.bytes) && before(range.begin, begin + bytes);
}

} // namespace

Queue::Queue(const Settings& settings)
    : m_Options(settings), m_Device(Device::Choose(m_Options.device)), m_WorkGroups(m_Device, m_Options)
{}

Queue::~Queue()
{
    // No one is left to want the results, or to be told of a failure.
    if (m_Queue)
        Cl().Finish(m_Queue.get());
}

cl_command_queue Queue::Get()
{
    // Times are taken only for commands that ask for an event, which a plain run does not.
    constexpr cl_command_queue_properties properties = CL_QUEUE_PROFILING_ENABLE;
    if (!m_Queue)
        m_Queue.reset(ULNA_CL_MAKE(CreateCommandQueue, m_Device.GetContext(), m_Device.GetId(), properties));
    return m_Queue.get();
}

Owned<cl_mem> Queue::Allocate(std::uint64_t bytes, cl_mem_flags access, const void* content) const
{
    if (bytes > m_Device.GetMaxBufferBytes())
        throw RuntimeException(Format("out of memory: {} bytes are needed in one buffer, and {} allows {}", bytes,
                                      m_Device.GetName(), m_Device.GetMaxBufferBytes()));
    // OpenCL has no empty buffers.
    void* source = bytes > 0 ? const_cast<void*>(content) : nullptr;
    return Owned<cl_mem>(ULNA_CL_MAKE(CreateBuffer, m_Device.GetContext(), access | (source ? CL_MEM_COPY_HOST_PTR : 0),
                                      std::max<std::size_t>(bytes, 1), source));
}

const Queue::Loan* Queue::FindLoan(const HostRange& range) const
{
    const auto found = std::ranges::find_if(m_Loans, [&](const Loan& loan) {
        const std::less_equal<> atMost;
        return atMost(loan.range.begin, range.begin) &&
               atMost(range.begin + range.bytes, loan.range.begin + loan.range.bytes) &&
               (range.begin - loan.range.begin) % range.elementSize == 0 && (loan.range.isWritten || !range.isWritten);
    });
    return found == m_Loans.end() ? nullptr : &*found;
}

void Queue::MakeRoom(const HostRange& range)
{
    if (!FindLoan(range))
        Reclaim(range.begin, range.bytes);
}

Place Queue::Borrow(const HostRange& range)
{
    if (const Loan* loan = FindLoan(range))
        return {loan->buffer.get(), static_cast<std::uint64_t>(range.begin - loan->range.begin)};
    // An input may lie in pages that cannot be written.
    const cl_mem_flags flags = CL_MEM_USE_HOST_PTR | (range.isWritten ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY);
    Owned<cl_mem> buffer(
        ULNA_CL_MAKE(CreateBuffer, m_Device.GetContext(), flags, range.bytes, const_cast<std::byte*>(range.begin)));
    return {m_Loans.emplace_back(Loan{range, std::move(buffer)}).buffer.get(), 0};
}

void Queue::Watch(std::shared_ptr<FaultBuffer> fault)
{
    if (std::ranges::count(m_Faults, fault) == 0)
        m_Faults.push_back(std::move(fault));
}

void Queue::Synchronize()
{
    if (!m_Loans.empty() || !m_Faults.empty())
        Wait();
    else if (m_Queue)
        ULNA_CL(Flush, m_Queue.get());
    m_WorkGroups.Save();
    if (!m_Fault.empty())
        throw RuntimeException(std::exchange(m_Fault, {}));
}

void Queue::FetchResults()
{
    for (const Loan& loan : m_Loans)
    {
        // Only a map promises that the host's memory has what the device wrote.
        if (!loan.range.isWritten)
            continue;
        void* mapped = ULNA_CL_MAKE(EnqueueMapBuffer, Get(), loan.buffer.get(), cl_bool{CL_FALSE},
                                    cl_map_flags{CL_MAP_READ}, 0U, loan.range.bytes, 0U, nullptr, nullptr);
        ULNA_CL(EnqueueUnmapMemObject, Get(), loan.buffer.get(), mapped, 0, nullptr, nullptr);
    }
    static constexpr FaultBuffer::Words cleared = {};
    for (const std::shared_ptr<FaultBuffer>& fault : m_Faults)
    {
        cl_mem buffer = fault->buffer.get();
        ULNA_CL(EnqueueReadBuffer, Get(), buffer, CL_FALSE, 0, sizeof cleared, fault->words.data(), 0, nullptr,
                nullptr);
        ULNA_CL(EnqueueWriteBuffer, Get(), buffer, CL_FALSE, 0, sizeof cleared, cleared.data(), 0, nullptr, nullptr);
    }
}

void Queue::Wait()
{
    cl_command_queue queue = Get();
    std::exception_ptr failure;
    try
    {
        FetchResults();
    }
    catch (const RuntimeException&)
    {
        failure = std::current_exception();
    }
    const cl_int status = Cl().Finish(queue);
    const auto found = std::ranges::find_if(m_Faults, [](const auto& fault) { return fault->words[0] != 0; });
    const std::shared_ptr<FaultBuffer> fault = found == m_Faults.end() ? nullptr : *found;
    m_Loans.clear();
    m_Faults.clear();
    if (failure)
        std::rethrow_exception(failure);
    Check(status, "clFinish");
    if (fault && m_Fault.empty())
    {
        const auto [isSet, axis, low, high] = fault->words;
        m_Fault = fault->explain(axis, (std::int64_t{high} << 32) | static_cast<std::uint32_t>(low));
    }
}

void Queue::Reclaim(const std::byte* begin, std::uint64_t bytes)
{
    if (std::ranges::any_of(m_Loans, [&](const Loan& loan) { return Overlaps(loan.range, begin, bytes); }))
        Wait();
}

} // namespace ulna::opencl
