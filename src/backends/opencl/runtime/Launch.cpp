#include "runtime/Launch.hpp"

#include "Text.hpp"
#include "runtime/Cache.hpp"
#include "runtime/Memory.hpp"

#include <algorithm>

namespace ulna::opencl
{
namespace
{

Packed PackDensely(const ConstantPtr& constant)
{
    const auto read = [constant] {
        const std::shared_ptr<const void> elements = constant->Read();
        const auto* first = static_cast<const std::byte*>(elements.get());
        return Bytes(first, first + constant->GetInfo().GetNumBytes());
    };
    return {constant->GetInfo().GetDataType(), read, {constant}, "dense"};
}

const KernelTensor& TensorOf(const Operand& operand, const QueueDescriptor& handles)
{
    return KernelTensor::Of(*(operand.side == PortSide::Input ? handles.m_Inputs : handles.m_Outputs)[operand.slot]);
}

std::int64_t ReadClock(cl_event event, cl_profiling_info moment)
{
    cl_ulong nanoseconds = 0;
    ULNA_CL(GetEventProfilingInfo, event, moment, sizeof nanoseconds, &nanoseconds, nullptr);
    return static_cast<std::int64_t>(nanoseconds);
}

} // namespace

Launch::Launch(Kernel kernel, Queue& queue)
    : m_Description(std::move(kernel)), m_Queue(&queue), m_Limits(queue.GetDevice().GetDeviceLimits()),
      m_GroupSize(m_Description.GetGroupSize())
{
    const Device& device = queue.GetDevice();
    const std::string source = m_Description.GetSource();
    const std::string function = "ulna_" + m_Description.GetName();
    m_Kernel.reset(ULNA_CL_MAKE(CreateKernel, GetProgram(device, source, queue.GetOptions().cache), function.c_str()));
    ULNA_CL(GetKernelWorkGroupInfo, m_Kernel.get(), device.GetId(), CL_KERNEL_WORK_GROUP_SIZE,
            sizeof m_Limits.groupItems, &m_Limits.groupItems, nullptr);
    if (m_GroupSize[0] > 0)
        return;
    std::string key = queue.GetWorkGroups().MakeKey(source, m_Description.GetItems());
    const std::optional<Range> tuned = queue.GetWorkGroups().FindTuned(key, m_Limits);
    m_GroupSize = tuned.value_or(WorkGroups::Guess(m_Description.GetItems(), m_Limits));
    if (!tuned && queue.GetOptions().tuning > 0)
        m_TuningKey = std::move(key);
}

bool Launch::FitsDevice() const { return Fits(m_GroupSize, m_Limits); }

cl_mem Launch::Upload(const Packed& packed, WeightStore& weights)
{
    const auto upload = [&]() -> WeightStore::Packed {
        Bytes bytes = packed.pack();
        if (packed.asHalves)
        {
            Bytes halves(bytes.size() / 2);
            NarrowToHalves(bytes.data(), bytes.size() / sizeof(float), halves.data());
            bytes = std::move(halves);
        }
        return m_Queue->Allocate(bytes.size(), CL_MEM_READ_ONLY, bytes.data());
    };
    const std::string packing =
        Format("{} on device {}{}", packed.packing, m_Queue->GetDevice().GetIndex(), packed.asHalves ? ", halves" : "");
    const bool isShared = std::ranges::any_of(packed.sources, [](const ConstantPtr& source) { return bool(source); });
    m_Constants.push_back(isShared ? weights.Get(packed.sources, Compute::GpuAcc, packing, upload) : upload());
    return static_cast<cl_mem>(const_cast<void*>(m_Constants.back().get()));
}

void Launch::SetBuffer(cl_uint index, const Place& place, unsigned elementSize)
{
    const cl_ulong offset = place.offset / elementSize;
    ULNA_CL(SetKernelArg, m_Kernel.get(), index, sizeof(cl_mem), static_cast<const void*>(&place.buffer));
    ULNA_CL(SetKernelArg, m_Kernel.get(), index + 1, sizeof offset, &offset);
}

void Launch::Configure(WeightStore& weights, const std::string& layerName)
{
    cl_uint index = 0;
    for (const Kernel::Argument& argument : m_Description.GetArguments())
    {
        if (const auto* bytes = std::get_if<Bytes>(&argument.value))
        {
            ULNA_CL(SetKernelArg, m_Kernel.get(), index++, bytes->size(), bytes->data());
            continue;
        }
        if (const auto* packed = std::get_if<Packed>(&argument.value))
            SetBuffer(index, {Upload(*packed, weights)}, 1);
        else if (const auto* range = std::get_if<ScratchRange>(&argument.value))
            m_Moving.push_back({index, range->elementSize, nullptr, range->offset});
        else if (const auto* record = std::get_if<FaultRecord>(&argument.value))
        {
            const FaultBuffer::Words none = {};
            const auto explain = [layerName, inner = record->explain](int axis, std::int64_t found) {
                return Format("layer '{}': {}", layerName.c_str(), inner(axis, found));
            };
            m_Fault = std::make_shared<FaultBuffer>(
                FaultBuffer{m_Queue->Allocate(sizeof none, CL_MEM_READ_WRITE, none.data()), explain});
            SetBuffer(index, {m_Fault->buffer.get()}, 1);
        }
        else if (const Operand& operand = std::get<Operand>(argument.value); operand.info.GetNumElements() == 0)
            SetBuffer(index, {}, 1);
        else if (operand.constant)
            SetBuffer(index, {Upload(PackDensely(operand.constant), weights)}, 1);
        else
            m_Moving.push_back({index, GetDataTypeSize(operand.stored), &operand});
        index += 2;
    }
    // Put the outputs first, because Queue::Borrow() needs the written ranges first.
    std::ranges::partition(m_Moving, [](const Moving& m) { return m.operand && m.operand->side == PortSide::Output; });
    if (m_Description.GetGroupSize()[0] == 0)
    {
        cl_uint4 items = {};
        std::ranges::copy(m_Description.GetItems(), items.s);
        ULNA_CL(SetKernelArg, m_Kernel.get(), index, sizeof items, &items);
    }
}

void Launch::SetMoving(const QueueDescriptor& handles, const Place& scratch)
{
    for (const Moving& moving : m_Moving)
    {
        if (moving.operand)
            TensorOf(*moving.operand, handles).MakeRoom(moving.operand->side == PortSide::Output);
    }
    for (const auto& [index, elementSize, operand, scratchOffset] : m_Moving)
    {
        SetBuffer(index,
                  operand ? TensorOf(*operand, handles).Locate(operand->side == PortSide::Output)
                          : Place{scratch.buffer, scratch.offset + scratchOffset},
                  elementSize);
    }
}

std::int64_t Launch::Start(const Range& groupSize, bool isTimed)
{
    // OpenCL 1.2 has only whole groups.
    Range items = m_Description.GetItems();
    for (std::size_t axis = 0; axis < items.size(); ++axis)
        items[axis] = (items[axis] + groupSize[axis] - 1) / groupSize[axis] * groupSize[axis];
    cl_event event = nullptr;
    ULNA_CL(EnqueueNDRangeKernel, m_Queue->Get(), m_Kernel.get(), 3, nullptr, items.data(), groupSize.data(), 0,
            nullptr, isTimed ? &event : nullptr);
    if (!isTimed)
        return 0;
    const Owned<cl_event> owner(event);
    ULNA_CL(WaitForEvents, 1, &event);
    return ReadClock(event, CL_PROFILING_COMMAND_END) - ReadClock(event, CL_PROFILING_COMMAND_START);
}

std::int64_t Launch::Enqueue(const QueueDescriptor& handles, const Place& scratch, bool isTimed)
{
    SetMoving(handles, scratch);
    if (m_Fault)
        m_Queue->Watch(m_Fault);
    if (!m_TuningKey.empty())
    {
        // Tuning waits until now, because only now do the inputs hold real data.
        WorkGroups& groups = m_Queue->GetWorkGroups();
        const std::optional<Range> known = groups.FindTuned(m_TuningKey, m_Limits);
        m_GroupSize = known ? *known
                            : groups.Tune(m_TuningKey, m_Description.GetItems(), m_Limits,
                                          [this](const Range& size) { return Start(size, true); });
        m_TuningKey.clear();
    }
    return Start(m_GroupSize, isTimed);
}

} // namespace ulna::opencl
