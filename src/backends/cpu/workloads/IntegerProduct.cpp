#include "backends/cpu/workloads/IntegerProduct.hpp"

#include "tensor/Format.hpp"

#include <utility>

namespace ulna::cpu
{
namespace
{

constexpr Size SumCount = MaxStoredRows * MaxStoredColumns;
/// So many products of 16 by 9 bits fit in 32.
constexpr Size SafeDepth = 256;
/// Gathered rows up to this size stay in the first cache beside their sums.
constexpr Size GatheredBytes = Size{16} * 1024;

/// A sum in 64 bits goes by parts of the depth, for which the panels have no column sums.
const IntegerCore& ChooseCore(const ProductKernels& kernels, Stored source, bool isWide)
{
    return kernels.byteCore && source != Stored::Signed16 && !isWide ? *kernels.byteCore : *kernels.wordCore;
}

Size WithSlack(Size length, Size slack) { return RoundUp(length, slack) + slack; }

} // namespace

Stored StoredAs(DataType type)
{
    if (GetDataTypeSize(type) == 2)
        return Stored::Signed16;
    return type == DataType::QAsymmU8 || type == DataType::Unsigned8 ? Stored::Unsigned8 : Stored::Signed8;
}

IntegerProduct::Terms::Terms(const IntegerKernels& kernels, const Chain& chain)
    : requantizer(kernels, chain), source(StoredAs(chain.Input(0).info.GetDataType())),
      resultSize(GetDataTypeSize(chain.head.GetOutputs()[0].info.GetDataType())),
      weightFlip(StoredAs(chain.Input(1).info.GetDataType()) == Stored::Unsigned8 ? 0x80 : 0),
      groupsShareColumns(chain.head.GetKind() == LayerKind::MatMul)
{
    const std::size_t columns = chain.OutputShape()[chain.OutputShape().GetNumDimensions() - 1];
    weightOffsets.assign(columns, chain.Input(1).info.GetQuantizationOffset() - weightFlip);
    if (const ConstantPtr given = chain.Constant(3))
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

IntegerProduct::IntegerProduct(const CpuWorkload& owner, const Terms& terms, Size columns, Size taps, Size channels)
    : m_Owner(owner), m_Kernels(owner.GetIntegerKernels().products), m_Terms(terms), m_Channels(channels),
      m_Depth(taps * channels), m_IsWide(!terms.requantizer.Fits(m_Depth)),
      m_Core(ChooseCore(m_Kernels, terms.source, m_IsWide)), m_Panels(m_Core, columns, m_Depth),
      m_RowStride(WithSlack(m_Depth, m_Panels.IsOnBytes() ? CopiedSlack : WidenedSlack)),
      m_BlockRows(MaxStoredRows * RowBytes() <= GatheredBytes ? MaxStoredRows
                                                              : RoundUp(MaxStoredRows / 2, m_Core.tileRows))
{}

std::string IntegerProduct::GetName() const
{
    return Format("integer gemm {}x{}{}", m_Core.tileRows, m_Panels.Width(),
                  m_IsWide               ? " to 64 bits"
                  : m_Panels.IsOnBytes() ? " on bytes"
                                         : "");
}

Size IntegerProduct::ScratchEach() const
{
    return RoundUp(SumCount * (m_IsWide ? 12 : 4) + m_BlockRows * RowBytes(), LineBytes);
}

void IntegerProduct::Schedule(RowLayout layout, const void* packed)
{
    m_Layout = std::move(layout);
    m_Tiling = m_Panels.Schedule(m_Owner, m_Layout, packed);
}

void IntegerProduct::Run(const Addresses& addresses) const
{
    m_Tiling.Run(m_Owner, addresses.packed, [&](const Tiling::Block& block, unsigned thread) {
        RunBlock(addresses, block, addresses.scratch + thread * addresses.scratchEach);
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

void IntegerProduct::Gather(const Addresses& addresses, Size offset, Size stride, Size rows, Size length,
                            Byte* to) const
{
    const std::byte* from = addresses.source + offset * (m_Terms.source == Stored::Signed16 ? 2 : 1);
    if (m_Panels.IsOnBytes())
        m_Kernels.copy({rows, length, from, stride, addresses.sourceEnd, m_Core.rowType == m_Terms.source ? 0 : 0x80,
                        to, m_RowStride});
    else
        m_Kernels.widen[static_cast<int>(m_Terms.source)]({rows, length, from, stride, addresses.sourceEnd,
                                                           addresses.sourceOffset, reinterpret_cast<std::int16_t*>(to),
                                                           m_RowStride});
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
                   taps * m_Channels, to + tap * tapBytes);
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

void IntegerProduct::TotalRows(const Piece& piece, Size begin, Size depth) const
{
    if (!m_Terms.weightOffsets.empty())
        m_Kernels.total[static_cast<int>(m_Core.rowType)]({piece.rows, piece.gathered + begin * m_Panels.ElementBytes(),
                                                           m_RowStride, depth, piece.offset, piece.rowTotals});
}

void IntegerProduct::Multiply(const Piece& piece, Size begin, Size depth, std::int32_t* sums) const
{
    m_Panels.Multiply(piece, begin, depth, sums);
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

void IntegerProduct::RunBlock(const Addresses& addresses, const Tiling::Block& block, std::byte* scratch) const
{
    auto* totals = reinterpret_cast<std::int64_t*>(scratch);
    auto* sums = reinterpret_cast<std::int32_t*>(totals + (m_IsWide ? SumCount : 0));
    auto* gathered = reinterpret_cast<Byte*>(sums + SumCount);
    std::array<std::int32_t, MaxStoredRows> rowTotals; // Only what is written is read.
    const LoopNest& loops = m_Layout.rows;
    const Size endColumn = std::min(block.endPanel * m_Panels.Width(), m_Panels.Columns());
    const Size pieces = DivideUp(block.rows, m_BlockRows);
    for (Size index = 0; index < pieces; ++index)
    {
        const Size first = block.firstRow + index * m_BlockRows;
        const Size rows = std::min(m_BlockRows, block.rows - index * m_BlockRows);
        if (m_Layout.windows)
            GatherWindows(addresses, block.group, first, rows, gathered);
        else if (m_Depth > 0)
            ForEachRun(m_Layout, block.group, first, rows, [&](Size row, Size count, const LoopNest::Offsets& at) {
                Gather(addresses, at[Source], loops.ElementStride(Source), count, m_Depth, gathered + row * RowBytes());
            });
        if (pieces > 3)
            block.upcoming.Part(index, pieces).Prefetch();

        Piece piece = {{gathered, rows, m_RowStride, GatheredOffset(addresses), nullptr, 0}, rowTotals.data(), 0};
        if (!m_IsWide)
            TotalRows(piece, 0, m_Depth);
        if (m_Core.arrange)
            m_Core.arrange(gathered, rows, m_RowStride, m_Depth);
        for (Size column = block.beginPanel * m_Panels.Width(); column < endColumn; column += MaxStoredColumns)
        {
            piece.panels = addresses.packed + block.group * m_Panels.TotalBytes() + column * m_Panels.ColumnBytes();
            piece.firstColumn = column + (m_Terms.groupsShareColumns ? 0 : block.group * m_Panels.Columns());
            piece.columns = std::min(MaxStoredColumns, endColumn - column);
            if (m_IsWide)
                MultiplyWide(piece, sums, totals);
            else
                Multiply(piece, 0, m_Depth, sums);
            const Size stride = m_Panels.SumStride(piece.columns);
            ForEachRun(m_Layout, block.group, first, rows, [&](Size row, Size count, const LoopNest::Offsets& at) {
                const Requantizer::Target target = {count,
                                                    piece.firstColumn,
                                                    piece.columns,
                                                    addresses.result + (at[Result] + column) * m_Terms.resultSize,
                                                    loops.ElementStride(Result),
                                                    addresses.residual ? addresses.residual + at[Side] + column
                                                                       : nullptr,
                                                    loops.ElementStride(Side)};
                if (m_IsWide)
                    m_Terms.requantizer.Store(totals + row * stride, stride, target);
                else
                    m_Terms.requantizer.Store(sums + row * stride, stride, target);
            });
        }
    }
}

} // namespace ulna::cpu
