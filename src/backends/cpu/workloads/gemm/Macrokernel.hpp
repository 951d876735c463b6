// The inner part of the GEMM driver, and the only caller of microkernels. On the calling thread, it multiplies a block
// of rows by a range of panels: it cuts the rows into tiles, picks each tile's function, and spreads the prefetching of
// the next weights over the tiles. Gemm adds the blocking and the threads. Winograd, attention and recurrent layers,
// which have outer loops of their own, call it directly.
#pragma once

#include "backends/cpu/workloads/PrefetchChain.hpp"
#include "backends/cpu/workloads/gemm/Panels.hpp"
#include "base/Rounding.hpp"

#include <array>

namespace ulna::cpu
{

/// Evenly spaced rows of input, and where their results go. Strides count elements. The outputs and residuals start at
/// the first column of the panels that the rows are multiplied by.
struct MatrixBlock
{
    Size rows;
    const void* input;
    Size inputStride;
    /// For packed input these are raw accumulators, and each row needs room for whole units, unless it is requantized.
    void* output;
    Size outputStride;
    const void* residual = nullptr;
    Size residualStride = 0;
};

class Macrokernel
{
public:
    /// The epilogue is for a microkernel with indirect input.
    explicit Macrokernel(const Panels& panels, const Epilogue& epilogue = NoEpilogue)
        : m_Panels(panels), m_Kernel(panels.Kernel()), m_InputBytes(BytesOf(m_Kernel.input)),
          m_OutputBytes(BytesOf(m_Kernel.accumulator))
    {
        const bool isPacked = m_Kernel.policy == InputPolicy::Packed;
        m_Tile.rows = m_Rows.data();
        m_Tile.outputs = m_Outputs.data();
        m_Tile.epilogue = epilogue;
        m_Tile.segments = isPacked ? panels.m_Segments : 1;
        m_Tile.segmentDepth = isPacked ? panels.m_SegmentDepth : panels.Depth();
        m_Tile.panelStride = panels.PanelBytes();
        m_Tile.blocks = &panels.m_Blocks;
        m_Tile.panelSegmentDepth = panels.m_SegmentDepth;
        // Prefetching a cached address costs least, and a null one would walk the page tables each time.
        m_Tile.prefetch = ByteRange::Of(this, 0).address;
        if (m_Kernel.enter)
            m_Kernel.enter();
    }
    ~Macrokernel()
    {
        if (m_Kernel.leave)
            m_Kernel.leave();
    }
    Macrokernel(const Macrokernel&) = delete;
    Macrokernel& operator=(const Macrokernel&) = delete;

    /// For the fields that only some callers set, such as the zero point.
    GemmTile& Tile() { return m_Tile; }

    /// Has a microkernel that `requantizes` store bytes. The terms must outlive the calls that use them.
    void Requantize(const TileRequantization& terms)
    {
        m_Tile.requantization = &terms;
        m_OutputBytes = 1;
    }

    /// Prefetches `upcoming`, or as much of it as there is time for, while so many rows meet so many panels.
    void Prefetch(const ByteRange& upcoming, Size rows, Size panels)
    {
        if (upcoming.bytes == 0)
            return;
        const Size prefetches = (rows <= m_Kernel.mr ? 1 : DivideUp(rows, m_Kernel.mr)) * panels * PrefetchesPerPanel();
        const Size each = m_Tile.prefetchGap = upcoming.bytes >> (m_Kernel.prefetchStreams - 1);
        m_Tile.prefetch = upcoming.address;
        // A single tile waits for its own weights, and more prefetches would only delay those.
        const Size most = (rows <= m_Kernel.mr ? 1 : m_Kernel.prefetchLines) * CacheLineBytes;
        m_Tile.prefetchStep = each >= prefetches * most ? most : DivideUp(each, prefetches);
    }

    /// Multiplies the block, which must have rows, by the panels. With a `batch`, it does so for several matrices that
    /// lie evenly spaced. beforeTile(firstRow, rows) lets the caller interleave work of its own.
    template <typename BeforeTile>
    void Multiply(const MatrixBlock& block, const PanelRange& range, const GemmTile::Repeat* batch,
                  const BeforeTile& beforeTile)
    {
        ForEachTile(block.rows, range, [&](Size first, Size rows, Size alike) {
            beforeTile(first, rows);
            PointAt(0, block, first, rows);
            m_Tile.repeat = batch ? *batch : RepeatDown(block, rows, alike);
            return batch ? 1 : alike + 1;
        });
    }
    [[gnu::always_inline]] void Multiply(const MatrixBlock& block, const PanelRange& range)
    {
        if (block.rows > m_Kernel.mr)
            return Multiply(block, range, nullptr, [](Size, Size) {});
        // A step of a recurrent layer may take less time than dividing its rows would.
        PointAt(0, block, 0, block.rows);
        m_Tile.repeat.count = 0;
        RunTile(block.rows, range);
    }

    /// The general form. For each tile it calls place(firstRow, rows, alike), which sets the tile's operands and its
    /// repeats, and returns how many tiles those cover. `alike` more tiles of the same height follow this one.
    template <typename Place>
    void ForEachTile(Size rows, const PanelRange& range, const Place& place)
    {
        // The tiles are as even as they can be, since a short one has too few accumulators to hide the latency.
        // Narrow divisions are several times quicker on older CPUs.
        const Size step = m_Kernel.rowStep;
        const auto groups = static_cast<std::uint32_t>((rows + step - 1) >> (step - 1));
        const auto most = static_cast<std::uint32_t>(m_Kernel.mr >> (step - 1));
        const std::uint32_t tiles = groups <= most ? 1 : (groups - 1) / most + 1;
        const Size shortTile = (tiles == 1 ? groups : groups / tiles) * step;
        const Size tallTiles = tiles == 1 ? 0 : groups % tiles;
        for (Size index = 0, first = 0; first < rows;)
        {
            const Size count = std::min(shortTile + (index < tallTiles ? step : 0), rows - first);
            const Size same = (index < tallTiles ? tallTiles : tiles) - index;
            const Size done = place(first, count, first + same * count > rows ? same - 2 : same - 1);
            RunTile(count, range);
            index += done;
            first += done * count;
        }
    }

    /// Points `count` of the tile's rows, from `row` on, at those of the block from `first` on.
    [[gnu::always_inline]] void PointAt(Size row, const MatrixBlock& block, Size first, Size count)
    {
        const auto* input = static_cast<const std::byte*>(block.input) + first * block.inputStride * m_InputBytes;
        auto* output = static_cast<std::byte*>(block.output) + first * block.outputStride * m_OutputBytes;
        if (m_Kernel.policy == InputPolicy::Packed)
        {
            m_Tile.input = input;
            m_Tile.inputStride = block.inputStride;
            m_Tile.accumulators = output;
            m_Tile.accumulatorStride = block.outputStride;
            m_Tile.residual = static_cast<const std::byte*>(block.residual) + first * block.residualStride;
            m_Tile.residualStride = block.residualStride;
            return;
        }
        const auto fill = [&](auto& table, auto* address, Size stride) {
            for (Size r = 0; r < count; ++r)
                table[row + r] = address + r * stride;
        };
        fill(m_Rows, input, block.inputStride * m_InputBytes);
        fill(m_Outputs, output, block.outputStride * m_OutputBytes);
        m_Tile.residuals = block.residual ? m_Residuals.data() : nullptr;
        if (const Size stride = block.residualStride * m_OutputBytes; block.residual)
            fill(m_Residuals, static_cast<const std::byte*>(block.residual) + first * stride, stride);
    }

    /// Has the microkernel go on by itself through `count` more tiles of the block.
    static GemmTile::Repeat RepeatDown(const MatrixBlock& block, Size rows, Size count)
    {
        return {.count = count,
                .rows = rows * block.inputStride,
                .outputs = rows * block.outputStride,
                .residuals = rows * block.residualStride};
    }

private:
    Size PrefetchesPerPanel() const { return m_Panels.m_Segments * m_Panels.m_PaddedDepth >> 2; }

    [[gnu::always_inline]] void RunTile(Size rows, const PanelRange& range)
    {
        m_Tile.rowCount = rows;
        const Size columns = std::min(range.fullWidth * m_Kernel.nr, range.columns);
        if (range.fullWidth > 0)
            Call(m_Panels.m_Tiles[rows - 1], range.first, 0, columns, range.fullWidth);
        if (range.fullWidth < range.count)
            Call(m_Panels.m_LastTiles[rows - 1], range.first + range.fullWidth * m_Tile.panelStride, columns,
                 range.columns - columns, 1);
    }

    [[gnu::always_inline]] void Call(TileFunction function, const void* panels, Size firstColumn, Size columns,
                                     Size count)
    {
        m_Tile.panels = panels;
        m_Tile.firstColumn = firstColumn;
        m_Tile.columns = columns;
        function(m_Tile);
        if (m_Tile.prefetchStep > 0)
            m_Tile.prefetch += static_cast<std::size_t>(m_Tile.prefetchStep * PrefetchesPerPanel() * count *
                                                        (m_Tile.repeat.count + 1));
    }

    const Panels& m_Panels;
    const Microkernel& m_Kernel;
    const Size m_InputBytes;
    Size m_OutputBytes;
    GemmTile m_Tile;
    // Only what is written is read.
    std::array<const void*, MaxTileRows> m_Rows;
    std::array<void*, MaxTileRows> m_Outputs;
    std::array<const void*, MaxTileRows> m_Residuals;
};

} // namespace ulna::cpu
