// Winograd's convolution in float32, on the blocks and strips of WinogradGemm. The tiles that WinogradGuard rejects are
// then computed again, by direct convolution. Those read their residual twice, so this cannot run in place.
#include "backends/cpu/workloads/conv/DirectFallback.hpp"
#include "backends/cpu/workloads/conv/ImageConvolution.hpp"
#include "backends/cpu/workloads/conv/TileGrid.hpp"
#include "backends/cpu/workloads/conv/WinogradChoice.hpp"
#include "backends/cpu/workloads/conv/WinogradWeights.hpp"
#include "base/Format.hpp"

#include <bit>

namespace ulna::cpu
{
namespace
{

constexpr Size LineFloats = CacheLineBytes / FloatSize;
constexpr Size PanelsPerStrip = 4;

class WinogradWorkload final : public ImageConvolution
{
public:
    WinogradWorkload(const Setup& setup, Size tile)
        : ImageConvolution(setup), m_Transforms(m_Kernels.winograd[tile == 4]), m_Tile(tile),
          m_Bias(setup.op.Constant(2)), m_Epilogue(setup.op.epilogue), m_Guard(m_Kernels, tile, m_Channels),
          m_Direct(*this, setup.op), m_Gemm(ChooseFloatMicrokernel(m_Kernels, m_Out.channels), Points(), m_Channels,
                                            m_Out.channels, PanelsPerStrip)
    {
        m_KernelName = Format("winograd {0}x{0}", tile);

        m_ZeroSums.resize(static_cast<std::size_t>(m_Gemm.stripWidth));
        m_Workers.resize(static_cast<std::size_t>(Threads()));
    }

    /// Along one axis, point k gives an output its roundings times the norms of row k of the input's and the filter's
    /// transforms, and times its weight in the output's. The gain is the largest sum of their squares, over the taps.
    Precision GetPrecision() const override
    {
        return {.tile = static_cast<unsigned>(m_Tile), .tileGain = m_Tile == 4 ? 8.2F : 1.7F};
    }

private:
    struct alignas(CacheLineBytes) Worker
    {
        bool hasRejected; ///< In this run.
        bool hasFindings; ///< Whether the guard has found anything in the block that its scratch holds.
        std::array<WinogradGuard::Verdict, WinogradGuard::MostTiles> verdicts; ///< For that block's tiles.
    };

    using Position = TileGrid::Position;

    Size Points() const { return (m_Tile + 2) * (m_Tile + 2); }

    /// Some channels of one row of a tile. The row may lie outside the image.
    void Prefetch(const float* base, const Image& image, const Position& at, Size channels) const
    {
        const Size offset = TileGrid::OffsetOf(image, at);
        if (channels == image.pixelStride)
            return ByteRange::Of(base, m_Tile * channels * FloatSize).Moved(offset * FloatSize).Prefetch();
        for (Size x = 0; x < m_Tile; ++x)
            ByteRange::Of(base, channels * FloatSize).Moved((offset + x * image.pixelStride) * FloatSize).Prefetch();
    }

    bool Adapt(const Layer& layer) override
    {
        const Layer& head = PartsOf(layer)[0];
        if (!HasNarrowPadding(WindowOf(head)) || !m_Direct.Adapt(head))
            return false;
        ImageConvolution::Adapt(layer);
        m_Grid = TileGrid(m_OutputInfo.GetShape(), m_Tile);
        // Weights that do not stay in L2 are shared by more tiles, as long as the tiles' points do stay there.
        const Size rows = m_Gemm.panels.Kernel().mr;
        const Size fit = WinogradGemm::CachedBytes() / (Points() * m_TileStride * FloatSize * rows);
        const Size most = rows * (m_Gemm.IsCached() ? 1 : std::clamp<Size>(fit, 3, 5));
        m_Gemm.Divide(m_Grid.Count(), std::min(most, WinogradGuard::MostTiles), m_TileStride, Threads());
        m_ScratchBytes = Threads() * std::max(m_Gemm.scratchEach, m_Direct.ScratchEach());
        return true;
    }

    void PackWeights() override
    {
        m_Constants.Pack(
            *this, m_Gemm, m_Guard, m_Weights, m_Bias, m_KernelName,
            [this](const float* taps, Size size, float* to) { m_Transforms.filter(taps, size, size, to, size); });
    }

    void Configure() override
    {
        ImageConvolution::Configure();
        m_IsRejected.resize(static_cast<std::size_t>(m_Grid.Count()));
        m_Direct.SetStrides(StridesWith(m_ResidualSlot));
        if (m_Guard.RejectsFilters(m_Constants.Profile()))
            m_Direct.Get();
        else
            m_Gemm.Announce(*this, m_Constants.Points());
    }

    void TransformInputs(const float* source, const Position* places, Size tiles, float* inputs, Worker& worker) const
    {
        std::array<Patch, WinogradGuard::MostTiles> patches; // Only what is written is read.
        for (Size k = 0; k < tiles; ++k)
        {
            patches[k] = TileGrid::PatchOf(m_In, places[k], m_Y.padBefore, m_X.padBefore);
            m_Transforms.input(source, patches[k], m_Channels, inputs + k * m_TileStride, m_Gemm.inputPointStride);
        }
        worker.hasFindings =
            m_Guard.Judge(m_Constants.Profile(),
                          {source, patches.data(), tiles, inputs, m_TileStride, m_Gemm.inputPointStride, m_Channels},
                          m_Out, places, worker.verdicts.data());
    }

    void RunStrip(const Operands& operands, const WinogradGemm::Task& task) const
    {
        const Size tiles = task.tiles;
        const Size column = task.column;
        std::array<Position, 2 * WinogradGuard::MostTiles> memory; // NOLINT(cppcoreguidelines-pro-type-member-init)
        Position* places = memory.data();
        const Size located = std::min(2 * tiles, m_Grid.Count() - task.firstTile);
        m_Grid.Locate(places, task.firstTile, located);

        Worker& worker = m_Workers[task.thread];
        if (task.isNewBlock)
            TransformInputs(operands.source, places, tiles, static_cast<float*>(task.inputs), worker);

        // The transforms touch the images in bursts that the hardware prefetcher does not foresee. So while a strip
        // multiplies, it prefetches its own outputs, and its share of the next block's new inputs.
        const Size share = RoundUp(DivideUp(m_Channels, m_Gemm.strips), LineFloats);
        const Size channel = std::min(task.strip * share, m_Channels);
        const bool fetchesOutput = m_Out.height * m_Out.rowStride * FloatSize > GetCpuModel().l2Bytes;
        const bool fetchesInput = m_In.height * m_In.rowStride * FloatSize > GetCpuModel().l2Bytes;
        Size next = 0;
        Size y = 0;
        m_Gemm.Multiply(m_Constants.Points(), task, [&](float done) {
            const auto due = static_cast<Size>(done * static_cast<float>(tiles * m_Tile));
            for (; (fetchesOutput || fetchesInput) && next * m_Tile + y < due; next += y == 0)
            {
                if (const Position& at = places[next]; fetchesOutput)
                    Prefetch(operands.result + column, m_Out, {at.image, at.y + y, at.x}, task.columns);
                if (const Position& at = places[tiles + next]; fetchesInput && tiles + next < located)
                    Prefetch(operands.source + channel, m_In, {at.image, m_Y.First(at.y + y) + 2, m_X.First(at.x) + 2},
                             std::min(share, m_Channels - channel));
                y = y + 1 < m_Tile ? y + 1 : 0;
            }
        });

        const auto resultAt = [&](const Position& at, const float* from, Size pointStride) -> WinogradResult {
            return {from,
                    pointStride,
                    m_Constants.Bias() + column,
                    task.columns,
                    operands.result + column,
                    TileGrid::PatchOf(m_Out, at),
                    operands.side ? operands.side + column : nullptr,
                    TileGrid::PatchOf(m_Residual, at),
                    m_Epilogue};
        };
        for (Size k = 0; k < tiles; ++k)
            m_Transforms.output(resultAt(places[k], static_cast<const float*>(task.sums) + k * m_Gemm.stripWidth,
                                         m_Gemm.sumPointStride));
        for (Size k = 0; worker.hasFindings && k < tiles; ++k)
        {
            const WinogradGuard::Verdict verdict = worker.verdicts[k];
            // Other threads may have the same block, but only one has its first strip.
            if (task.strip == 0)
                m_IsRejected[task.firstTile + k] = verdict.needsDirect;
            worker.hasRejected |= verdict.needsDirect;
            for (unsigned bits = verdict.zeroWindows; bits != 0; bits &= bits - 1)
            {
                const Size place = std::countr_zero(bits);
                const Position at = {places[k].image, places[k].y + place / m_Tile, places[k].x + place % m_Tile};
                WinogradResult pixel = resultAt(at, m_ZeroSums.data(), 0);
                pixel.outputPatch.bottom = pixel.outputPatch.right = 1;
                m_Transforms.output(pixel);
            }
        }
    }

    /// Each run of neighbouring rejected tiles in one row of tiles.
    void RecomputeRow(const GemmLayer& direct, const Operands& operands, Size row, unsigned thread) const
    {
        const auto end = m_IsRejected.begin() + (row + 1) * m_Grid.Across();
        for (auto tile = std::find(end - m_Grid.Across(), end, 1); tile != end; tile = std::find(tile, end, 1))
        {
            Position at = {};
            m_Grid.Locate(&at, tile - m_IsRejected.begin(), 1);
            const auto after = std::find(tile, end, 0);
            const Size width = std::min((after - tile) * m_Tile, m_Out.width - at.x);
            for (Size y = at.y; y < std::min(at.y + m_Tile, m_Out.height); ++y)
            {
                CheckCancelled();
                direct.ComputePixels(operands.As<void>(), m_Scratch + thread * m_Direct.ScratchEach(),
                                     (at.image * m_Out.height + y) * m_Out.width + at.x, width);
            }
            tile = after;
        }
    }

    void RecomputeRejected(const Operands& operands) const
    {
        const GemmLayer& direct = m_Direct.Get();
        const Size rejected = std::ranges::count(m_IsRejected, 1);
        if (rejected == m_Grid.Count())
            return m_Direct.RunAll(operands, m_Scratch);
        const Size rows = m_Grid.Count() / m_Grid.Across();
        const double cycles = static_cast<double>(rejected * m_Tile * m_Tile) *
                              static_cast<double>(direct.PackedBytes()) /
                              static_cast<double>(m_Kernels.lanes * FloatSize);
        Split(rows, cycles / static_cast<double>(rows), [&](Size begin, Size end, unsigned thread) {
            for (Size row = begin; row < end; ++row)
                RecomputeRow(direct, operands, row, thread);
        });
    }

    void Run() const override
    {
        const Operands operands = OperandsWith(m_ResidualSlot);
        if (m_Guard.RejectsFilters(m_Constants.Profile()))
            return m_Direct.RunAll(operands, m_Scratch);
        std::ranges::fill(m_IsRejected, 0);
        for (Worker& worker : m_Workers)
            worker.hasRejected = false;
        m_Gemm.Run(*this, m_Scratch, [&](const WinogradGemm::Task& task) { RunStrip(operands, task); });
        if (std::ranges::any_of(m_Workers, &Worker::hasRejected))
            RecomputeRejected(operands);
    }

    const WinogradKernels& m_Transforms;
    const Size m_Tile;
    const ConstantPtr m_Bias;
    const Epilogue m_Epilogue;
    const Size m_Channels = m_In.channels;
    const Size m_TileStride = RoundUp(m_Channels, m_Kernels.lanes); ///< Between the tiles of a block, at one point.
    TileGrid m_Grid;
    mutable std::vector<Worker> m_Workers;
    const WinogradGuard m_Guard;
    mutable std::vector<std::uint8_t> m_IsRejected; ///< For each tile.
    std::vector<float> m_ZeroSums;
    DirectFallback m_Direct;
    WinogradGemm m_Gemm;
    WinogradWeights m_Constants;
};

const char* CheckWinograd(const Query& query)
{
    const Layer& layer = query.op.head;
    return SuitsWinograd(layer) && ChooseWinogradTile(layer, query.kernels) > 0 ? nullptr
                                                                                : "the direct convolution is quicker";
}

WorkloadPtr MakeWinograd(const Setup& setup)
{
    return std::make_unique<WinogradWorkload>(setup, ChooseWinogradTile(setup.op.head, setup.kernels));
}

} // namespace

const WorkloadType workload::winograd = {.check = CheckWinograd, .make = MakeWinograd};

} // namespace ulna::cpu
