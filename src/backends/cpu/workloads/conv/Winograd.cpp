// Winograd's convolution in float32, on the blocks and strips of WinogradGemm. The tiles that WinogradGuard rejects are
// then computed again, by direct convolution. Those read their residual twice, so this cannot run in place.
#include "backends/cpu/workloads/conv/Winograd.hpp"

#include "backends/cpu/workloads/conv/ImageConvolution.hpp"
#include "backends/cpu/workloads/conv/TileGrid.hpp"
#include "backends/cpu/workloads/conv/WinogradGemm.hpp"
#include "backends/cpu/workloads/conv/WinogradGuard.hpp"
#include "backends/cpu/workloads/gemm/GemmLayer.hpp"
#include "base/Format.hpp"

#include <bit>
#include <cmath>

namespace ulna::cpu
{
namespace
{

constexpr Size Taps = 9;
constexpr Size LineFloats = CacheLineBytes / FloatSize;
constexpr Size PanelsPerStrip = 4;

/// The guard assumes that every window has a pixel of the image.
bool HasNarrowPadding(const Window& window)
{
    return std::max({window.padBefore[0], window.padBefore[1], window.padAfter[0], window.padAfter[1]}) <= 2;
}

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
    // The packed weights are followed by the bias, and then by the guard's profile.
    Size BiasOffset() const { return m_Gemm.weightBytes / FloatSize; }
    Size ProfileOffset() const { return BiasOffset() + RoundUp(m_Out.channels, m_Kernels.lanes); }
    const float* Packed() const { return static_cast<const float*>(m_Packed.get()); }
    const float* Profile() const { return Packed() + ProfileOffset(); }

    /// Some channels of one row of a tile. The row may lie outside the image.
    void Prefetch(const float* base, const Image& image, const Position& at, Size channels) const
    {
        const Size offset = TileGrid::OffsetOf(image, at);
        if (channels == image.pixelStride)
            return ByteRange::Of(base, m_Tile * channels * FloatSize).Moved(offset * FloatSize).Prefetch();
        for (Size x = 0; x < m_Tile; ++x)
            ByteRange::Of(base, channels * FloatSize).Moved((offset + x * image.pixelStride) * FloatSize).Prefetch();
    }

    /// The filter transform is linear and elementwise, so it is applied to the nine taps after they have been packed.
    void PackStrip(float* packed, Size strip, const float* weights, float* taps) const
    {
        const Size size = m_Gemm.PointBytes(strip) / FloatSize;
        for (Size tap = 0; tap < Taps; ++tap)
            m_Gemm.Pack(taps + tap * size, strip,
                        {.weights = weights, .offset = tap * m_Channels, .columnStride = Taps * m_Channels});
        m_Transforms.filter(taps, size, size, packed + m_Gemm.StripOffset(strip) / FloatSize, size);
    }

    void ConfigureDirect() const
    {
        if (!m_HasDirectWeights)
            m_Direct.PackWeights();
        m_HasDirectWeights = true;
        if (!m_IsDirectConfigured)
            m_Direct.Configure(StridesWith(m_ResidualSlot));
        m_IsDirectConfigured = true;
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
        const auto fill = [&](void* memory) {
            auto* packed = static_cast<float*>(memory);
            const std::shared_ptr<const void> weights = m_Weights->Read();
            const Size tapsEach = Taps * m_Gemm.PointBytes(0) / FloatSize;
            std::vector<float> taps(static_cast<std::size_t>(tapsEach * Threads()));
            Split(m_Gemm.strips, static_cast<double>(Points() * tapsEach) / Taps,
                  [&](Size begin, Size end, unsigned thread) {
                      for (Size strip = begin; strip < end; ++strip)
                          PackStrip(packed, strip, static_cast<const float*>(weights.get()),
                                    taps.data() + thread * tapsEach);
                  });
            m_Guard.WriteProfile(packed + ProfileOffset(), static_cast<const float*>(weights.get()), m_Out.channels);
            std::fill(packed + BiasOffset(), packed + ProfileOffset(), 0.0F);
            if (m_Bias)
                std::copy_n(static_cast<const float*>(m_Bias->Read().get()), m_Out.channels, packed + BiasOffset());
        };
        m_Packed = Pack({m_Weights, m_Bias}, Format("winograd {} {}", m_Tile, m_Gemm.panels.Layout()),
                        (ProfileOffset() + m_Guard.ProfileSize()) * FloatSize, fill);
    }

    void Configure() override
    {
        ImageConvolution::Configure();
        m_IsRejected.resize(static_cast<std::size_t>(m_Grid.Count()));
        m_IsDirectConfigured = false;
        if (m_Guard.RejectsFilters(Profile()))
            return ConfigureDirect();
        m_Gemm.Announce(*this, Packed());
    }

    void TransformInputs(const float* source, const Position* places, Size tiles, float* inputs, Worker& worker) const
    {
        std::array<Patch, WinogradGuard::MostTiles> patches; // Only what is written is read.
        for (Size k = 0; k < tiles; ++k)
        {
            patches[k] = TileGrid::PatchOf(m_In, places[k], m_Y.padBefore, m_X.padBefore);
            m_Transforms.input(source, patches[k], m_Channels, inputs + k * m_TileStride, m_Gemm.inputPointStride);
        }
        worker.hasFindings = m_Guard.Judge(
            Profile(), {source, patches.data(), tiles, inputs, m_TileStride, m_Gemm.inputPointStride, m_Channels},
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
        m_Gemm.Multiply(Packed(), task, [&](float done) {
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
                    Packed() + BiasOffset() + column,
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
    void RecomputeRow(const Operands& operands, Size row, unsigned thread) const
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
                m_Direct.ComputePixels(operands, m_Scratch + thread * m_Direct.ScratchEach(),
                                       (at.image * m_Out.height + y) * m_Out.width + at.x, width);
            }
            tile = after;
        }
    }

    void RecomputeRejected(const Operands& operands) const
    {
        ConfigureDirect();
        const Size rejected = std::ranges::count(m_IsRejected, 1);
        if (rejected == m_Grid.Count())
            return m_Direct.Run({operands.source, operands.result, operands.side, m_Scratch});
        const Size rows = m_Grid.Count() / m_Grid.Across();
        const double cycles = static_cast<double>(rejected * m_Tile * m_Tile) *
                              static_cast<double>(m_Direct.PackedBytes()) /
                              static_cast<double>(m_Kernels.lanes * FloatSize);
        Split(rows, cycles / static_cast<double>(rows), [&](Size begin, Size end, unsigned thread) {
            for (Size row = begin; row < end; ++row)
                RecomputeRow(operands, row, thread);
        });
    }

    void Run() const override
    {
        const Operands operands = OperandsWith(m_ResidualSlot);
        if (m_Guard.RejectsFilters(Profile()))
            return m_Direct.Run({operands.source, operands.result, operands.side, m_Scratch});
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
    /// Its weights are packed only once the guard has rejected something.
    mutable GemmLayer m_Direct;
    mutable bool m_HasDirectWeights = false;
    mutable bool m_IsDirectConfigured = false;
    WinogradGemm m_Gemm;
};

/// The cycles of some arithmetic and of reading its weights, which overlap almost fully. Reading is free from L2.
double WithWeights(double arithmetic, double floats)
{
    const CpuModel& cpu = GetCpuModel();
    const double bytes = floats * FloatSize;
    const double reading = bytes > 2 * static_cast<double>(cpu.l2Bytes) ? bytes / cpu.memoryBytesPerCycle : 0;
    return std::max(arithmetic, reading) + std::min(arithmetic, reading) / 8;
}

const char* CheckWinograd(const Query& query)
{
    return ChooseWinogradTile(query.op.head, query.kernels) > 0 ? nullptr : "the direct convolution is quicker";
}

WorkloadPtr MakeWinograd(const Setup& setup)
{
    return std::make_unique<WinogradWorkload>(setup, ChooseWinogradTile(setup.op.head, setup.kernels));
}

} // namespace

bool SuitsWinograd(const Layer& layer)
{
    const auto* convolution = layer.As<ConvolutionDescriptor>();
    if (!convolution || convolution->groups != 1 || IsDepthwise(layer) || HasVaryingFilters(layer))
        return false;
    const TensorShape& filter = layer.GetInputs()[1].info.GetShape();
    const Window& window = convolution->window;
    return filter.GetNumDimensions() == 4 && filter[1] == 3 && filter[2] == 3 && filter[3] > 0 &&
           layer.GetOutputs()[0].info.GetNumElements() > 0 &&
           (window.stride[0] | window.stride[1] | window.dilation[0] | window.dilation[1]) == 1;
}

Size ChooseWinogradTile(const Layer& layer, const Kernels& kernels)
{
    if (!SuitsWinograd(layer) || layer.GetInputs()[0].info.GetDataType() != DataType::Float32 ||
        layer.GetOperation().IsStrict())
        return 0;
    if (!HasNarrowPadding(WindowOf(layer)) || layer.GetInputs()[0].info.GetNumElements() == 0)
        return 0;
    const TensorShape& filter = layer.GetInputs()[1].info.GetShape();
    const TensorShape& output = layer.GetOutputs()[0].info.GetShape();
    if (SuitsGemv(kernels, filter[0], Taps, filter[3]))
        return 0;
    const auto lanes = static_cast<double>(kernels.lanes);
    const double depth = filter[3];
    const double vectors = std::ceil(filter[0] / lanes);
    // A GEMM of under four rows is bound by latency and loads, and takes as long as one of four.
    const auto gemm = [&](double rows, double steps) { return steps * std::max(rows * vectors, 4 * vectors) / 2; };
    // Direct convolution is a little more accurate and takes less memory, so it wins the close cases and the small
    // ones.
    constexpr double margin = 0.85;
    constexpr double leastCycles = 20000;
    // Larger weights also cost resident memory and time to load: each megabyte must save about 50 microseconds.
    // A model with weight-only quantization was made to be small, so there it must save about 300.
    const std::optional<WeightOnlyWeights> quantized = WeightOnlyWeights::Find(layer);
    const double cyclesPerByteMore = quantized ? 1 : 0.15;
    const double directBytes = Taps * (quantized ? static_cast<double>(quantized->Bits()) / 8 : FloatSize);
    double best = margin * WithWeights(gemm(static_cast<double>(output[1]) * output[2], Taps * depth + 2),
                                       Taps * depth * filter[0]);
    Size chosen = 0;
    for (const Size tile : {2, 4})
    {
        const auto points = static_cast<double>((tile + 2) * (tile + 2));
        const auto tiles = static_cast<double>(DivideUp<Size>(output[1], tile) * DivideUp<Size>(output[2], tile));
        const double transforms = tiles * (60 + points * (3 * std::ceil(depth / lanes) + 2.5 * vectors));
        const double cycles = WithWeights(points * gemm(tiles, depth + 3), points * depth * filter[0]) + transforms;
        const double cost = cycles + (points * FloatSize - directBytes) * depth * filter[0] * cyclesPerByteMore;
        if (cost < best && cycles > leastCycles)
        {
            best = margin * cost;
            chosen = tile;
        }
    }
    return chosen;
}

Size WinogradTileOf(const Query& query)
{
    if (query.op.Input(0).info.IsQuantized())
        return workload::integerWinograd.check(query) ? 0 : 2;
    return ChooseWinogradTile(query.op.head, query.kernels);
}

const WorkloadType workload::winograd = {.check = CheckWinograd, .make = MakeWinograd};

} // namespace ulna::cpu
