#include "backends/cpu/workloads/gemm/Panels.hpp"

#include "backends/cpu/kernels/Float16Kernels.hpp"
#include "base/Format.hpp"
#include "base/Rounding.hpp"

#include <array>

namespace ulna::cpu
{
namespace
{

/// One step of the depth for a tile, on a core that starts two FMAs and two loads in each cycle and takes four cycles
/// to finish an FMA. Loads count a little even where they are hidden, which settles ties.
template <typename Table>
double CyclesPerStep(const Table& kernels, Size rows, Size vectors)
{
    if (vectors == 0)
        return 0;
    const double rowLoads =
        static_cast<double>(rows) / static_cast<double>(kernels.multipliesByLane ? kernels.lanes : 1);
    const double loads = rowLoads + static_cast<double>(vectors);
    // The input's loads count too on Arm, whose small cores run in order, and with AVX-512, whose servers share each
    // core's issue slots between two threads.
    const double counted = kernels.multipliesByLane || kernels.lanes == 16 ? loads : static_cast<double>(vectors);
    return std::max({static_cast<double>(rows * vectors) / 2, loads / 2, 4.0}) + counted / 8;
}

template <typename Table>
const Microkernel& ChooseWidth(const Table& kernels, Size columns)
{
    const Size total = DivideUp(columns, kernels.lanes);
    const auto cyclesPerRow = [&](const Microkernel* kernel) {
        const Size vectors = kernel->nr / kernels.lanes;
        const Size whole = total / vectors;
        return (static_cast<double>(whole) * CyclesPerStep(kernels, kernel->mr, vectors) +
                CyclesPerStep(kernels, kernel->mr, total % vectors)) /
               static_cast<double>(kernel->mr);
    };
    const Microkernel* best = kernels.gemm[0];
    for (const Microkernel* kernel : kernels.gemm)
    {
        if (kernel && kernel->nr <= total * kernels.lanes && cyclesPerRow(kernel) < cyclesPerRow(best))
            best = kernel;
    }
    return *best;
}

} // namespace

const Microkernel& ChooseFloatMicrokernel(const Kernels& kernels, Size columns)
{
    return ChooseWidth(kernels, columns);
}
const Microkernel& ChooseFloatMicrokernel(const Float16Kernels& kernels, Size columns)
{
    return ChooseWidth(kernels, columns);
}

bool SuitsGemv(const Kernels& kernels, Size columns, Size taps, Size channels)
{
    // Each result ends with a sum across the lanes, which a short depth does not repay.
    return columns > 0 && columns <= std::min(MaxGemvColumns, kernels.lanes / 2) && channels >= kernels.lanes &&
           taps * channels >= 2 * columns * kernels.lanes;
}

Panels::Panels(const Microkernel& kernel, Size columns, Size depth, Size segments)
    : m_Kernel(&kernel), m_Columns(columns), m_PaddedColumns(RoundUp(columns, kernel.unit)),
      m_Count(DivideUp(columns, kernel.nr)), m_Segments(segments), m_SegmentDepth(depth / segments),
      m_PaddedDepth(RoundUp(m_SegmentDepth, kernel.depthStep)),
      m_ColumnBytes(kernel.headerBytes + segments * m_PaddedDepth * BitsOf(kernel.weights) / 8)
{
    // The columns share the room for the list, so that even one unit has enough. Whole words keep the panels aligned.
    if (kernel.listsSteps)
        m_ColumnBytes += RoundUp<Size>(DivideUp(2 * (m_PaddedDepth / kernel.depthStep + 1), kernel.unit), 4);
    const TileFunction* tiles = depth > kernel.longSum && kernel.longTiles ? kernel.longTiles : kernel.tiles;
    m_Tiles = tiles + (kernel.nr / kernel.unit - 1) * kernel.mr;
    m_LastTiles = m_Tiles - (m_Count * kernel.nr - m_PaddedColumns) / kernel.unit * kernel.mr;
}

Panels::Panels(const Microkernel& kernel, Size columns, Size depth, const BlockLayout& blocks)
    : Panels(kernel, columns, depth)
{
    m_Blocks = blocks;
    m_PaddedDepth = blocks.count * blocks.paddedDepth;
    m_ColumnBytes = kernel.headerBytes + m_PaddedDepth * BitsOf(kernel.weights) / 8 +
                    blocks.count * (blocks.scales.bytes + blocks.zeroPoints.bytes);
}

double Panels::CyclesPerRow() const
{
    // An epilogue of its own reads the accumulators back. One in the microkernel costs about a step of the depth.
    constexpr double cyclesPerStoredResult = 2.0 / 3;
    const bool isFused = m_Kernel->policy == InputPolicy::Indirect;
    const auto steps = static_cast<double>(m_Segments * m_PaddedDepth + (isFused ? 1 : 0));
    return static_cast<double>(m_PaddedColumns) *
           (steps / static_cast<double>(m_Kernel->macsPerCycle) + (isFused ? 0 : cyclesPerStoredResult));
}

std::string Panels::Layout() const
{
    if (m_Blocks.count > 0)
        return Format("panels of type {}, {} {}, in blocks of {} with terms of {} and {} bytes",
                      static_cast<int>(m_Kernel->weights), m_Kernel->nr, m_Kernel->kr, m_Blocks.paddedDepth,
                      m_Blocks.scales.bytes, m_Blocks.zeroPoints.bytes);
    // Segments that need no padding lie exactly as a single one does.
    return Format("panels of type {}, {} {} {} {} {}, in {} segments{}", static_cast<int>(m_Kernel->weights),
                  m_Kernel->nr, m_Kernel->kr, m_Kernel->unit, m_Kernel->depthStep, m_Kernel->headerBytes,
                  m_SegmentDepth == m_PaddedDepth ? 1 : m_Segments, m_Kernel->centres ? ", plus 128" : "");
}

std::string Panels::TileName() const { return Format("{}x{}", m_Kernel->mr, m_Kernel->nr); }

void Panels::Pack(void* to, const WeightSource& source, Size begin, Size end) const
{
    for (Size panel = begin; panel < end; ++panel)
    {
        const Size first = panel * m_Kernel->nr;
        m_Kernel->packWeights(*m_Kernel, source,
                              {.firstColumn = first,
                               .columns = std::min(m_Kernel->nr, m_Columns - first),
                               .width = std::min(m_Kernel->nr, m_PaddedColumns - first),
                               .segments = m_Segments,
                               .segmentDepth = m_SegmentDepth,
                               .paddedDepth = m_PaddedDepth,
                               .blocks = &m_Blocks},
                              static_cast<std::byte*>(to) + (panel - begin) * PanelBytes());
    }
}

void Panels::Dequantize(const void* packed, const Panels& floats, Size begin, Size end, void* to) const
{
    const Size lanes = floats.m_Kernel->unit;
    const Size width = floats.m_Kernel->nr;
    const Size endColumn = std::min(end * width, floats.m_PaddedColumns);
    // The two kinds of panel may differ in width. Vectors outside the wanted range all go here.
    std::array<float, MaxLanes> spare; // It is only written.
    for (Size panel = begin * width / m_Kernel->nr; panel * m_Kernel->nr < endColumn; ++panel)
    {
        std::array<PanelColumns, MaxTileVectors> targets = {};
        for (Size column = panel * m_Kernel->nr; PanelColumns & target : targets)
        {
            const Size index = column / width;
            target = {spare.data(), 0};
            if (index >= begin && column < endColumn)
                target = {static_cast<float*>(to) + (index - begin) * (Depth() + 1) * width + column % width,
                          std::min(width, endColumn - index * width)};
            column += lanes;
        }
        m_Kernel->dequantize(Range(packed, panel, panel + 1).first, Depth(), m_Blocks, targets.data());
    }
}

} // namespace ulna::cpu
