#include "backends/cpu/fusion/DepthFirst.hpp"

#include "backends/common/Denormals.hpp"
#include "backends/cpu/fusion/DepthFirstPlanner.hpp"
#include "backends/cpu/workloads/gemm/GemmLayer.hpp"

namespace ulna::cpu
{
namespace
{

class BandWorkload final : public CpuWorkload
{
public:
    explicit BandWorkload(const Setup& setup) : CpuWorkload(setup), m_Batch(setup.op.OutputShape()[0])
    {
        Size stageScratch = 0;
        for (std::size_t part = 0; part == 0 || part < setup.op.whole.GetParts().size();)
        {
            const FusedOp op(setup.op.whole, part);
            AddStep(op);
            stageScratch = std::max(stageScratch, m_Steps.back().stage->ScratchEach());
            part = op.end;
        }
        m_ScratchEach = RoundUp(stageScratch, CacheLineBytes);
        for (std::size_t k = 1; k < m_Steps.size(); ++k)
        {
            m_Steps[k].ringOffset = m_ScratchEach;
            m_ScratchEach += RoundUp(m_Steps[k].shape.RingBytes(), CacheLineBytes);
        }
        m_ScratchBytes = m_ScratchEach * Threads();
        if (m_Steps.size() > 1)
            m_Progress.resize(static_cast<std::size_t>(Threads()));
    }

private:
    struct Step
    {
        std::unique_ptr<RowLayer> stage;
        RowLayerShape shape;
        std::optional<unsigned> sideSlot;
        FlushRule flushRule;
        Size ringOffset = 0; ///< Of the ring that it reads, in a thread's scratch.
    };

    /// What a ring holds: the rows up to `end`, with row `origin` at its start.
    struct Ring
    {
        Size origin;
        Size end;
    };

    /// A thread that takes the rows after its last ones goes on with the rings that it has.
    struct alignas(CacheLineBytes) Progress
    {
        Size next; ///< Counted through the batch.
        std::array<Ring, MaxStages> rings;
    };

    /// What the steps of one task share.
    struct Task
    {
        const std::array<Operands, MaxStages>& operands;
        Progress* progress;
        std::byte* scratch;
        Size image;
        DenormalMode& mode;
    };

    void AddStep(const FusedOp& op)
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

        std::unique_ptr<RowLayer> stage;
        if (kind == LayerKind::Unary || kind == LayerKind::Binary)
            stage = MakeElementwiseRowLayer(m_Kernels, op, source);
        else if (kind == LayerKind::Pooling || IsDepthwise(op.head))
            stage = MakeWindowRowLayer(*this, op);
        else
            stage = std::make_unique<GemmLayer>(*this, op);
        m_KernelName = (m_Steps.empty() ? "" : m_KernelName + " > ") + stage->GetName();
        m_Steps.push_back({std::move(stage), RowLayerShape(op.head, m_Kernels), side, FlushRule(op)});
    }

    void Configure() override
    {
        m_Cycles = 0;
        for (std::size_t k = 0; k < m_Steps.size(); ++k)
        {
            OperandStrides strides = StridesWith(m_Steps[k].sideSlot, m_SourceSlot);
            if (k > 0)
                strides[0] = m_Steps[k].shape.RingStrides();
            if (k + 1 < m_Steps.size())
                strides[1] = m_Steps[k + 1].shape.RingStrides();
            m_Steps[k].stage->Configure(strides);
            m_Steps[k].flushRule.Configure(GetWeightStore());
            m_Cycles += m_Steps[k].shape.cyclesPerRow * static_cast<double>(m_Steps[k].shape.height);
        }
    }

    /// Computes the rows [begin, end) of a step, and before each few of them what they need of the steps before.
    // NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than MaxStages.
    void Produce(const Task& task, std::size_t k, Size begin, Size end) const
    {
        const Step& step = m_Steps[k];
        const auto ringOf = [&](std::size_t reader) {
            return reinterpret_cast<float*>(task.scratch + m_Steps[reader].ringOffset);
        };
        Band band = {task.operands[k], 0, 0, step.shape.inputHeight, 0, task.image, begin, begin, task.scratch};
        for (; band.begin < end; band.begin = band.end)
        {
            band.end = k == 0 ? end : std::min(end, band.begin + step.shape.rowsAtOnce);
            if (k + 1 < m_Steps.size())
            {
                const RowLayerShape& reader = m_Steps[k + 1].shape;
                const Size place = (band.begin - task.progress->rings[k + 1].origin) % reader.ringRows;
                band.end = std::min(band.end, band.begin + reader.ringRows - place);
                band.operands.result = ringOf(k + 1);
                band.resultShift = reader.RingShift(task.image, band.begin, place);
            }
            if (k > 0)
            {
                const auto [first, last] = step.shape.InputRows(band.begin, band.end);
                Ring& ring = task.progress->rings[k];
                if (ring.end <= first)
                    ring = {first, first};
                Produce(task, k - 1, ring.end, last);
                ring.end = std::max(ring.end, last);
                const Size place = (first - ring.origin) % step.shape.ringRows;
                band.operands.source = ringOf(k);
                band.sourceShift = step.shape.RingShift(task.image, first, place);
                band.wrapRow = first - place + step.shape.ringRows;
                band.wrapOffset = step.shape.RingBytes() / FloatSize;
            }
            task.mode.Set(step.flushRule.Flushes());
            step.stage->Compute(band);
        }
    }

    void Run() const override
    {
        std::array<Operands, MaxStages> operands; // NOLINT(cppcoreguidelines-pro-type-member-init)
        for (std::size_t k = 0; k < m_Steps.size(); ++k)
            operands[k] = OperandsWith(m_Steps[k].sideSlot, m_SourceSlot);
        for (Progress& progress : m_Progress)
            progress.next = -1;
        const Size height = m_Steps.back().shape.height;
        // Tasks are whole steps of the last stage, since fewer rows would leave its tiles short.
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
                    progress->rings.fill({});
                Produce({operands, progress, m_Scratch + thread * m_ScratchEach, begin / height, mode},
                        m_Steps.size() - 1, y, y + count);
                begin += count;
                if (progress)
                    progress->next = begin;
            }
        };
        if (rows > 0)
            Split(DivideUp(rows, unit), m_Cycles * static_cast<double>(unit) / static_cast<double>(height), runRows);
    }

    const Size m_Batch;
    unsigned m_SourceSlot = 0;
    std::vector<Step> m_Steps;
    Size m_ScratchEach = 0;
    double m_Cycles = 0; ///< For one image.
    mutable std::vector<Progress> m_Progress;
};

} // namespace

WorkloadPtr MakeDepthFirst(const Setup& setup) { return std::make_unique<BandWorkload>(setup); }

} // namespace ulna::cpu
