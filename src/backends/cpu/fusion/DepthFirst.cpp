#include "backends/cpu/fusion/DepthFirst.hpp"

#include "backends/common/Denormals.hpp"
#include "backends/cpu/fusion/DepthFirstPlanner.hpp"
#include "backends/cpu/workloads/gemm/GemmLayer.hpp"

namespace ulna::cpu
{
namespace
{

class ChainWorkload final : public CpuWorkload
{
public:
    explicit ChainWorkload(const Setup& setup) : CpuWorkload(setup)
    {
        for (std::size_t part = 0; part < PartsOf(setup.op.whole).size();)
        {
            const FusedOp op(setup.op.whole, part);
            AddStep(op, std::exchange(part, op.end));
        }
        m_InputBytesAtFirst = m_Steps.front().shape.inputBytes;
        if (m_Steps.size() > 1)
            m_Progress.resize(static_cast<std::size_t>(Threads()));
    }

    std::string GetKernelName() const override
    {
        std::string name;
        for (const Step& step : m_Steps)
            name += (name.empty() ? "" : " > ") + step.layer->GetName();
        return name;
    }

private:
    struct Step
    {
        std::size_t head; ///< Among the parts.
        bool needsNoPadding;
        std::unique_ptr<RowLayer> layer;
        RowLayerShape shape;
        std::optional<unsigned> sideSlot;
        FlushRule flushRule;
        Size bufferOffset = 0; ///< Of the line buffer that it reads, in a thread's scratch.
    };

    /// The rows before `end` have been written. Row y lies at (y - origin) modulo the number of rows.
    struct LineBuffer
    {
        Size origin;
        Size end;
    };

    /// If a thread's next task starts where its last one ended, it keeps the rows in its line buffers.
    struct alignas(CacheLineBytes) Progress
    {
        Size next; ///< The row after its last one, counted through the whole batch.
        std::array<LineBuffer, MaxChainLength> buffers;
    };

    /// What the steps of one task share.
    struct Task
    {
        const std::array<OperandsOf<void>, MaxChainLength>& operands;
        Progress* progress;
        std::byte* scratch;
        Size image;
        DenormalMode& mode;
    };

    void AddStep(const FusedOp& op, std::size_t head)
    {
        const LayerKind kind = op.head.GetKind();
        std::optional<unsigned> side = op.residualSlot;
        std::size_t source = SourceOf(op.head);
        if (kind == LayerKind::Binary)
        {
            if (!m_Steps.empty())
                source = op.Slot(0) < m_Data.m_Inputs.size() ? 1 : 0;
            side = op.Slot(1 - source);
        }
        if (m_Steps.empty())
            m_SourceSlot = op.Slot(source);
        if (kind == LayerKind::Convolution)
            PackInputsFrom(op, 1);

        std::unique_ptr<RowLayer> layer;
        if (kind == LayerKind::Unary || kind == LayerKind::Binary)
            layer = MakeElementwiseRowLayer(*this, op, source);
        else if (kind == LayerKind::Pooling || IsDepthwise(op.head))
            layer = MakeWindowRowLayer(*this, op);
        else
            layer = std::make_unique<GemmLayer>(*this, op);
        const bool needsNoPadding = !m_Steps.empty() && kind == LayerKind::Convolution && !IsDepthwise(op.head);
        m_Steps.push_back(
            {head, needsNoPadding, std::move(layer), RowLayerShape(op.head, m_Kernels), side, FlushRule(op)});
    }

    bool Adapt(const Layer& layer) override
    {
        m_Batch = m_OutputInfo.GetShape()[0];
        m_Cycles = 0;
        Size scratch = 0;
        for (Step& step : m_Steps)
        {
            const Layer& head = PartsOf(layer)[step.head];
            if ((step.needsNoPadding && HasPadding(head)) || !step.layer->Adapt(head))
                return false;
            step.shape.Adapt(head);
            m_Cycles += step.shape.cyclesPerRow * static_cast<double>(step.shape.height);
            scratch = std::max(scratch, step.layer->ScratchEach());
        }
        for (auto step = m_Steps.begin() + 1; step != m_Steps.end(); ++step)
        {
            step->bufferOffset = RoundUp(scratch, CacheLineBytes);
            scratch = step->bufferOffset + step->shape.BufferBytes();
        }
        ReserveThreadScratch(scratch);
        return !HasOutgrownCuts(m_InputBytesAtFirst, m_Steps.front().shape.inputBytes, Threads());
    }

    void PackWeights() override
    {
        for (Step& step : m_Steps)
        {
            step.layer->PackWeights();
            step.flushRule.Configure(GetWeightStore());
        }
    }

    void Configure() override
    {
        const OperandStrides ends = StridesWith(std::nullopt, m_SourceSlot);
        for (std::size_t k = 0; k < m_Steps.size(); ++k)
        {
            OperandStrides strides = ends;
            if (const std::optional<unsigned> side = m_Steps[k].sideSlot)
                strides[Side] = InputStrides(*side, m_Steps[k].shape.elementBytes);
            if (k > 0)
                strides[Source] = m_Steps[k].shape.BufferStrides();
            if (k + 1 < m_Steps.size())
                strides[Result] = m_Steps[k + 1].shape.BufferStrides();
            m_Steps[k].layer->Configure(strides);
        }
    }

    /// Computes the rows [begin, end) of a step, a few at a time. Before each few, the earlier steps compute the input
    /// rows that those need.
    // NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than MaxChainLength.
    void Produce(const Task& task, std::size_t k, Size begin, Size end) const
    {
        const Step& step = m_Steps[k];
        const auto bufferOf = [&](std::size_t reader) { return task.scratch + m_Steps[reader].bufferOffset; };
        RowRange range = {task.operands[k], 0, 0, step.shape.inputHeight, 0, task.image, begin, begin, task.scratch};
        for (; range.begin < end; range.begin = range.end)
        {
            range.end = k == 0 ? end : std::min(end, range.begin + step.shape.rowsAtOnce);
            if (k + 1 < m_Steps.size())
            {
                const RowLayerShape& reader = m_Steps[k + 1].shape;
                const Size place = (range.begin - task.progress->buffers[k + 1].origin) % reader.bufferRows;
                range.end = std::min(range.end, range.begin + reader.bufferRows - place);
                range.operands.result = bufferOf(k + 1);
                range.resultShift = reader.BufferShift(task.image, range.begin, place);
            }
            if (k > 0)
            {
                const auto [first, last] = step.shape.InputRows(range.begin, range.end);
                LineBuffer& buffer = task.progress->buffers[k];
                if (buffer.end <= first)
                    buffer = {first, first};
                Produce(task, k - 1, buffer.end, last);
                buffer.end = std::max(buffer.end, last);
                const Size place = (first - buffer.origin) % step.shape.bufferRows;
                range.operands.source = bufferOf(k);
                range.sourceShift = step.shape.BufferShift(task.image, first, place);
                range.wrapRow = first - place + step.shape.bufferRows;
                range.wrapOffset = step.shape.bufferRows * step.shape.bufferRowStride;
            }
            task.mode.Set(step.flushRule.Flushes());
            step.layer->Compute(range);
        }
    }

    void Run() const override
    {
        std::array<OperandsOf<void>, MaxChainLength> operands; // NOLINT(cppcoreguidelines-pro-type-member-init)
        for (std::size_t k = 0; k < m_Steps.size(); ++k)
            operands[k] = OperandsWith(m_Steps[k].sideSlot, m_SourceSlot).As<void>();
        for (Progress& progress : m_Progress)
            progress.next = -1;
        const Size height = m_Steps.back().shape.height;
        // A task is a multiple of the rows that the last layer takes at once, since fewer would not fill its GEMM
        // tiles.
        const Size unit =
            m_Steps.size() > 1 ? std::min(m_Steps.back().shape.rowsAtOnce, DivideUp(height, 4 * Threads())) : 1;
        const Size rows = m_Batch * height;
        const auto runRows = [&](Size firstUnit, Size endUnit, unsigned thread) {
            DenormalMode mode(m_Steps.front().flushRule.Flushes());
            Progress* progress = m_Progress.empty() ? nullptr : &m_Progress[thread];
            const Size end = std::min(endUnit * unit, rows);
            for (Size begin = firstUnit * unit; begin < end;)
            {
                const Size y = begin % height;
                const Size count = std::min(end - begin, height - y);
                if (progress && (progress->next != begin || y == 0))
                    progress->buffers.fill({});
                Produce({operands, progress, ThreadScratch(thread), begin / height, mode}, m_Steps.size() - 1, y,
                        y + count);
                begin += count;
                if (progress)
                    progress->next = begin;
            }
        };
        if (rows > 0)
            Split(DivideUp(rows, unit), m_Cycles * static_cast<double>(unit) / static_cast<double>(height), runRows);
    }

    Size m_Batch = 0;
    double m_InputBytesAtFirst = 0;
    unsigned m_SourceSlot = 0;
    std::vector<Step> m_Steps;
    double m_Cycles = 0; ///< For one image.
    mutable std::vector<Progress> m_Progress;
};

const char* CheckDepthwise(const Query& query) { return Phases::Refusal(query.op); }

} // namespace

const WorkloadType workload::chain = {.make = Make<ChainWorkload>};
const WorkloadType workload::depthwise = {.check = CheckDepthwise, .make = Make<ChainWorkload>};
const WorkloadType workload::pooling = {.check = CheckPooling, .make = Make<ChainWorkload>};

} // namespace ulna::cpu
