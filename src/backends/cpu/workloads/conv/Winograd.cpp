// A *block* of tiles is taken to the points. Then, for one *strip* of the output channels at a time, each point is a
// product of the block's tiles and that point's weights, and the sums are taken back to pixels. All of that but the
// weights stays in the cache, and those stream through it in the order in which they lie. The tiles that WinogradGuard
// rejects are then computed again, the direct way.
#include "backends/cpu/workloads/conv/Winograd.hpp"

#include "backends/cpu/workloads/conv/DirectConvolution.hpp"
#include "backends/cpu/workloads/conv/TileGrid.hpp"
#include "backends/cpu/workloads/conv/WinogradGuard.hpp"
#include "base/Format.hpp"

#include <ulna/backends/Cancellation.hpp>

#include <bit>
#include <cmath>

namespace ulna::cpu
{
namespace
{

constexpr Size Taps = 9;
constexpr Size LineFloats = CacheLineBytes / FloatSize;
constexpr Size PanelsPerStrip = 4;
/// Weights or images up to this size are found in the second-level cache, and so must be a block's inputs.
constexpr Size CachedBytes = Size{256} * 1024;
/// In tiles of the product.
constexpr Size MaxBlockHeight = WinogradGuard::MostTiles / MaxTileRows;
/// How many bytes of the weights a block's tiles go through together, while they bring in as many more.
constexpr Size RoundBytes = Size{24} * 1024;
/// The same for cached weights. Short rounds spread out the prefetches of the images.
constexpr Size ShortRoundBytes = Size{6} * 1024;

/// An odd number of cache lines, so that the points of one tile fall into different sets of the cache.
Size SpreadStride(Size floats) { return (DivideUp(floats, LineFloats) | 1) * LineFloats; }

class WinogradWorkload final : public CpuWorkload
{
public:
    WinogradWorkload(const Setup& setup, Size tile)
        : CpuWorkload(setup), m_Transforms(m_Kernels.winograd[tile == 4]), m_Tile(tile),
          m_Points((tile + 2) * (tile + 2)), m_Window(setup.op.head.As<ConvolutionDescriptor>()->window),
          m_Weights(setup.op.Constant(1)), m_Bias(setup.op.Constant(2)), m_ResidualSlot(setup.op.residualSlot),
          m_Epilogue(setup.op.epilogue), m_InputShape(setup.op.InputShape(0)), m_OutputShape(setup.op.OutputShape()),
          m_Channels(m_InputShape[3]), m_TileStride(RoundUp(m_Channels, m_Kernels.lanes)), m_Grid(m_OutputShape, tile),
          m_Tiles(m_Grid.Count()), m_Guard(m_Kernels, tile, m_Channels), m_Direct(*this, setup.op)
    {
        PackInputsFrom(setup.op, 1);
        m_KernelName = Format("winograd {0}x{0}", tile);

        const Size columns = RoundUp<Size>(m_OutputShape[3], m_Kernels.lanes);
        const Panels whole(m_Kernels, columns, m_Channels);
        m_StripWidth = std::min(PanelsPerStrip * whole.Width(), columns);
        for (Size first = 0; first < columns; first += m_StripWidth)
            m_Strips.emplace_back(m_Kernels, std::min(m_StripWidth, columns - first), m_Channels);
        m_WeightFloats = m_Points * whole.TotalSize();

        // Weights that come from further away are shared by more tiles, as far as those fit in the cache.
        const Size rows = whole.TileRows();
        const Size fit = CachedBytes / (m_Points * m_TileStride * FloatSize * rows);
        const Size most = rows * (IsCached() ? 1 : std::clamp<Size>(fit, 3, MaxBlockHeight));
        m_Blocks = DivideUp(m_Tiles, most);
        if (m_Blocks > Threads())
            m_Blocks = std::min(RoundUp(m_Blocks, Threads()), m_Tiles);
        const Size tiles = DivideUp(m_Tiles, m_Blocks);
        m_InputPointStride = SpreadStride(tiles * m_TileStride);
        m_SumPointStride = SpreadStride(tiles * m_StripWidth);
        m_FloatsEach = m_Points * (m_InputPointStride + m_SumPointStride);
        m_ScratchBytes = Threads() * std::max(m_FloatsEach * FloatSize, m_Direct.ScratchEach());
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
        Size block;       ///< The one that its scratch holds.
        bool hasRejected; ///< In this run.
        bool hasFindings; ///< Whether the guard has found anything in that block.
        std::array<WinogradGuard::Verdict, WinogradGuard::MostTiles> verdicts; ///< For that block's tiles.
    };

    using Position = TileGrid::Position;

    bool IsCached() const { return m_WeightFloats * FloatSize <= CachedBytes; }
    Size StripOffset(Size strip) const { return strip * m_Points * m_Strips.front().TotalSize(); }
    const float* Packed() const { return static_cast<const float*>(m_Packed.get()); }
    Size BiasFloats() const { return RoundUp<Size>(m_OutputShape[3], m_Kernels.lanes); }
    const float* Profile() const { return Packed() + m_WeightFloats + BiasFloats(); }

    /// Some channels of one row of a tile. The row may lie outside the image.
    void Prefetch(const float* base, const Image& image, const Position& at, Size channels) const
    {
        const Size offset = TileGrid::OffsetOf(image, at);
        if (channels == image.pixelStride)
            return ByteRange::Of(base, m_Tile * channels * FloatSize).Moved(offset * FloatSize).Prefetch();
        for (Size x = 0; x < m_Tile; ++x)
            ByteRange::Of(base, channels * FloatSize).Moved((offset + x * image.pixelStride) * FloatSize).Prefetch();
    }

    /// Each point of a strip is packed as any product's weights are, with a bias of 0.
    void PackStrip(float* packed, Size strip, const float* weights, float* taps) const
    {
        const Panels& panels = m_Strips[static_cast<std::size_t>(strip)];
        const Size first = strip * m_StripWidth;
        const Panels real(m_Kernels, std::min(m_StripWidth, m_Out.channels - first), m_Channels);
        const Size size = panels.TotalSize();
        for (Size tap = 0; tap < Taps; ++tap)
        {
            for (Size panel = 0; panel < real.Count(); ++panel)
                real.Pack(taps + tap * size, panel, weights + (first * Taps + tap) * m_Channels, Taps * m_Channels, 1,
                          nullptr);
        }
        m_Transforms.filter(taps, size, size, packed + StripOffset(strip), size);
    }

    void ConfigureDirect() const
    {
        if (!m_HasDirect)
            m_Direct.Configure(StridesWith(m_ResidualSlot));
        m_HasDirect = true;
    }

    void Configure() override
    {
        const OperandStrides strides = StridesWith(m_ResidualSlot);
        m_In = Image(m_InputShape, strides[0]);
        m_Out = Image(m_OutputShape, strides[1]);
        m_Residual = Image(m_OutputShape, strides[2]);
        m_IsRejected.resize(static_cast<std::size_t>(m_Tiles));
        m_ZeroSums.resize(static_cast<std::size_t>(m_StripWidth));
        const auto fill = [&](float* packed) {
            const std::shared_ptr<const void> weights = m_Weights->Read();
            const Size tapsEach = Taps * m_Strips.front().TotalSize();
            std::vector<float> taps(static_cast<std::size_t>(tapsEach * Threads()));
            Split(std::ssize(m_Strips), static_cast<double>(StripOffset(1)),
                  [&](Size begin, Size end, unsigned thread) {
                      for (Size strip = begin; strip < end; ++strip)
                          PackStrip(packed, strip, static_cast<const float*>(weights.get()),
                                    taps.data() + thread * tapsEach);
                  });
            m_Guard.WriteProfile(packed + m_WeightFloats + BiasFloats(), static_cast<const float*>(weights.get()),
                                 m_Out.channels);
            std::fill_n(packed + m_WeightFloats, BiasFloats(), 0.0F);
            if (m_Bias)
                std::copy_n(static_cast<const float*>(m_Bias->Read().get()), m_Out.channels, packed + m_WeightFloats);
        };
        m_Packed = Pack({m_Weights, m_Bias}, Format("winograd {} strips {}", m_Tile, m_StripWidth),
                        m_WeightFloats + BiasFloats() + m_Guard.ProfileSize(), fill);
        if (m_Guard.RejectsFilters(Profile()))
            return ConfigureDirect();
        const Size threadStride = m_Blocks == 1 ? StripOffset(std::ssize(m_Strips) / Threads()) * FloatSize : 0;
        GetPrefetchChain().Append(Packed(), std::min(m_WeightFloats * FloatSize, 2 * RoundBytes), threadStride);
    }

    /// Calls meanwhile(share) before each piece of the work, with the share of it that will then be done.
    template <typename Meanwhile>
    void Multiply(Size strip, Size tiles, const float* inputs, float* sums, const Meanwhile& meanwhile) const
    {
        const Panels& panels = m_Strips[static_cast<std::size_t>(strip)];
        const Size pointFloats = panels.TotalSize();
        const Size round = DivideUp(IsCached() ? ShortRoundBytes : RoundBytes, pointFloats * FloatSize);
        const Size parts = DivideUp(tiles, panels.TileRows());
        std::array<const float*, MaxTileRows> rows = {};
        std::array<float*, MaxTileRows> results = {};
        GemmTile tile = {};
        tile.rows = rows.data();
        tile.segments = 1;
        tile.segmentDepth = m_Channels;
        tile.outputs = results.data();
        tile.epilogue = NoEpilogue;
        for (Size point = 0; point < m_Points; point += round)
        {
            const Size points = std::min(round, m_Points - point);
            const Size offset = StripOffset(strip) + point * pointFloats;
            const Size next = offset + points * pointFloats;
            const ByteRange upcoming = ByteRange::Of(Packed() + (next < m_WeightFloats ? next : 0),
                                                     IsCached() ? 0 : round * pointFloats * FloatSize);
            const std::size_t prefetchEach = panels.SpreadPrefetch(tile, upcoming, parts, points * panels.Count());
            tile.repeat = {points - 1, m_InputPointStride, pointFloats, m_SumPointStride, 0};
            for (Size part = 0, first = 0; part < parts; ++part, tile.prefetch += prefetchEach)
            {
                const Size count = tiles / parts + (part < tiles % parts ? 1 : 0);
                for (std::size_t r = 0; r < static_cast<std::size_t>(count); ++r, ++first)
                {
                    rows[r] = inputs + point * m_InputPointStride + first * m_TileStride;
                    results[r] = sums + point * m_SumPointStride + first * m_StripWidth;
                }
                meanwhile(static_cast<float>(point * parts + (part + 1) * points) /
                          static_cast<float>(m_Points * parts));
                panels.Multiply(tile, count, Packed() + offset, 0, panels.Count());
            }
        }
    }

    void TransformInputs(const float* source, const Position* places, Size tiles, float* inputs, Worker& worker) const
    {
        std::array<Patch, WinogradGuard::MostTiles> patches; // Only what is written is read.
        for (Size k = 0; k < tiles; ++k)
        {
            const Position& at = places[k];
            patches[k] =
                TileGrid::PatchOf(m_In, {at.image, at.y - m_Window.padBefore[0], at.x - m_Window.padBefore[1]});
            m_Transforms.input(source, patches[k], m_Channels, inputs + k * m_TileStride, m_InputPointStride);
        }
        worker.hasFindings = m_Guard.Judge(
            Profile(), {source, patches.data(), tiles, inputs, m_TileStride, m_InputPointStride, m_Channels}, m_Out,
            places, worker.verdicts.data());
    }

    void RunStrip(const Operands& operands, Size block, Size strip, unsigned thread) const
    {
        float* inputs = reinterpret_cast<float*>(m_Scratch) + thread * m_FloatsEach;
        float* sums = inputs + m_Points * m_InputPointStride;
        const Size first = m_Tiles * block / m_Blocks;
        const Size tiles = m_Tiles * (block + 1) / m_Blocks - first;
        std::array<Position, 2 * MaxBlockHeight * MaxTileRows> memory; // NOLINT(cppcoreguidelines-pro-type-member-init)
        Position* places = memory.data();
        const Size located = std::min(2 * tiles, m_Tiles - first);
        m_Grid.Locate(places, first, located);
        const Size up = m_Window.padBefore[0];
        const Size left = m_Window.padBefore[1];

        Worker& worker = m_Workers[thread];
        if (std::exchange(worker.block, block) != block)
            TransformInputs(operands.source, places, tiles, inputs, worker);

        // The transforms touch the images in bursts that the CPU's prefetcher does not foresee. So while it multiplies,
        // a strip brings in its own outputs, and its share of the next block's new inputs.
        const Size column = strip * m_StripWidth;
        const Size width = std::min(m_StripWidth, m_Out.channels - column);
        const Size share = RoundUp(DivideUp(m_Channels, std::ssize(m_Strips)), LineFloats);
        const Size channel = std::min(strip * share, m_Channels);
        const bool fetchesOutput = m_Out.height * m_Out.rowStride * FloatSize > 2 * CachedBytes;
        const bool fetchesInput = m_In.height * m_In.rowStride * FloatSize > 2 * CachedBytes;
        Size next = 0;
        Size y = 0;
        Multiply(strip, tiles, inputs, sums, [&](float done) {
            const auto due = static_cast<Size>(done * static_cast<float>(tiles * m_Tile));
            for (; (fetchesOutput || fetchesInput) && next * m_Tile + y < due; next += y == 0)
            {
                if (const Position& at = places[next]; fetchesOutput)
                    Prefetch(operands.result + column, m_Out, {at.image, at.y + y, at.x}, width);
                if (const Position& at = places[tiles + next]; fetchesInput && tiles + next < located)
                    Prefetch(operands.source + channel, m_In, {at.image, at.y - up + 2 + y, at.x - left + 2},
                             std::min(share, m_Channels - channel));
                y = y + 1 < m_Tile ? y + 1 : 0;
            }
        });

        const auto resultAt = [&](const Position& at, const float* from, Size pointStride) -> WinogradResult {
            return {from,
                    pointStride,
                    Packed() + m_WeightFloats + column,
                    width,
                    operands.result + column,
                    TileGrid::PatchOf(m_Out, at),
                    operands.side ? operands.side + column : nullptr,
                    TileGrid::PatchOf(m_Residual, at),
                    m_Epilogue};
        };
        for (Size k = 0; k < tiles; ++k)
            m_Transforms.output(resultAt(places[k], sums + k * m_StripWidth, m_SumPointStride));
        for (Size k = 0; worker.hasFindings && k < tiles; ++k)
        {
            const WinogradGuard::Verdict verdict = worker.verdicts[k];
            // Other threads may have the same block, but only one has its first strip.
            if (strip == 0)
                m_IsRejected[first + k] = verdict.needsDirect;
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
        if (rejected == m_Tiles)
            return m_Direct.Run(operands, m_Scratch);
        const Size rows = m_Tiles / m_Grid.Across();
        const double cycles = static_cast<double>(rejected * m_Tile * m_Tile) *
                              static_cast<double>(m_Direct.PackedSize()) / static_cast<double>(m_Kernels.lanes);
        Split(rows, cycles / static_cast<double>(rows), [&](Size begin, Size end, unsigned thread) {
            for (Size row = begin; row < end; ++row)
                RecomputeRow(operands, row, thread);
        });
    }

    void Run() const override
    {
        const Operands operands = OperandsWith(m_ResidualSlot);
        if (m_Guard.RejectsFilters(Profile()))
            return m_Direct.Run(operands, m_Scratch);
        std::ranges::fill(m_IsRejected, 0);
        for (Worker& worker : m_Workers)
        {
            worker.block = -1;
            worker.hasRejected = false;
        }
        // With blocks enough for every thread, no two need take the same one to the points.
        const Size strips = std::ssize(m_Strips);
        const Size unit = m_Blocks >= 4 * Threads() ? strips : 1;
        const Size units = m_Blocks * strips / unit;
        const double cycles = static_cast<double>(m_WeightFloats) * static_cast<double>(m_Tiles) /
                              static_cast<double>(2 * m_Kernels.lanes * units);
        Split(units, cycles, [&](Size begin, Size end, unsigned thread) {
            for (Size index = begin * unit; index < end * unit; ++index)
                RunStrip(operands, index / strips, index % strips, thread);
        });
        if (std::ranges::any_of(m_Workers, &Worker::hasRejected))
            RecomputeRejected(operands);
    }

    const WinogradKernels& m_Transforms;
    const Size m_Tile;
    const Size m_Points;
    const Window m_Window;
    const ConstantPtr m_Weights;
    const ConstantPtr m_Bias;
    const std::optional<unsigned> m_ResidualSlot;
    const Epilogue m_Epilogue;
    const TensorShape m_InputShape;
    const TensorShape m_OutputShape;
    const Size m_Channels;
    const Size m_TileStride; ///< Between the tiles of a block, at one point.
    const TileGrid m_Grid;
    const Size m_Tiles;
    std::vector<Panels> m_Strips;
    Size m_StripWidth = 0;
    Size m_WeightFloats = 0; ///< The bias follows them, and then the guard's profile.
    Size m_Blocks = 0;
    Size m_InputPointStride = 0;
    Size m_SumPointStride = 0;
    Size m_FloatsEach = 0; ///< Of a thread's scratch.
    Image m_In;
    Image m_Out;
    Image m_Residual;
    std::shared_ptr<const void> m_Packed;
    mutable std::vector<Worker> m_Workers;
    const WinogradGuard m_Guard;
    mutable std::vector<std::uint8_t> m_IsRejected; ///< For each tile.
    std::vector<float> m_ZeroSums;
    /// Its weights are packed only once the guard has rejected something.
    mutable DirectConvolution m_Direct;
    mutable bool m_HasDirect = false;
};

/// The cycles of arithmetic that overlaps, not quite fully, with reading weights from memory.
double WithWeights(double arithmetic, double floats)
{
    const double reading = floats * FloatSize > 1024 * 1024 ? floats * FloatSize / 7 : 0;
    return std::max(arithmetic, reading) + std::min(arithmetic, reading) / 8;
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
    // The guard takes it that every window has a pixel of the image.
    const Window& window = layer.As<ConvolutionDescriptor>()->window;
    if (std::max({window.padBefore[0], window.padBefore[1], window.padAfter[0], window.padAfter[1]}) > 2 ||
        layer.GetInputs()[0].info.GetNumElements() == 0)
        return 0;
    const TensorShape& filter = layer.GetInputs()[1].info.GetShape();
    const TensorShape& output = layer.GetOutputs()[0].info.GetShape();
    if (Panels::SuitsThin(kernels, filter[0], Taps, filter[3]))
        return 0;
    const auto lanes = static_cast<double>(kernels.lanes);
    const double depth = filter[3];
    const double vectors = std::ceil(filter[0] / lanes);
    // A narrow tile of the product is bound by latency and loads, as if it had this many sums.
    const auto product = [&](double rows, double steps) { return steps * std::max(rows * vectors, 4 * vectors) / 2; };
    // The direct way is a little more accurate and takes less memory, so it keeps the close cases, and the small ones.
    constexpr double margin = 0.85;
    constexpr double leastCycles = 20000;
    // Larger weights also cost resident memory and time to load: each megabyte must save about 50 microseconds.
    // A model whose weights are bytes or nibbles was made to be small, so there it must save about 300.
    const std::optional<WeightOnlyWeights> narrow = WeightOnlyWeights::Find(layer);
    const double cyclesPerByteMore = narrow ? 1 : 0.15;
    const double directBytes = Taps * (narrow ? static_cast<double>(narrow->Bits()) / 8 : FloatSize);
    double best = margin * WithWeights(product(static_cast<double>(output[1]) * output[2], Taps * depth + 2),
                                       Taps * depth * filter[0]);
    Size chosen = 0;
    for (const Size tile : {2, 4})
    {
        const auto points = static_cast<double>((tile + 2) * (tile + 2));
        const auto tiles = static_cast<double>(DivideUp<Size>(output[1], tile) * DivideUp<Size>(output[2], tile));
        const double transforms = tiles * (60 + points * (3 * std::ceil(depth / lanes) + 2.5 * vectors));
        const double cycles = WithWeights(points * product(tiles, depth + 3), points * depth * filter[0]) + transforms;
        const double cost = cycles + (points * FloatSize - directBytes) * depth * filter[0] * cyclesPerByteMore;
        if (cost < best && cycles > leastCycles)
        {
            best = margin * cost;
            chosen = tile;
        }
    }
    return chosen;
}

WorkloadPtr MakeWinograd(const Setup& setup, Size tile) { return std::make_unique<WinogradWorkload>(setup, tile); }

} // namespace ulna::cpu
