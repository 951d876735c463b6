#include "backends/cpu/workloads/gemm/IntegerProduct.hpp"

#include "base/Format.hpp"

#include <utility>

namespace ulna::cpu
{
namespace
{

constexpr Size SumCount = MaxStoredRows * MaxStoredColumns;
constexpr Size MaxPieceRows = 4 * MaxStoredRows;
/// So many products of 16 by 9 bits fit in 32.
constexpr Size SafeDepth = 256;
/// Gathered rows up to this size stay in the first cache beside their sums.
constexpr Size GatheredBytes = Size{16} * 1024;

/// A sum in 64 bits goes by parts of the depth, for which the panels have no column sums.
const IntegerMicrokernel& ChooseCore(const IntegerGemmKernels& kernels, Stored source, bool isWide)
{
    return kernels.byteCore && source != Stored::Signed16 && !isWide ? *kernels.byteCore : *kernels.wordCore;
}

Size WithSlack(Size length, Size slack) { return RoundUp(length, slack) + slack; }

/// How many of the rows that are left to take now. It leaves no stub, whose one tile would be short.
Size NextShare(Size left, Size most)
{
    return left <= most ? left : left >= most + MaxIntegerTileRows / 2 ? most : most - MaxIntegerTileRows / 2;
}

/// Short rows with few columns go many at once, since each piece has its overheads.
Size ChoosePieceRows(const IntegerPanels& panels, Size rowBytes)
{
    const Size columns = std::clamp<Size>(panels.SumStride(panels.Columns()), 1, MaxStoredColumns);
    const Size fit = std::min({GatheredBytes / rowBytes, SumCount / columns, MaxPieceRows});
    return fit >= MaxStoredRows ? fit / MaxStoredRows * MaxStoredRows
                                : RoundUp(MaxStoredRows / 2, panels.Core().tileRows);
}

} // namespace

Stored StoredAs(DataType type)
{
    if (GetDataTypeSize(type) == 2)
        return Stored::Signed16;
    return type == DataType::QAsymmU8 || type == DataType::Unsigned8 ? Stored::Unsigned8 : Stored::Signed8;
}

IntegerProduct::Terms::Terms(const IntegerKernels& kernels, const FusedOp& op)
    : requantizer(kernels, op), source(StoredAs(op.Input(0).info.GetDataType())),
      resultSize(GetDataTypeSize(op.head.GetOutputs()[0].info.GetDataType())),
      weightFlip(StoredAs(op.Input(1).info.GetDataType()) == Stored::Unsigned8 ? 0x80 : 0),
      groupsShareColumns(op.head.GetKind() == LayerKind::MatMul)
{
    const std::size_t columns = op.OutputShape()[op.OutputShape().GetNumDimensions() - 1];
    weightOffsets.assign(columns, op.Input(1).info.GetQuantizationOffset() - weightFlip);
    if (const ConstantPtr given = op.Constant(3))
    {
        const std::shared_ptr<const void> bytes = given->Read();
        for (std::size_t c = 0; c < columns; ++c)
        {
            const Byte stored = static_cast<const Byte*>(bytes.get())[given->GetInfo().GetNumDimensions() > 0 ? c : 0];
            weightOffsets[c] = static_cast<std::int8_t>(stored ^ weightFlip); // NOLINT(bugprone-signed-char-misuse)
        }
    }
    const bool allZero = std::ranges::all_of(weightOffsets, [](std::int32_t offset) { return offset == 0; });
    weightOffsets.resize(allZero ? 0 : columns + WidenedSlack);
}

IntegerProduct::IntegerProduct(const CpuWorkload& owner, const Terms& terms, Size columns, Size taps, Size channels,
                               const Phase* phase)
    : m_Owner(owner), m_Kernels(owner.GetIntegerKernels().products), m_Terms(terms), m_Channels(channels),
      m_Depth(taps * channels), m_IsWide(!terms.requantizer.Fits(m_Depth)),
      m_Core(ChooseCore(m_Kernels, terms.source, m_IsWide)),
      m_Padded(phase && !m_IsWide && terms.weightOffsets.empty() ? PaddedRows::For(*phase, channels, m_Core)
                                                                 : std::nullopt),
      m_Panels(m_Core, columns, m_Depth, m_Padded ? m_Padded->segments : 1),
      m_RowStride(WithSlack(m_Depth, m_Panels.IsOnBytes() ? CopiedSlack : WidenedSlack)),
      m_BlockRows(ChoosePieceRows(m_Panels, m_Padded ? 1 : RowBytes()))
{}

std::string IntegerProduct::GetName() const
{
    return Format("integer gemm {}x{}{}", m_Core.tileRows, m_Panels.Width(),
                  m_IsWide               ? " to 64 bits"
                  : m_Panels.IsOnBytes() ? " on bytes"
                                         : "");
}

Size IntegerProduct::SumBytes() const { return SumCount * (m_IsWide ? 12 : 4); }

Size IntegerProduct::ScratchEach() const
{
    const Size elements = m_Padded ? m_Padded->elements : m_BlockRows * m_RowStride;
    return RoundUp(SumBytes() + elements * m_Panels.ElementBytes(), CacheLineBytes);
}

void IntegerProduct::Schedule(RowLayout layout, const void* packed)
{
    m_Layout = std::move(layout);
    m_Tiling = m_Panels.Schedule(m_Owner, m_Layout, packed);
}

void IntegerProduct::Run(const Addresses& addresses) const
{
    m_Tiling.Run(m_Owner, addresses.packed, [&](const Tiling::Block& block, unsigned thread) {
        std::byte* scratch = addresses.scratch + thread * addresses.scratchEach;
        m_Padded ? RunPadded(addresses, block, scratch) : RunGathered(addresses, block, scratch);
    });
}

int IntegerProduct::GatheredOffset(const Addresses& addresses) const
{
    if (!m_Panels.IsOnBytes())
        return 0;
    if (m_Core.rowType == m_Terms.source)
        return addresses.sourceOffset;
    return addresses.sourceOffset + (m_Terms.source == Stored::Signed8 ? 128 : -128);
}

void IntegerProduct::Gather(const Addresses& addresses, Size offset, Size stride, Size rows, Size length, Byte* to,
                            Size toStride) const
{
    if (stride == length && toStride == length)
        length *= std::exchange(rows, 1);
    const std::byte* from = addresses.source + offset * (m_Terms.source == Stored::Signed16 ? 2 : 1);
    if (m_Panels.IsOnBytes())
        m_Kernels.copy({rows, length, from, stride, addresses.sourceEnd, m_Core.rowType == m_Terms.source ? 0 : 0x80,
                        to, toStride});
    else
        m_Kernels.widen[static_cast<int>(m_Terms.source)]({rows, length, from, stride, addresses.sourceEnd,
                                                           addresses.sourceOffset, reinterpret_cast<std::int16_t*>(to),
                                                           toStride});
}

/// One row of the windows of some neighbouring pixels, from the image's row at `offset`, if that is inside. It writes
/// from left to right, since gathering spills over.
void IntegerProduct::GatherWindowRow(const Addresses& addresses, std::optional<Size> offset, Size x, Size pixels,
                                     Byte* to) const
{
    const WindowRows::Axis& axis = m_Layout.windows.value()[2];
    const WindowAxis& window = axis.window;
    const Size tapBytes = m_Channels * m_Panels.ElementBytes();
    const bool isJoined = window.dilation * axis.inputStride == m_Channels;
    for (Size tap = 0; tap < window.size;)
    {
        const Size column = window.First(x) + tap * window.dilation;
        const bool inside = offset && axis.IsInside(column);
        Size taps = 1;
        while (tap + taps < window.size && (isJoined || !inside) &&
               inside == (offset && axis.IsInside(column + taps * window.dilation)))
            ++taps;
        if (inside)
            Gather(addresses, *offset + column * axis.inputStride, window.stride * axis.inputStride, pixels,
                   taps * m_Channels, to + tap * tapBytes, m_RowStride);
        for (Size pixel = 0; !inside && pixel < pixels; ++pixel)
            std::fill_n(to + pixel * RowBytes() + tap * tapBytes, taps * tapBytes,
                        static_cast<Byte>(GatheredOffset(addresses)));
        tap += taps;
    }
}

void IntegerProduct::GatherWindows(const Addresses& addresses, Size group, Size first, Size rows, Byte* to) const
{
    const WindowRows::Axis& x = m_Layout.windows.value()[2];
    const Size clearEnd = x.ClearEnd();
    WindowRows::Position at = WindowRows::Locate(*m_Layout.windows, first);
    while (rows > 0)
    {
        // Pixels whose windows are clear of the sides go together.
        const Size pixels = x.IsClear(at.index[2]) ? std::min(rows, clearEnd - at.index[2]) : 1;
        const Size image = m_Layout.groups[group][Source] + at.image * m_Layout.batchStride;
        Byte* row = to;
        WindowRows::ForEachRow(*m_Layout.windows, at, [&](bool inside, Size offset) {
            GatherWindowRow(addresses, inside ? std::optional(image + offset) : std::nullopt, at.index[2], pixels, row);
            row += x.window.size * m_Channels * m_Panels.ElementBytes();
        });
        WindowRows::Advance(*m_Layout.windows, at, pixels);
        to += pixels * RowBytes();
        rows -= pixels;
    }
}

/// Of a pointwise product. It points the piece at them, which may be where they lie.
void IntegerProduct::GatherRows(const Addresses& addresses, Size group, Size first, Piece& piece, Byte* to) const
{
    const Size stride = m_Layout.rows.ElementStride(Source);
    // Totals and arranging need the slack. Rows a large power of two apart would share a few of the cache's sets.
    const bool needsSlack = m_Core.arrange || !m_Terms.weightOffsets.empty();
    const bool keepsStride = !needsSlack && (stride & 1023) != 0;
    const bool isInPlace = keepsStride && m_Panels.IsOnBytes() && m_Core.rowType == m_Terms.source &&
                           m_Layout.rows.Rows() == 1 && (m_Depth & (m_Core.depthStep - 1)) == 0;
    if (isInPlace || (keepsStride && stride == m_Depth))
        piece.rowStride = stride;
    ForEachRun(m_Layout, group, first, piece.rows, [&](Size row, Size count, const LoopNest::Offsets& at) {
        if (isInPlace)
            piece.gathered = reinterpret_cast<const Byte*>(addresses.source) + at[Source];
        else
            Gather(addresses, at[Source], stride, count, m_Depth, to + row * piece.rowStride * m_Panels.ElementBytes(),
                   piece.rowStride);
    });
}

/// The columns [begin, end) of one row, any of which may be padding. It writes from left to right, as gathering spills.
void IntegerProduct::PadRow(const Addresses& addresses, Size image, Size y, Size begin, Size end, Byte* to) const
{
    const WindowRows::Axes& axes = m_Layout.windows.value();
    const Size pixelBytes = m_Channels * m_Panels.ElementBytes();
    const Size left = axes[1].IsInside(y) ? std::clamp<Size>(0, begin, end) : end;
    const Size right = std::clamp(axes[2].inputSize, left, end);
    const auto zero = static_cast<Byte>(GatheredOffset(addresses));
    to = std::fill_n(to, (left - begin) * pixelBytes, zero);
    if (left < right)
        Gather(addresses, image + y * axes[1].inputStride + left * axes[2].inputStride, axes[2].inputStride,
               right - left, m_Channels, to, m_Channels);
    std::fill_n(to + (right - left) * pixelBytes, (end - right) * pixelBytes, zero);
}

void IntegerProduct::TotalRows(const Piece& piece, Size begin, Size depth) const
{
    if (!m_Terms.weightOffsets.empty())
        m_Kernels.total[static_cast<int>(m_Core.rowType)]({piece.rows, piece.gathered + begin * m_Panels.ElementBytes(),
                                                           m_RowStride, depth, piece.offset, piece.rowTotals});
}

void IntegerProduct::Multiply(const Piece& piece, Size begin, Size depth, std::int32_t* sums) const
{
    m_Panels.Multiply(piece, begin, depth, sums, piece.upcoming);
    if (!m_Terms.weightOffsets.empty())
        m_Kernels.correct({piece.rows, piece.rowTotals, m_Terms.weightOffsets.data() + piece.firstColumn, piece.columns,
                           sums, m_Panels.SumStride(piece.columns)});
}

void IntegerProduct::MultiplyWide(const Piece& piece, std::int32_t* sums, std::int64_t* totals) const
{
    const Size count = piece.rows * m_Panels.SumStride(piece.columns);
    std::fill_n(totals, count, 0);
    for (Size begin = 0; begin < m_Depth; begin += SafeDepth)
    {
        const Size depth = std::min(SafeDepth, m_Depth - begin);
        TotalRows(piece, begin, depth);
        Multiply(piece, begin, depth, sums);
        for (Size i = 0; i < count; ++i)
            totals[i] += sums[i];
    }
}

void IntegerProduct::RunPiece(const Addresses& addresses, const Tiling::Block& block, Size first, Piece piece,
                              std::byte* scratch) const
{
    auto* totals = reinterpret_cast<std::int64_t*>(scratch);
    auto* sums = reinterpret_cast<std::int32_t*>(totals + (m_IsWide ? SumCount : 0));
    const LoopNest& loops = m_Layout.rows;
    const Size endColumn = std::min(block.endPanel * m_Panels.Width(), m_Panels.Columns());
    for (Size column = block.beginPanel * m_Panels.Width(); column < endColumn; column += MaxStoredColumns)
    {
        piece.panels = addresses.packed + block.group * m_Panels.TotalBytes() + column * m_Panels.ColumnBytes();
        piece.firstColumn = column + (m_Terms.groupsShareColumns ? 0 : block.group * m_Panels.Columns());
        piece.columns = std::min(MaxStoredColumns, endColumn - column);
        if (m_IsWide)
            MultiplyWide(piece, sums, totals);
        else
            Multiply(piece, 0, m_Panels.Depth(), sums);
        const Size stride = m_Panels.SumStride(piece.columns);
        ForEachRun(m_Layout, block.group, first, piece.rows, [&](Size row, Size count, const LoopNest::Offsets& at) {
            const Requantizer::Target target = {count,
                                                piece.firstColumn,
                                                piece.columns,
                                                addresses.result + (at[Result] + column) * m_Terms.resultSize,
                                                loops.ElementStride(Result),
                                                addresses.residual ? addresses.residual + at[Side] + column : nullptr,
                                                loops.ElementStride(Side)};
            if (m_IsWide)
                m_Terms.requantizer.Store(totals + row * stride, stride, target);
            else
                m_Terms.requantizer.Store(sums + row * stride, stride, target);
        });
    }
}

void IntegerProduct::RunGathered(const Addresses& addresses, const Tiling::Block& block, std::byte* scratch) const
{
    auto* gathered = reinterpret_cast<Byte*>(scratch + SumBytes());
    std::array<std::int32_t, MaxPieceRows> rowTotals; // Only what is written is read.
    IntegerPanels::Upcoming upcoming = m_Panels.UpcomingOf(block);
    for (Size first = block.firstRow, end = first + block.rows, rows = 0; first < end; first += rows)
    {
        rows = NextShare(end - first, m_BlockRows);
        Piece piece = {
            {gathered, rows, m_RowStride, GatheredOffset(addresses), nullptr, 0}, rowTotals.data(), 0, upcoming};
        if (m_Layout.windows)
            GatherWindows(addresses, block.group, first, rows, gathered);
        else if (m_Depth > 0)
            GatherRows(addresses, block.group, first, piece, gathered);
        if (!m_IsWide)
            TotalRows(piece, 0, m_Depth);
        if (m_Core.arrange)
            m_Core.arrange(gathered, rows, m_RowStride, m_Depth);
        RunPiece(addresses, block, first, piece, scratch);
    }
}

void IntegerProduct::RunPadded(const Addresses& addresses, const Tiling::Block& block, std::byte* scratch) const
{
    const PaddedRows& padded = m_Padded.value();
    const WindowRows::Axis& y = m_Layout.windows.value()[1];
    const WindowRows::Axis& x = m_Layout.windows.value()[2];
    const auto place = [&](Size row, Size pixel) {
        return reinterpret_cast<Byte*>(scratch + SumBytes()) +
               (row * padded.rowStride + pixel * padded.windowStride) * m_Panels.ElementBytes();
    };
    IntegerPanels::Upcoming upcoming = m_Panels.UpcomingOf(block);
    WindowRows::Position at = WindowRows::Locate(*m_Layout.windows, block.firstRow);
    for (Size first = block.firstRow, end = first + block.rows; first < end;)
    {
        // One copy serves the pixels up to `stop`. If they are in one row, it needs only their columns.
        const Size top = at.index[1];
        const Size rowStart = first - at.index[2];
        const Size stop = std::min(end, rowStart + std::min(padded.outputRows, y.outputSize - top) * x.outputSize);
        const Size rows = DivideUp(stop - rowStart, x.outputSize);
        const Size left = rows == 1 ? at.index[2] : 0;
        const Size right = rows == 1 ? stop - rowStart : x.outputSize;
        const Size image = m_Layout.groups[block.group][Source] + at.image * m_Layout.batchStride;
        for (Size row = 0; row < (rows - 1) * y.window.stride + y.window.size; ++row)
            PadRow(addresses, image, y.window.First(top) + row, x.window.First(left),
                   x.window.First(right - 1) + x.window.size, place(row, left));
        while (first < stop)
        {
            const Size pixels = NextShare(std::min(stop - first, x.outputSize - at.index[2]), m_BlockRows);
            RunPiece(addresses, block, first,
                     {{place((at.index[1] - top) * y.window.stride, at.index[2]), pixels, padded.windowStride,
                       GatheredOffset(addresses), nullptr, 0, padded.rowStride},
                      nullptr,
                      0,
                      upcoming},
                     scratch);
            WindowRows::Advance(*m_Layout.windows, at, pixels);
            first += pixels;
        }
    }
}

} // namespace ulna::cpu
