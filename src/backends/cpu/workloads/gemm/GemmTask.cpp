#include "backends/cpu/workloads/gemm/GemmTask.hpp"

namespace ulna::cpu
{

GemmTask::GemmTask(const Gemm& gemm, const GemmOperands& addresses, const Tiling::Block& part, std::byte* scratch)
    : operands(addresses), layout(gemm.m_Layout), block(part), beginColumn(block.beginPanel * gemm.m_Kernel->nr),
      endColumn(std::min(block.endPanel * gemm.m_Kernel->nr, gemm.m_Panels.Columns())),
      buffer(scratch + gemm.AccumulatorBytes()), m_Gemm(gemm), m_Macrokernel(gemm.m_Panels),
      m_Accumulators(reinterpret_cast<std::int32_t*>(scratch))
{
    m_Macrokernel.Prefetch(block.upcoming, block.rows, block.endPanel - block.beginPanel);
    if (const std::optional<Requantizer>& requantizer = gemm.m_Format.requantizer;
        requantizer && gemm.m_TilesRequantize)
    {
        m_Terms = requantizer->TermsFrom(TargetOf(0, {}, beginColumn, 0).firstColumn);
        m_Macrokernel.Requantize(m_Terms);
    }
}

Requantizer::Target GemmTask::TargetOf(Size rows, const LoopNest::Offsets& at, Size column, Size columns) const
{
    const GemmFormat& format = m_Gemm.m_Format;
    return {.rows = rows,
            .firstColumn = column + (format.groupsShareColumns ? 0 : block.group * m_Gemm.m_Panels.Columns()),
            .columns = columns,
            .output = static_cast<std::byte*>(operands.output) + (at[Result] + column) * format.outputBytes,
            .outputStride = layout.rows.ElementStride(Result),
            .residual = operands.residual
                            ? static_cast<const Byte*>(operands.residual) + (at[Side] + column) * format.outputBytes
                            : nullptr,
            .residualStride = operands.residual ? layout.rows.ElementStride(Side) : 0};
}

void GemmTask::MultiplyAndRequantize(const PackedRows& rows, const std::byte* packed)
{
    const PanelRange range = m_Gemm.m_Panels.Range(packed, block.beginPanel, block.endPanel);
    const Size rowBytes = rows.stride * BytesOf(m_Gemm.m_Kernel->input);
    ForEachRun(rows.first, rows.count, [&](Size row, Size count, const LoopNest::Offsets& at) {
        const Requantizer::Target target = TargetOf(count, at, beginColumn, range.columns);
        m_Macrokernel.Multiply({count, static_cast<const std::byte*>(rows.data) + row * rowBytes, rows.stride,
                                target.output, target.outputStride, target.residual, target.residualStride},
                               range);
        m_Gemm.m_Format.requantizer.value().Activate(target);
    });
}

void GemmTask::MultiplyLines(const PackedRows& rows, Size lines, Size lineStride)
{
    GemmTile& tile = m_Macrokernel.Tile();
    tile.zeroPoint = rows.zeroPoint;
    tile.segmentStride = rows.segmentStride;
    const Panels& panels = m_Gemm.m_Panels;
    const PanelRange range =
        panels.Range(static_cast<const std::byte*>(operands.packed) + block.group * panels.TotalBytes(),
                     block.beginPanel, block.endPanel);
    LoopNest::Offsets first = layout.groups[block.group];
    LoopNest::Offsets second = first;
    layout.Locate(rows.first, first);
    layout.Locate(rows.first + rows.count, second);
    const GemmTile::Repeat down = {.count = lines - 1,
                                   .rows = lineStride,
                                   .outputs = second[Result] - first[Result],
                                   .residuals = operands.residual ? second[Side] - first[Side] : 0};
    const Requantizer::Target target = TargetOf(rows.count, first, beginColumn, range.columns);
    m_Macrokernel.Multiply({rows.count, rows.data, rows.stride, target.output, target.outputStride, target.residual,
                            target.residualStride},
                           range, &down, [](Size, Size) {});
    for (Size line = 0; line < lines; ++line, first[Result] += down.outputs)
        m_Gemm.m_Format.requantizer.value().Activate(TargetOf(rows.count, first, beginColumn, range.columns));
}

/// If the weights have zero points, sums each row over a part of the depth, for the correction in Accumulate().
void GemmTask::SumRows(const PackedRows& rows, Size begin, Size depth)
{
    const ElementType type = m_Gemm.m_Kernel->input;
    if (m_Gemm.m_CorrectsSums)
        m_Gemm.m_Format.integers.total[static_cast<int>(type)](
            {rows.count, static_cast<const std::byte*>(rows.data) + begin * BytesOf(type), rows.stride, depth,
             rows.zeroPoint, m_RowSums.data()});
}

void GemmTask::Accumulate(const PackedRows& rows, const PanelRange& range, Size channel, Size stride)
{
    const GemmFormat& format = m_Gemm.m_Format;
    const Size skipped = m_Macrokernel.Tile().stepsBefore * BytesOf(m_Gemm.m_Kernel->input);
    m_Macrokernel.Multiply(
        {rows.count, static_cast<const std::byte*>(rows.data) + skipped, rows.stride, m_Accumulators, stride}, range);
    if (m_Gemm.m_CorrectsSums)
        format.integers.correct({rows.count, m_RowSums.data(), format.weightZeroPoints.data() + channel, range.columns,
                                 m_Accumulators, stride});
}

void GemmTask::Multiply(const PackedRows& rows)
{
    /// This many products of 16 by 9 bits fit in 32 bits.
    constexpr Size safeDepth = 256;

    const GemmFormat& format = m_Gemm.m_Format;
    const Microkernel& kernel = *m_Gemm.m_Kernel;
    const Panels& panels = m_Gemm.m_Panels;
    GemmTile& tile = m_Macrokernel.Tile();
    tile.zeroPoint = rows.zeroPoint;
    tile.segmentStride = rows.segmentStride;
    if (!m_Gemm.m_SumsIn64Bits)
        SumRows(rows, 0, panels.Depth());
    if (kernel.packInput)
        kernel.packInput({buffer, rows.count, rows.stride, panels.Depth(), rows.zeroPoint,
                          m_Gemm.m_CorrectsSums || format.weightZeroPoints.empty() ? 0 : format.weightZeroPoints[0]});

    const std::byte* packed = static_cast<const std::byte*>(operands.packed) + block.group * panels.TotalBytes();
    if (m_Gemm.m_TilesRequantize)
        return MultiplyAndRequantize(rows, packed);
    auto* totals = reinterpret_cast<std::int64_t*>(m_Accumulators + AccumulatorCount);
    for (Size panel = block.beginPanel, end = 0; panel < block.endPanel; panel = end)
    {
        for (end = panel + 1; end < block.endPanel && (end + 1 - panel) * kernel.nr <= MaxStoredColumns;)
            ++end;
        const PanelRange range = panels.Range(packed, panel, end);
        const Size column = panel * kernel.nr;
        const Size channel = TargetOf(0, {}, column, 0).firstColumn;
        const Size stride = (range.columns + kernel.unit - 1) & -kernel.unit;
        if (m_Gemm.m_SumsIn64Bits)
        {
            std::fill_n(totals, rows.count * stride, 0);
            for (tile.stepsBefore = 0; tile.stepsBefore < panels.Depth(); tile.stepsBefore += safeDepth)
            {
                tile.segmentDepth = std::min(safeDepth, panels.Depth() - tile.stepsBefore);
                SumRows(rows, tile.stepsBefore, tile.segmentDepth);
                Accumulate(rows, range, channel, stride);
                std::transform(totals, totals + rows.count * stride, m_Accumulators, totals, std::plus());
            }
        }
        else
            Accumulate(rows, range, channel, stride);
        ForEachRun(rows.first, rows.count, [&](Size row, Size count, const LoopNest::Offsets& at) {
            const Requantizer::Target target = TargetOf(count, at, column, range.columns);
            if (m_Gemm.m_SumsIn64Bits)
                format.requantizer.value().StoreWide(totals + row * stride, stride, target);
            else
                format.Store(operands, rows, row, m_Accumulators + row * stride, stride, target);
        });
    }
}

} // namespace ulna::cpu
