#include "backends/cpu/workloads/CpuWorkload.hpp"

#include "backends/common/Denormals.hpp"
#include "backends/cpu/dispatch/Candidates.hpp"
#include "backends/cpu/workloads/conv/WinogradChoice.hpp"
#include "base/Format.hpp"
#include "base/Platform.hpp"
#include "tensor/Half.hpp"

#include <ulna/backends/HostMemory.hpp>

#include <bit>
#include <typeinfo>

namespace ulna::cpu
{

namespace
{

/// Of one image of the head's result.
Size PixelsOf(const Layer& layer)
{
    const TensorShape& shape = PartsOf(layer)[0].GetOutputs()[0].info.GetShape();
    return Size{shape[1]} * (shape.GetNumDimensions() > 3 ? shape[2] : 1);
}

} // namespace

std::vector<float> ReadBias(const ConstantPtr& bias)
{
    if (!bias)
        return {};
    std::vector<float> floats(bias->GetInfo().GetNumElements());
    const std::shared_ptr<const void> memory = bias->Read();
    if (const auto* halves = static_cast<const std::uint16_t*>(memory.get());
        bias->GetInfo().GetDataType() == DataType::Float16)
        std::transform(halves, halves + floats.size(), floats.begin(), HalfToFloat);
    else
        std::copy_n(static_cast<const float*>(memory.get()), floats.size(), floats.begin());
    return floats;
}

bool TakesStrides(Strided strided, const TensorInfo& info, const ByteStrides& strides)
{
    if (strided == Strided::RowsOrSecondAxis)
    {
        const unsigned last = info.GetNumDimensions() - 1;
        TensorShape shape = info.GetShape();
        ByteStrides swapped = strides;
        std::swap(shape[1], shape[last]);
        std::swap(swapped[1], swapped[last]);
        return TakesStrides(Strided::Rows, info, strides) ||
               TakesStrides(Strided::Rows, {shape, info.GetDataType()}, swapped);
    }
    if (strided != Strided::Rows && strided != Strided::LongRows)
        return strided == Strided::AnyAxis;
    const Size size = GetDataTypeSize(info.GetDataType());
    unsigned rank = info.GetNumDimensions();
    while (strided == Strided::LongRows && rank > 0 && info.GetShape()[rank - 1] == 1)
        --rank;
    for (unsigned axis = 0; axis < rank; ++axis)
    {
        if (info.GetShape()[axis] != 1 &&
            (axis + 1 == rank ? strides[axis] != size : (strides[axis] & (size - 1)) != 0))
            return false;
    }
    return true;
}

CpuWorkload::CpuWorkload(const Setup& setup)
    : ReplaceableWorkload({setup.queue, setup.op.whole.GetOperation()}, setup.info), m_Kernels(setup.kernels),
      m_InputInfo(setup.op.Input(0).info), m_OutputInfo(setup.op.whole.GetOutputs()[0].info),
      m_KernelName(setup.candidate.name), m_Integers(setup.integers), m_Threads(setup.context.threads),
      m_Weights(setup.context.weights), m_PrefetchChain(setup.prefetchChain), m_StridedOutputs(setup.candidate.outputs),
      m_FlushRule(setup.op)
{
    for (unsigned slot = 0; slot < m_Data.m_Inputs.size(); ++slot)
        m_InputSlots.push_back({setup.candidate.StridedInput(setup.op, slot)});
    for (const unsigned slot : setup.op.unreadSlots)
        PackInput(slot);
    if (SuitsWinograd(setup.op.head) || SuitsLineWinograd(setup.op.head))
    {
        const Size pixels = PixelsOf(setup.op.whole);
        m_Method = {WinogradTileOf(setup), pixels / FarFactor + 1, pixels * FarFactor - 1};
    }
}

bool CpuWorkload::Resize(const Layer& layer)
{
    const bool isNew = std::exchange(m_State, State::Refused) == State::New;
    m_InputInfo.SetShape(PartsOf(layer)[0].GetInputs()[0].info.GetShape());
    m_OutputInfo.SetShape(layer.GetOutputs()[0].info.GetShape());
    if (!(isNew || (TakesHandles(layer) && KeepsMethod(layer))) || !Adapt(layer))
        return false;
    m_State = State::Adapted;
    return true;
}

bool CpuWorkload::TakesHandles(const Layer& layer) const
{
    const auto takes = [this](Strided strided, const Port& port, const ITensorHandle* handle) {
        if (strided == Strided::AnyAxis || port.constant || AsHost(handle).IsKnownDense())
            return true;
        const ByteStrides strides = AsHost(handle).GetByteStrides();
        return TakesStrides(strided, port.info, strides) || IsDense(port.info, strides);
    };
    for (std::size_t slot = 0; slot < m_InputSlots.size(); ++slot)
    {
        if (!takes(m_InputSlots[slot].strided, layer.GetInputs()[slot], m_Data.m_Inputs[slot]))
            return false;
    }
    for (std::size_t slot = 0; slot < m_Data.m_Outputs.size(); ++slot)
    {
        if (!takes(m_StridedOutputs, layer.GetOutputs()[slot], m_Data.m_Outputs[slot]))
            return false;
    }
    return true;
}

/// Asking the cost model takes several microseconds, so each answer also stands for the sizes around it.
bool CpuWorkload::KeepsMethod(const Layer& layer)
{
    if (!m_Method)
        return true;
    const Size pixels = PixelsOf(layer);
    if (pixels >= m_Method->leastPixels && pixels <= m_Method->mostPixels)
        return true;
    if (WinogradTileOf({FusedOp(layer), m_Kernels, m_Integers}) != m_Method->tile)
        return false;
    m_Method->leastPixels = std::min(m_Method->leastPixels, pixels / 2);
    m_Method->mostPixels = std::max(m_Method->mostPixels, pixels * 2);
    return true;
}

Precision CpuWorkload::GetPrecision() const
{
    if (m_Kernels.float16 && m_InputInfo.GetDataType() == DataType::Float16)
        return {.sums = DataType::Float16, .longestSum = LongFloat16Sum};
    return {};
}

std::optional<MemoryRequirements> CpuWorkload::GetMemoryRequirements()
{
    if (m_ScratchBytes == 0)
        return std::nullopt;
    return MemoryRequirements{static_cast<std::uint64_t>(m_ScratchBytes), platform::MemoryAlignment};
}

void CpuWorkload::PostAllocationConfigure()
{
    if (m_State == State::Refused)
        return;
    if (m_Scratch == m_OwnScratch.get() ? m_ScratchBytes > m_OwnScratchBytes : m_ScratchBytes > 0 && !m_Scratch)
    {
        m_OwnScratch = platform::Allocate(static_cast<std::uint64_t>(m_ScratchBytes));
        m_OwnScratchBytes = m_ScratchBytes;
        SetScratch(m_OwnScratch.get());
    }
    if (m_State == State::Configured)
        return;
    const DenormalMode keepsDenormals(false);
    if (!m_HasWeights)
    {
        m_FlushRule.Configure(*m_Weights);
        PackWeights();
        m_HasWeights = true;
    }
    Configure();
    m_State = State::Configured;
}

void CpuWorkload::Execute() const
{
    if (m_State != State::Configured)
        Throw<RuntimeException>("workload '{}' needs PostAllocationConfigure() before it runs", m_Name);
    const DenormalMode mode(m_FlushRule.Flushes());
    Run();
}

const HostTensorHandle& CpuWorkload::AsHost(const ITensorHandle* handle) const
{
    // Comparing the types is several times quicker than the cast.
    if (typeid(*handle) != typeid(HostTensorHandle) && !dynamic_cast<const HostTensorHandle*>(handle))
        Throw<InvalidArgumentException>("workload '{}' takes only CpuAcc's tensor handles", m_Name);
    return *static_cast<const HostTensorHandle*>(handle);
}

ByteStrides CpuWorkload::StridesOf(const ITensorHandle* handle, Size unit) const
{
    const ByteStrides bytes = AsHost(handle).GetByteStrides();
    const TensorShape shape = handle->GetShape();
    const int shift = std::countr_zero(static_cast<std::uint64_t>(unit));
    ByteStrides strides = {};
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        strides[axis] = shape[axis] == 1 ? 0 : bytes[axis] >> shift;
    return strides;
}

LoopNest CpuWorkload::LoopsAround(unsigned axis, Size unit) const
{
    TensorShape shape = m_InputInfo.GetShape();
    shape[axis] = 1;
    LoopNest loops(shape, {OutputStrides(unit), InputStrides(0, unit)});
    loops.SplitRows();
    return loops;
}

void CpuWorkload::PackInputsFrom(const FusedOp& op, std::size_t first)
{
    for (std::size_t index = first; index < op.slots.size(); ++index)
    {
        // In a fused layer, one slot may serve as a weight and as data.
        const ValueId value = op.Input(index).value;
        const auto takesAsData = [value](const Layer& part) {
            const std::vector<Port>& inputs = part.GetInputs();
            return inputs[0].value == value || (part.GetKind() == LayerKind::Binary && inputs[1].value == value);
        };
        m_InputSlots[op.Slot(index)].isRead = std::ranges::any_of(op.whole.GetParts(), takesAsData);
    }
}

std::shared_ptr<const void> CpuWorkload::Pack(Span<ConstantPtr> sources, const std::string& layout, Size bytes,
                                              const std::function<void(void*)>& fill) const
{
    return m_Weights->GetBlob(sources, {Compute::CpuAcc, Format("{} lanes {}", layout, m_Kernels.lanes)},
                              static_cast<std::uint64_t>(bytes), fill);
}

Size CpuWorkload::CountTasks(Size count, double cyclesEach) const
{
    const CpuModel& cpu = GetCpuModel();
    // Each thread gets several tasks, so that a quick thread can help a slow one. A little core takes more than twice
    // as long over a task, so tasks are halved if some threads must run on those.
    const double mostPerThread = cpu.littleCpus > 0 && Threads() > cpu.bigCpus ? 32 : 16;
    constexpr Size mostTasks = Size{1} << 22; // So that Split() can multiply it by a count.
    const double cycles = static_cast<double>(count) * cyclesEach;
    if (cycles > CyclesBetweenChecks * (Threads() == 1 ? 1 : mostPerThread * static_cast<double>(Threads())))
    {
        const double tasks =
            std::min(cycles / CyclesBetweenChecks + 1, static_cast<double>(std::min(count, mostTasks)));
        return std::min(count, RoundUp(static_cast<Size>(tasks), Threads()));
    }
    if (Threads() == 1 || cycles < cpu.leastSharedCycles)
        return std::min<Size>(count, 1);
    const double perThread = std::min(cycles / cpu.leastTaskCycles / static_cast<double>(Threads()), mostPerThread);
    return std::min(count, perThread < 1 ? static_cast<Size>(cycles / cpu.leastTaskCycles)
                                         : static_cast<Size>(perThread) * Threads());
}

} // namespace ulna::cpu
