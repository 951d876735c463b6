#include "backends/cpu/workloads/gemm/Panels.hpp"

#include "tensor/Strides.hpp"

#include <limits>

namespace ulna::cpu
{
namespace
{

/// For one step of the depth, on a core that starts two multiply-adds and two loads in a cycle, and takes four
/// cycles to finish one. Loads count a little even where they are hidden, which settles ties.
double Cycles(const Kernels& kernels, Size rows, Size vectors)
{
    if (vectors == 0)
        return 0;
    const double rowLoads =
        static_cast<double>(rows) / static_cast<double>(kernels.multipliesByLane ? kernels.lanes : 1);
    const double loads = rowLoads + static_cast<double>(vectors);
    // The rows' loads count too on Arm, whose small cores run in order, and with AVX-512, whose servers share each
    // core's issue slots between two threads.
    const double counted = kernels.multipliesByLane || kernels.lanes == 16 ? loads : static_cast<double>(vectors);
    return std::max({static_cast<double>(rows * vectors) / 2, loads / 2, 4.0}) + counted / 8;
}

} // namespace

bool Panels::SuitsThin(const Kernels& kernels, Size columns, Size taps, Size channels)
{
    // Each result ends with a sum across its lanes, which a short depth does not repay.
    return columns > 0 && columns <= std::min(MaxThinColumns, kernels.lanes / 2) && channels >= kernels.lanes &&
           taps * channels >= 2 * columns * kernels.lanes;
}

Panels::Panels(const Kernels& kernels, Size columns, Size depth, Size run)
    : m_Kernels(kernels), m_Columns(columns), m_Depth(depth), m_Run(run)
{
    const Size total = DivideUp(columns, kernels.lanes);
    double best = std::numeric_limits<double>::infinity();
    for (Size vectors = 1; vectors <= std::min(total, MaxTileVectors); ++vectors)
    {
        const auto rows =
            std::ranges::count_if(kernels.gemm[vectors], [](GemmKernel kernel) { return kernel != nullptr; });
        if (rows == 0)
            break;
        const Size whole = total / vectors;
        const double cost =
            (static_cast<double>(whole) * Cycles(kernels, rows, vectors) + Cycles(kernels, rows, total % vectors)) /
            static_cast<double>(rows);
        if (cost < best)
        {
            best = cost;
            m_Vectors = vectors;
            m_TileRows = rows;
        }
    }
    m_Count = DivideUp(total, m_Vectors);
    m_LastVectors = total - (m_Count - 1) * m_Vectors;
    const Size lanes = kernels.lanes;
    m_TotalSize = IsThin() ? lanes + depth / run * RoundUp(run, lanes) * columns : (depth + 1) * total * lanes;
}

std::size_t Panels::SpreadPrefetch(GemmTile& tile, const ByteRange& range, Size tiles, Size panels) const
{
    const Size stepsEach = panels * (m_Depth / 4);
    tile.prefetch = range.address;
    tile.prefetchGap = range.bytes / 2;
    tile.prefetchStep = std::min(DivideUp(tile.prefetchGap, std::max<Size>(tiles * stepsEach, 1)), CacheLineBytes);
    return static_cast<std::size_t>(tile.prefetchStep * stepsEach);
}

void Panels::PackThin(float* packed, const float* weights, Size columnStride, Size depthStride, const float* bias) const
{
    const Size lanes = m_Kernels.lanes;
    std::fill_n(packed, TotalSize(), 0.0F);
    for (Size column = 0; column < m_Columns; ++column)
    {
        packed[column] = bias ? bias[column] : 0;
        for (Size k = 0; k < m_Depth; ++k)
        {
            const Size place = k / m_Run * RoundUp(m_Run, lanes) + k % m_Run;
            packed[(1 + place / lanes * m_Columns + column) * lanes + place % lanes] =
                weights[column * columnStride + k * depthStride];
        }
    }
}

void Panels::Pack(float* packed, Size panel, const float* weights, Size columnStride, Size depthStride,
                  const float* bias) const
{
    if (IsThin())
        return PackThin(packed, weights, columnStride, depthStride, bias);
    const Size first = panel * Width();
    const Size columns = std::min(Width(), m_Columns - first);
    const Size width = RoundUp(columns, m_Kernels.lanes);
    packed += panel * PanelSize();
    if (columns < width)
        std::fill_n(packed, (m_Depth + 1) * width, 0.0F);
    for (Size column = 0; column < columns; ++column)
        packed[column] = bias ? bias[first + column] : 0;
    packed += width;
    // A cache line of the depth at a time: columns that lie a power of two apart would otherwise evict each other.
    constexpr Size run = 16;
    for (Size start = 0; start < m_Depth; start += run)
    {
        const Size end = std::min(start + run, m_Depth);
        for (Size column = 0; column < columns; ++column)
        {
            for (Size k = start; k < end; ++k)
                packed[k * width + column] = weights[(first + column) * columnStride + k * depthStride];
        }
    }
}

} // namespace ulna::cpu
