#include "backends/cpu/workloads/gemm/SparseGemm.hpp"

#include <cmath>

namespace ulna::cpu
{
namespace
{

// Shares of the dense way's time, measured on a Zen 3 by profiling 1 x 1 layers on inputs of several densities.
constexpr double CostOfDenseInput = 1.3; ///< It falls in proportion to the elements that are not zero.
constexpr double CostOfSlices = 0.08;    ///< Of storing and loading the accumulators.
constexpr double ColumnsForListing = 17; ///< Listing a row takes as long as multiplying it by so many columns.

Size WholePanels(const Panels& panels) { return panels.Columns() / panels.Kernel().nr; }

/// Every count of panels from four on divides into strips, but for seven.
Size CountStrips(const Panels& panels)
{
    return std::min(DivideUp(WholePanels(panels), MostStripPanels), WholePanels(panels) / LeastStripPanels);
}

} // namespace

bool SparseGemm::Suits(const Kernels& kernels, const Panels& panels, Size channels)
{
    return kernels.sparseGemm && &panels.Kernel() == kernels.sparseGemm->dense && CountStrips(panels) > 0 &&
           channels % kernels.lanes == 0 && panels.Depth() >= SliceDepth && panels.Depth() <= panels.Kernel().longSum;
}

SparseGemm::SparseGemm(const CpuWorkload& owner, const Panels& panels, const Epilogue& epilogue)
    : m_Owner(owner), m_Kernels(*owner.GetKernels().sparseGemm), m_Panels(panels), m_Epilogue(epilogue),
      m_Strips(CountStrips(panels)), m_EndPanel(std::min(WholePanels(panels), m_Strips * MostStripPanels))
{
    m_Held.Forget(owner.Threads()); // So that the first sparse input does not allocate.
}

Size SparseGemm::Adapt(Size rows, Size windowBytes)
{
    // If half of the elements are listed, at five bytes each, the lists take half of L2.
    const Size fit = GetCpuModel().l2Bytes / (5 * m_Panels.Depth());
    m_ChunkRows = std::min({rows, std::max(fit, LeastRows), MostChunkRows});
    m_WindowBytes = windowBytes;
    // An odd number of cache lines, so that the slices' lists fall into different sets of the cache.
    const Size elements = m_ChunkRows * SliceDepth + MaxLanes;
    m_SliceBytes = (DivideUp(elements * (FloatSize + 1) + 2 * (m_ChunkRows + 1), CacheLineBytes) | 1) * CacheLineBytes;
    return rows < LeastRows ? 0 : Size{sizeof(Chunk)} + DivideUp(m_Panels.Depth(), SliceDepth) * m_SliceBytes;
}

SparseLists SparseGemm::ListsIn(std::byte* scratch) const
{
    const Size elements = m_ChunkRows * SliceDepth + MaxLanes;
    auto* values = reinterpret_cast<float*>(&ChunkIn(scratch) + 1);
    auto* places = reinterpret_cast<std::uint8_t*>(values + elements);
    return {values, places, reinterpret_cast<std::uint16_t*>(places + elements), m_SliceBytes};
}

Size SparseGemm::ListRow(const Work& work, Size row, Size index, std::byte* scratch) const
{
    const GemmOperands& operands = work.operands;
    const auto* input = static_cast<const float*>(operands.input);
    LoopNest::Offsets at = work.start;
    work.layout.Locate(work.firstRow + row, at);
    Chunk& chunk = ChunkIn(scratch);
    chunk.outputs[index] = static_cast<float*>(operands.output) + at[Result];
    chunk.residuals[index] = operands.residual ? static_cast<const float*>(operands.residual) + at[Side] : nullptr;
    const SparseLists lists = ListsIn(scratch);
    if (!work.windows)
        return m_Kernels.list(input + at[Source], 0, m_Panels.Depth(), index, lists);
    GemmTile tile;
    work.windows->PointAt(tile, reinterpret_cast<const std::byte*>(input + work.start[Source]), work.firstRow + row, 1,
                          scratch);
    Size count = 0;
    for (Size k = 0; k < tile.segments; ++k)
        count += m_Kernels.list(static_cast<const float*>(tile.rows[k]), k * tile.segmentDepth,
                                (k + 1) * tile.segmentDepth, index, lists);
    return count;
}

/// Zero times an infinity is NaN, and must not be skipped. The weights are read for that only once an input is sparse.
bool SparseGemm::HasFiniteWeights(const void* packed) const
{
    if (m_Weights.load(std::memory_order_relaxed) == Weights::Unread)
    {
        float mean = 0;
        m_Owner.GetKernels().averageRows(
            {1, m_EndPanel * m_Panels.PanelBytes() / FloatSize, &mean, 0, static_cast<const float*>(packed), 0});
        m_Weights.store(std::isfinite(mean) ? Weights::Finite : Weights::NotFinite, std::memory_order_relaxed);
    }
    return m_Weights.load(std::memory_order_relaxed) == Weights::Finite;
}

bool SparseGemm::Pays(const Work& work) const
{
    if (work.rows < LeastRows)
        return false;
    const Size samples = std::clamp<Size>(work.rows / 16, 2, 8);
    Size count = 0;
    for (Size k = 0; k < samples; ++k)
    {
        count += ListRow(work, work.rows * (2 * k + 1) / (2 * samples), k, work.operands.scratch);
        // Most inputs have no zeros at all.
        if (count == (k + 1) * m_Panels.Depth())
            return false;
    }
    const double density = static_cast<double>(count) / static_cast<double>(samples * m_Panels.Depth());
    const double listing = ColumnsForListing / static_cast<double>(m_EndPanel * m_Panels.Kernel().nr);
    return density * CostOfDenseInput + CostOfSlices + listing < 1 && HasFiniteWeights(work.operands.packed);
}

void SparseGemm::RunStrip(const Work& work, Size chunks, Size chunk, Size strip, bool lists, std::byte* scratch,
                          const ByteRange& upcoming) const
{
    const Size firstRow = work.rows * chunk / chunks;
    const Size rows = work.rows * (chunk + 1) / chunks - firstRow;
    for (Size row = 0; lists && row < rows; ++row)
        ListRow(work, firstRow + row, row, scratch);
    const Size firstPanel = m_EndPanel * strip / m_Strips;
    const Size panels = m_EndPanel * (strip + 1) / m_Strips - firstPanel;
    Chunk& held = ChunkIn(scratch);
    m_Kernels.multiply[panels - LeastStripPanels](
        {.lists = ListsIn(scratch),
         .rows = rows,
         .depth = m_Panels.Depth(),
         .panels = static_cast<const std::byte*>(work.operands.packed) + firstPanel * m_Panels.PanelBytes(),
         .panelStride = m_Panels.PanelBytes(),
         .sums = held.sums,
         .outputs = held.outputs,
         .residuals = held.residuals,
         .firstColumn = firstPanel * m_Panels.Kernel().nr,
         .epilogue = m_Epilogue,
         .upcoming = upcoming.address,
         .upcomingBytes = upcoming.bytes});
}

void SparseGemm::Run(const Work& work, const Tiling& dense) const
{
    // Each thread gets rows of its own if there are enough. Otherwise threads list the same rows, and share the strips.
    const Size threads = m_Owner.Threads();
    Size chunks = DivideUp(work.rows, m_ChunkRows);
    if (work.rows >= 2 * LeastRows * threads || m_Strips < threads)
        chunks = std::min(RoundUp(chunks, threads), std::max(work.rows / LeastRows, chunks));
    const double cycles =
        m_Panels.CyclesPerRow() * static_cast<double>(work.rows) / static_cast<double>(chunks * m_Strips);
    m_Held.Forget(threads);
    // The last strip of each thread's share prefetches for the next layer.
    m_Owner.Split(chunks * m_Strips, cycles, [&](Size begin, Size end, unsigned thread) {
        for (Size index = begin; index < end; ++index)
            RunStrip(work, chunks, index / m_Strips, index % m_Strips, m_Held.Replace(thread, index / m_Strips),
                     work.operands.scratch + thread * work.operands.scratchEach,
                     (index + 1) * threads % (chunks * m_Strips) < threads ? dense.Upcoming(thread) : ByteRange{});
    });
}

void SparseGemm::RunHere(const Work& work) const
{
    const Size chunks = DivideUp(work.rows, m_ChunkRows);
    for (Size index = 0; index < chunks * m_Strips; ++index)
        RunStrip(work, chunks, index / m_Strips, index % m_Strips, index % m_Strips == 0, work.operands.scratch, {});
}

} // namespace ulna::cpu
