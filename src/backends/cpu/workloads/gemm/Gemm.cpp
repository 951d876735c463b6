#include "backends/cpu/workloads/gemm/Gemm.hpp"

#include "backends/cpu/workloads/gemm/GemmTask.hpp"
#include "base/Format.hpp"

#include <utility>

namespace ulna::cpu
{
namespace
{

using FormatKind = GemmFormat::Kind;

/// Centring costs something for each input element, which only enough columns repay, and something for each tile, which
/// only enough depth does. It also needs im2col. A network's first layer has few channels and never takes it, which is
/// as well, since a picture's pixels are spread too widely.
bool RepaysCentring(const GemmShape& shape)
{
    constexpr double columnsForInput = 40;
    constexpr double depthForTile = 20;
    return shape.channels >= depthForTile && shape.columns > 0 &&
           columnsForInput / static_cast<double>(shape.columns) + depthForTile / static_cast<double>(shape.Depth()) < 1;
}

const Microkernel& ChooseMicrokernel(const Kernels& kernels, const GemmFormat& format, const GemmShape& shape,
                                     bool sumsIn64Bits)
{
    if (format.blockWeights)
        return format.blockWeights->Kernel();
    if (format.shortWeights)
        return *format.shortWeights->kernel;
    if (format.input == ElementType::Float16)
        return ChooseFloatMicrokernel(*kernels.float16, shape.columns);
    // A sum in 64 bits is made in parts of the depth, and an int8 panel's column sums are for the whole depth.
    const Microkernel* onBytes = format.smallWeights ? format.integers.smallWeights : format.integers.int8;
    if (format.kind == FormatKind::Integer && onBytes && BitsOf(format.input) == 8 && !sumsIn64Bits)
        return *onBytes;
    if (format.kind == FormatKind::Integer && format.integers.centred && BitsOf(format.input) == 8 && !sumsIn64Bits &&
        RepaysCentring(shape))
        return *format.integers.centred;
    if (format.kind == FormatKind::Integer || format.kind == FormatKind::Dynamic)
        return *format.integers.int16;
    if (const std::optional<WeightOnlyWeights>& weights = format.quantizedWeights)
        return *(weights->Bits() == 4     ? kernels.int4Gemm
                 : weights->Offset() == 0 ? kernels.int8Gemm
                                          : kernels.asymmetricInt8Gemm);
    // Whole vectors of half the width are quicker to store than half vectors.
    if (kernels.narrower && shape.columns == kernels.narrower->lanes)
        return *kernels.narrower->gemm[0];
    return SuitsGemv(kernels, shape.columns, shape.taps, shape.channels)
               ? *kernels.gemv[shape.columns - 1]
               : ChooseFloatMicrokernel(kernels, shape.columns);
}

/// Of the microkernels for float weights, only GEMV interleaves the depth. It pads each tap by itself.
bool IsGemv(const Microkernel& kernel) { return kernel.weights == ElementType::Float32 && kernel.kr > 1; }

} // namespace

bool Gemm::Adapt(const GemmShape& shape, bool keepsLayout)
{
    if (!keepsLayout)
    {
        const bool sumsIn64Bits = m_Format.requantizer && !m_Format.requantizer->Fits(shape.Depth());
        const Microkernel& kernel = ChooseMicrokernel(m_Owner.GetKernels(), m_Format, shape, sumsIn64Bits);
        m_CorrectsSums = !m_Format.weightZeroPoints.empty() && !(kernel.centres && m_Format.hasOneWeightZeroPoint);
        m_TilesRequantize = kernel.requantizes && m_Format.requantizer && m_Format.requantizer->KernelMayRequantize() &&
                            !sumsIn64Bits && !m_CorrectsSums;
        if (kernel.policy == InputPolicy::Packed && (&kernel != m_Kernel || sumsIn64Bits != m_SumsIn64Bits))
            m_Packer = m_Format.kind == FormatKind::Dynamic
                           ? MakeDynamicRowPacker(m_Format)
                           : MakeIntegerRowPacker(m_Format, kernel, sumsIn64Bits || kernel.packInput || m_CorrectsSums,
                                                  m_TilesRequantize);
        m_Kernel = &kernel;
        m_SumsIn64Bits = sumsIn64Bits;
    }
    if (m_Packer && !m_Packer->Adapt(shape, keepsLayout))
        return false;
    if (m_Format.blockWeights)
        m_Panels = Panels(*m_Kernel, shape.columns, shape.Depth(), m_Format.blockWeights->Layout());
    else
        m_Panels = Panels(*m_Kernel, shape.columns, shape.Depth(),
                          m_Packer            ? m_Packer->segments
                          : IsGemv(*m_Kernel) ? shape.taps
                                              : 1);
    m_FloatPanels.reset();
    m_IndirectionBytes = 0;

    // For up to two tiles of rows, dequantizing each weight in registers costs less than storing and loading it.
    if (m_Kernel->dequantize && shape.rows > 2 * m_Kernel->mr)
    {
        const Panels& floats = m_FloatPanels.emplace(ChooseFloatMicrokernel(m_Owner.GetKernels(), shape.columns),
                                                     shape.columns, shape.Depth());
        // Blocks end with whole quantized panels, unless those would take several times the room.
        const Size whole = m_Kernel->nr % floats.Kernel().nr == 0 ? m_Kernel->nr / floats.Kernel().nr : 1;
        const Size fit = std::max<Size>(Tiling::BlockBytes() / floats.PanelBytes(), 1);
        m_DequantizedPanels = std::min(fit < whole ? fit : fit / whole * whole, floats.Count());
    }
    if (!m_Packer && shape.phase && !shape.phase->isPointwise)
    {
        const Size width = shape.phase->axes[2].rows.window.size;
        m_IndirectionBytes = WindowRows::ScratchBytes((m_FloatPanels ? m_FloatPanels->Kernel() : *m_Kernel),
                                                      shape.taps / width, width, shape.channels);
    }
    if (!keepsLayout && shape.mayBeSparse && !m_Format.activation &&
        SparseGemm::Suits(m_Owner.GetKernels(), m_Panels, shape.channels))
        m_Sparse = std::make_unique<SparseGemm>(m_Owner, m_Panels, m_Format.epilogue);
    m_IndirectionBytes = RoundUp(m_IndirectionBytes, CacheLineBytes);
    m_SparseBytes = m_Sparse ? m_Sparse->Adapt(shape.rows, m_IndirectionBytes) : 0;
    return true;
}

std::string Gemm::GetName() const
{
    if (m_Packer)
        return Format("integer gemm {}{}", m_Panels.TileName(),
                      m_Format.kind == FormatKind::Dynamic ? " of scaled rows"
                      : m_SumsIn64Bits                     ? " to 64 bits"
                      : m_Kernel->listsSteps               ? " of small weights"
                      : m_Kernel->centres                  ? " on bytes, centred"
                      : BitsOf(m_Kernel->input) == 8       ? " on bytes"
                                                           : "");
    if (m_Format.kind == FormatKind::DynamicBlocks)
        return Format("integer gemm {} of dynamic int{} blocks", m_Panels.TileName(), BitsOf(m_Kernel->weights));
    if (m_Format.shortWeights)
        return Format("gemm {} of {}float16", m_FloatPanels.value_or(m_Panels).TileName(),
                      m_Kernel->weights == ElementType::Bfloat16 ? "b" : "");
    if (m_Kernel->input == ElementType::Float16)
        return Format("float16 gemm {}", m_Panels.TileName());
    if (m_Kernel->dequantize)
        return Format("gemm {} of int{}{}", m_FloatPanels.value_or(m_Panels).TileName(), BitsOf(m_Kernel->weights),
                      m_Format.blockWeights ? " blocks" : "");
    return IsGemv(*m_Kernel) ? "gemv" : "gemm " + m_Panels.TileName() + (m_SparseBytes > 0 ? " or sparse" : "");
}

Size Gemm::DequantizedBytes() const
{
    return m_FloatPanels ? RoundUp(m_DequantizedPanels * m_FloatPanels->PanelBytes(), CacheLineBytes) : 0;
}

/// The int32 accumulators come first, and then their int64 totals if there are any.
Size Gemm::AccumulatorBytes() const { return m_TilesRequantize ? 0 : AccumulatorCount * (m_SumsIn64Bits ? 12 : 4); }

Size Gemm::ScratchEach() const
{
    return RoundUp(m_Packer ? AccumulatorBytes() + m_Packer->bufferBytes
                            : DequantizedBytes() + m_IndirectionBytes + m_SparseBytes,
                   CacheLineBytes);
}

void Gemm::Schedule(const void* packed)
{
    std::vector<LoopNest::Offsets>& groups = m_Layout.groups;
    Tiling::Work work = {.groups = std::ssize(groups),
                         .rows = m_Layout.rows.Rows() * m_Layout.rows.RowLength(),
                         .tileRows = m_Kernel->mr,
                         .panels = m_Panels.Count(),
                         .panelBytes = m_Panels.PanelBytes(),
                         .groupBytes = m_Panels.TotalBytes(),
                         .cyclesPerRow = m_Panels.CyclesPerRow(),
                         .rowsForLoads = m_Kernel->input == ElementType::Signed16 ? 1 : 4};
    if (m_Layout.windows && !m_Packer)
        (m_Windows ? *m_Windows : m_Windows.emplace())
            .Lay(*m_Layout.windows, m_Layout.batchStride, m_Layout.channels, work.groups, m_Kernel->input);
    else
        m_Windows.reset();
    m_AcrossGroups = {};
    if (m_FloatPanels)
    {
        // The tiling's panels are then the pieces that are dequantized at once, and each is a block.
        work.tileRows = m_FloatPanels->Kernel().mr;
        work.panels = DivideUp(m_FloatPanels->Count(), m_DequantizedPanels);
        work.panelBytes = work.panelBytes * m_DequantizedPanels * m_FloatPanels->Kernel().nr / m_Kernel->nr;
        work.hasPanelPerBlock = true;
    }
    else if (m_Windows && !m_Kernel->dequantize && work.groups > 1 &&
             work.groups * work.groupBytes <= 2 * Tiling::BlockBytes())
    {
        // A small group spends longer on its windows' pointers and cache lines than on arithmetic. So if all the
        // weights fit in L2, the groups share those.
        const auto step = [&](Operand operand) { return groups[1][operand] - groups[0][operand]; };
        m_AcrossGroups = {work.groups - 1, step(Source), work.groupBytes, step(Result), step(Side)};
        groups.resize(1);
        work.panelBytes = work.groupBytes *= work.groups;
        work.cyclesPerRow *= static_cast<double>(std::exchange(work.groups, 1));
        work.panels = 1;
    }
    // An input much larger than L2 comes from memory. When the GEMM also has fewer outputs than inputs, loading the
    // input stalls it more than loading the weights, so the tiles prefetch input rows instead.
    const Size depth = m_Panels.Depth();
    m_PrefetchesInput =
        !m_Windows && m_Layout.rows.ElementStride(Source) == depth && depth >= m_Panels.Columns() &&
        work.rows * depth * BytesOf(m_Kernel->input) > 2 * std::max(GetCpuModel().l2Bytes, work.groupBytes);
    m_MayStreamWeights = packed && work.rows == 1 && work.groupBytes > GetCpuModel().l1Bytes;
    m_Tiling.Plan(m_Owner, work, packed);
}

void Gemm::Run(const GemmOperands& operands) const
{
    if (m_SparseBytes > 0)
    {
        const SparseGemm::Work work = {operands,           m_Layout, m_Windows ? &*m_Windows : nullptr,
                                       m_Layout.groups[0], 0,        m_Layout.rows.Rows() * m_Layout.rows.RowLength()};
        if (m_Sparse->Pays(work))
        {
            m_Sparse->Run(work, m_Tiling);
            const double share = 1 - static_cast<double>(m_Sparse->EndPanel()) / static_cast<double>(m_Panels.Count());
            return m_Owner.Split(work.rows, share * m_Panels.CyclesPerRow(),
                                 [&](Size begin, Size end, unsigned thread) {
                                     FinishSparse(work, begin, end, operands.scratch + thread * operands.scratchEach);
                                 });
        }
    }
    m_Dequantized.Forget(m_FloatPanels ? m_Owner.Threads() : 0);
    m_Tiling.Run(m_Owner, operands.packed, [&](const Tiling::Block& block, unsigned thread) {
        std::byte* scratch = operands.scratch + thread * operands.scratchEach;
        if (m_Packer)
        {
            GemmTask task(*this, operands, block, scratch);
            return m_Packer->Run(task);
        }
        if (m_FloatPanels)
            return DequantizeAndRun(operands, block, thread);
        const std::byte* packed = static_cast<const std::byte*>(operands.packed) + block.group * m_Panels.TotalBytes();
        RunIndirect(
            operands, m_Layout.groups[block.group], block,
            m_Panels.Range(packed, block.beginPanel, m_AcrossGroups.count > 0 ? m_Panels.Count() : block.endPanel),
            scratch);
    });
}

void Gemm::DequantizeAndRun(const GemmOperands& operands, Tiling::Block block, unsigned thread) const
{
    const Panels& floats = m_FloatPanels.value();
    std::byte* scratch = operands.scratch + thread * operands.scratchEach;
    block.beginPanel *= m_DequantizedPanels;
    block.endPanel = std::min(block.beginPanel + m_DequantizedPanels, floats.Count());
    if (m_Dequantized.Replace(thread, block.group * floats.Count() + block.beginPanel))
        m_Panels.Dequantize(static_cast<const std::byte*>(operands.packed) + block.group * m_Panels.TotalBytes(),
                            floats, block.beginPanel, block.endPanel, scratch);
    RunIndirect(operands, m_Layout.groups[block.group], block, floats.At(scratch, block.beginPanel, block.endPanel),
                scratch + DequantizedBytes());
}

void Gemm::RunRows(const GemmOperands& operands, const LoopNest::Offsets& shift, Size first, Size count) const
{
    const auto* packed = static_cast<const std::byte*>(operands.packed);
    for (LoopNest::Offsets start : m_Layout.groups)
    {
        for (std::size_t operand = 0; operand < shift.size(); ++operand)
            start[operand] += shift[operand];
        const SparseGemm::Work work = {operands, m_Layout, m_Windows ? &*m_Windows : nullptr, start, first, count};
        if (m_SparseBytes > 0 && m_Sparse->Pays(work))
        {
            m_Sparse->RunHere(work);
            return FinishSparse(work, 0, count, operands.scratch);
        }
        RunIndirect(operands, start, {.firstRow = first, .rows = count}, m_Panels.All(packed), operands.scratch);
        packed += m_Panels.TotalBytes();
    }
}

void Gemm::FinishSparse(const SparseGemm::Work& work, Size begin, Size end, std::byte* scratch) const
{
    if (const Size panel = m_Sparse->EndPanel(); panel < m_Panels.Count())
        RunIndirect(work.operands, work.start,
                    {.firstRow = work.firstRow + begin, .rows = end - begin, .beginPanel = panel},
                    m_Panels.Range(work.operands.packed, panel, m_Panels.Count()), scratch);
}

void Gemm::RunIndirect(const GemmOperands& operands, LoopNest::Offsets start, const Tiling::Block& block,
                       const PanelRange& range, std::byte* scratch) const
{
    /// How far ahead of a tile its input is prefetched, in bytes.
    constexpr Size prefetchDistance = 2048;
    /// The prefetch step is rounded, so the address is set afresh after this many tiles.
    constexpr Size repeatsPerPrefetch = 15;

    const Panels& panels = m_FloatPanels ? *m_FloatPanels : m_Panels;
    const Size inputBytes = BytesOf(m_Kernel->input);
    const Size outputBytes = m_Format.outputBytes;
    const bool sweepsGroups = m_AcrossGroups.count > 0;
    Macrokernel macrokernel(panels, m_Format.epilogue);
    GemmTile& tile = macrokernel.Tile();
    macrokernel.Prefetch(block.upcoming, block.rows, range.count * (m_AcrossGroups.count + 1));
    tile.streamsWeights = m_MayStreamWeights && m_Owner.WeightsExceedCaches();
    start[Result] += block.beginPanel * panels.Kernel().nr;
    start[Side] += block.beginPanel * panels.Kernel().nr;

    // The rows lie in evenly spaced runs. A tile may take rows from several, and repeats only within one.
    const LoopNest& loops = m_Layout.rows;
    const auto runFrom = [&](Size row) -> MatrixBlock {
        LoopNest::Offsets at = start;
        const Size rows = m_Layout.Locate(block.firstRow + row, at);
        return {.rows = rows,
                .input = static_cast<const std::byte*>(operands.input) + at[Source] * inputBytes,
                .inputStride = loops.ElementStride(Source),
                .output = static_cast<std::byte*>(operands.output) + at[Result] * outputBytes,
                .outputStride = loops.ElementStride(Result),
                .residual = operands.residual
                                ? static_cast<const std::byte*>(operands.residual) + at[Side] * outputBytes
                                : nullptr,
                .residualStride = loops.ElementStride(Side)};
    };
    MatrixBlock run = runFrom(0);
    Size runStart = 0;
    macrokernel.ForEachTile(block.rows, range, [&](Size first, Size rows, Size alike) {
        for (Size row = first, count = 0; row < first + rows; row += count)
        {
            if (row == runStart + run.rows)
                run = runFrom(runStart = row);
            count = std::min(first + rows, runStart + run.rows) - row;
            macrokernel.PointAt(row - first, run, row - runStart, count);
        }
        const Size left = runStart > first || sweepsGroups ? 0 : runStart + run.rows - first - rows;
        tile.repeat = Macrokernel::RepeatDown(run, rows, alike * rows <= left ? alike : left / rows);
        if (m_PrefetchesInput)
        {
            tile.repeat.count = std::min(tile.repeat.count, repeatsPerPrefetch);
            tile.prefetch =
                ByteRange::Of(tile.rows[0], 0).Moved(tile.repeat.rows * inputBytes + prefetchDistance).address;
            tile.prefetchGap = CacheLineBytes;
            tile.prefetchStep = DivideUp(rows * 4 * inputBytes, range.count);
        }
        if (m_Windows)
            m_Windows->PointAt(tile, static_cast<const std::byte*>(operands.input) + start[Source] * inputBytes,
                               block.firstRow + first, rows, scratch);
        const Size done = tile.repeat.count + 1;
        if (sweepsGroups)
            tile.repeat = m_AcrossGroups;
        return done;
    });
    if (m_Format.activation)
        Activate(operands.output, start, block, range.columns);
}

void Gemm::Activate(void* output, const LoopNest::Offsets& start, const Tiling::Block& block, Size columns) const
{
    const Size stride = m_Layout.rows.ElementStride(Result);
    for (Size row = 0, count = 0; row < block.rows; row += count)
    {
        LoopNest::Offsets at = start;
        count = std::min(block.rows - row, m_Layout.Locate(block.firstRow + row, at));
        float* results = static_cast<float*>(output) + at[Result];
        m_Format.activation({count, columns, results, stride, results, stride});
    }
}

} // namespace ulna::cpu
