// F(2 x 2, 3 x 3) on quantized bytes, in the blocks and strips of Winograd.cpp. With the filter's transform doubled
// along each axis, every step is in whole numbers: the points fit in int16, and the sums come out times four.
#include "backends/cpu/workloads/conv/TileGrid.hpp"
#include "backends/cpu/workloads/conv/Winograd.hpp"
#include "backends/cpu/workloads/gemm/IntegerProduct.hpp"
#include "base/Format.hpp"

namespace ulna::cpu
{
namespace
{

constexpr Size Points = 16;
constexpr Size StripWidth = 64;
/// Few enough for one call of the requantizer to take a row of them.
constexpr Size TilesAtOnce = MaxStoredRows / 2;
constexpr Size MaxBlockTiles = 2 * TilesAtOnce;
constexpr Size CachedWeightBytes = Size{256} * 1024;

/// Of three taps, `step` apart.
template <typename T>
std::array<int, 4> FilterLine(const T* taps, Size step)
{
    return {2 * taps[0], taps[0] + taps[step] + taps[2 * step], taps[0] - taps[step] + taps[2 * step],
            2 * taps[2 * step]};
}

class IntegerWinograd final : public CpuWorkload
{
public:
    IntegerWinograd(const Setup& setup, Requantizer requantizer)
        : CpuWorkload(setup), m_Transforms(setup.integers.products.winograd), m_Core(*m_Transforms.core),
          m_Requantizer(std::move(requantizer)), m_Window(setup.op.head.As<ConvolutionDescriptor>()->window),
          m_Weights(setup.op.Constant(1)), m_ResidualSlot(setup.op.residualSlot), m_Input(setup.op.Input(0).info),
          m_OutputShape(setup.op.OutputShape()), m_Grid(m_OutputShape, 2), m_Columns(m_OutputShape[3]),
          m_Depth(RoundUp<Size>(m_Input.GetShape()[3], m_Core.depthStep)), m_Strips(DivideUp(m_Columns, StripWidth)),
          m_WeightBytes(Points * m_Depth * RoundUp(m_Columns, m_Core.unit) * 2),
          m_BlockTiles(m_WeightBytes <= CachedWeightBytes ? TilesAtOnce : MaxBlockTiles),
          m_Blocks(DivideUp(m_Grid.Count(), m_BlockTiles)),
          // Odd numbers of cache lines, so that the points of one tile fall into different sets of the cache.
          m_InputPointStride((DivideUp<Size>(m_BlockTiles * m_Depth, 32) | 1) * 32),
          m_SumStride(std::min(StripWidth, RoundUp(m_Columns, m_Core.unit))),
          m_SumPointStride((DivideUp<Size>(m_BlockTiles * m_SumStride, 16) | 1) * 16),
          m_ScratchEach(Points * (m_InputPointStride * 2 + m_SumPointStride * 4) + 2 * MaxStoredRows * StripWidth * 4),
          m_Held(static_cast<std::size_t>(Threads()))
    {
        PackInputsFrom(setup.op, 1);
        m_KernelName = "integer winograd 2x2";
        m_ScratchBytes = m_ScratchEach * Threads();
    }

private:
    using Position = TileGrid::Position;

    /// The block that a thread's scratch holds.
    struct alignas(CacheLineBytes) Held
    {
        Size block;
    };

    Size ColumnsOf(Size strip) const { return std::min(StripWidth, m_Columns - strip * StripWidth); }
    Size PointSize(Size strip) const { return RoundUp(ColumnsOf(strip), m_Core.unit) * m_Depth; }
    Size StripOffset(Size strip) const { return strip * Points * StripWidth * m_Depth; }

    /// Each point of a strip is in panels, as IntegerTile has them.
    void PackColumn(std::int16_t* packed, const Byte* weights, Size column) const
    {
        const ByteCoding coding = CodingOf(m_Weights->GetInfo());
        const Size channels = m_In.channels;
        const Size strip = column / StripWidth;
        const Size pointSize = PointSize(strip);
        const Size within = column % (2 * m_Core.unit);
        const Size width = std::min(2 * m_Core.unit, RoundUp(m_Columns - (column - within), m_Core.unit));
        const Size group = m_Core.depthGroup;
        packed += StripOffset(strip) + (column % StripWidth - within) * m_Depth + within * group;
        for (Size c = 0; c < channels; ++c)
        {
            std::array<int, 9> taps = {};
            for (Size tap = 0; tap < 9; ++tap)
                taps[tap] = (weights[(column * 9 + tap) * channels + c] ^ coding.flip) - coding.offset;
            const std::array<std::array<int, 4>, 3> down = {FilterLine(&taps[0], 3), FilterLine(&taps[1], 3),
                                                            FilterLine(&taps[2], 3)};
            std::int16_t* to = packed + (c & -group) * width + (c & (group - 1));
            for (Size y = 0; y < 4; ++y)
            {
                const std::array<int, 3> row = {down[0][y], down[1][y], down[2][y]};
                for (Size point = 4 * y; const int value : FilterLine(row.data(), 1))
                    to[point++ * pointSize] = static_cast<std::int16_t>(value);
            }
        }
    }

    void Configure() override
    {
        m_In = Image(m_Input.GetShape(), InputStrides(0));
        m_Out = Image(m_OutputShape, OutputStrides());
        m_Residual = Image(m_OutputShape, m_ResidualSlot ? InputStrides(*m_ResidualSlot) : ByteStrides{});
        const auto fill = [this](float* memory) {
            auto* packed = reinterpret_cast<std::int16_t*>(memory);
            std::fill_n(packed, m_WeightBytes / 2, 0);
            const std::shared_ptr<const void> weights = m_Weights->Read();
            Split(m_Strips, static_cast<double>(2 * StripOffset(1)), [&](Size begin, Size end, unsigned /*thread*/) {
                for (Size column = begin * StripWidth; column < std::min(end * StripWidth, m_Columns); ++column)
                    PackColumn(packed, static_cast<const Byte*>(weights.get()), column);
            });
        };
        m_Packed =
            Pack({m_Weights}, Format("integer winograd {} {} {}", m_Core.unit, m_Core.depthGroup, m_Core.depthStep),
                 m_WeightBytes / FloatSize, fill);
    }

    void Multiply(Size strip, Size tiles, const std::int16_t* inputs, std::int32_t* sums) const
    {
        const Size units = DivideUp(ColumnsOf(strip), m_Core.unit);
        const Size panelSize = 2 * m_Core.unit * m_Depth;
        const Size pointSize = PointSize(strip);
        const Size parts = DivideUp(tiles, m_Core.tileRows);
        const std::int16_t* weights = static_cast<const std::int16_t*>(m_Packed.get()) + StripOffset(strip);
        // The tiles of each point bring in the next one's weights.
        const Size partBytes = m_WeightBytes > CachedWeightBytes ? 2 * pointSize / parts : 0;
        const Size prefetchStep = std::min(DivideUp(4 * partBytes, DivideUp<Size>(units, 2) * m_Depth), CacheLineBytes);
        for (Size point = 0; point < Points; ++point, weights += pointSize)
        {
            for (Size part = 0, row = 0; part < parts; ++part, row += m_Core.tileRows)
            {
                const ByteRange next = ByteRange::Of(weights + pointSize, 2 * pointSize).Moved(part * partBytes);
                const Size rows = std::min(m_Core.tileRows, tiles - row);
                const auto run = [&](Size wide, Size firstPanel, Size count) {
                    if (count > 0)
                        m_Core.multiply[wide - 1][rows - 1](
                            {inputs + point * m_InputPointStride + row * m_Depth, m_Depth, m_Depth, 0,
                             reinterpret_cast<const std::int8_t*>(weights + firstPanel * panelSize), count,
                             2 * panelSize,
                             sums + point * m_SumPointStride + row * m_SumStride + firstPanel * 2 * m_Core.unit,
                             m_SumStride, next.address, prefetchStep});
                };
                run(2, 0, units / 2);
                run(1, units / 2, units % 2);
            }
        }
    }

    void RunStrip(const Byte* source, Byte* result, const Byte* residual, Size block, Size strip, unsigned thread) const
    {
        auto* sums = reinterpret_cast<std::int32_t*>(m_Scratch + thread * m_ScratchEach);
        std::int32_t* pixels = sums + Points * m_SumPointStride;
        auto* inputs = reinterpret_cast<std::int16_t*>(pixels + 2 * MaxStoredRows * StripWidth);
        const Size first = block * m_BlockTiles;
        const Size tiles = std::min(m_BlockTiles, m_Grid.Count() - first);
        std::array<Position, MaxBlockTiles> places; // Only what is written is read.
        m_Grid.Locate(places.data(), first, tiles);

        const auto toPoints = m_Transforms.input[static_cast<int>(StoredAs(m_Input.GetDataType()))];
        const Size up = m_Window.padBefore[0];
        const Size left = m_Window.padBefore[1];
        for (Size k = 0; k < tiles && m_Held[thread].block != block; ++k)
            toPoints(source, TileGrid::PatchOf(m_In, {places[k].image, places[k].y - up, places[k].x - left}),
                     m_In.channels, m_Offset, inputs + k * m_Depth, m_InputPointStride);
        m_Held[thread].block = block;
        Multiply(strip, tiles, inputs, sums);

        // Neighbouring tiles make two rows of pixels.
        const Size column = strip * StripWidth;
        const Size rowSize = MaxStoredRows * m_SumStride;
        for (Size k = 0; k < tiles;)
        {
            Position at = places[k];
            const Size count = std::min({tiles - k, TilesAtOnce, DivideUp<Size>(m_Out.width - at.x, 2)});
            m_Transforms.output(sums + k * m_SumStride, m_SumPointStride, count, m_SumStride, pixels, rowSize);
            for (Size row = 0; row < 2 && at.y < m_Out.height; ++row, ++at.y)
                m_Requantizer.Store(pixels + row * rowSize, m_SumStride,
                                    {std::min(2 * count, m_Out.width - at.x), column, ColumnsOf(strip),
                                     result + TileGrid::OffsetOf(m_Out, at) + column, m_Out.pixelStride,
                                     residual ? residual + TileGrid::OffsetOf(m_Residual, at) + column : nullptr,
                                     m_Residual.pixelStride});
            k += count;
        }
    }

    void Run() const override
    {
        const Byte* source = Input<Byte>(0);
        Byte* result = Output<Byte>();
        const Byte* residual = m_ResidualSlot ? Input<Byte>(*m_ResidualSlot) : nullptr;
        std::ranges::fill(m_Held, Held{-1});
        const double cycles =
            static_cast<double>(m_WeightBytes * m_BlockTiles) / static_cast<double>(6 * m_Core.unit * m_Strips);
        Split(m_Blocks * m_Strips, cycles, [&](Size begin, Size end, unsigned thread) {
            for (Size index = begin; index < end; ++index)
                RunStrip(source, result, residual, index / m_Strips, index % m_Strips, thread);
        });
    }

    const IntegerWinogradKernels& m_Transforms;
    const IntegerMicrokernel& m_Core;
    const Requantizer m_Requantizer;
    const Window m_Window;
    const ConstantPtr m_Weights;
    const std::optional<unsigned> m_ResidualSlot;
    const TensorInfo m_Input;
    const int m_Offset = m_Input.GetQuantizationOffset();
    const TensorShape m_OutputShape;
    const TileGrid m_Grid;
    const Size m_Columns;
    const Size m_Depth; ///< The channels, padded.
    const Size m_Strips;
    const Size m_WeightBytes;
    const Size m_BlockTiles;
    const Size m_Blocks;
    const Size m_InputPointStride;
    const Size m_SumStride; ///< Between the tiles of a point, and between pixels.
    const Size m_SumPointStride;
    const Size m_ScratchEach;
    Image m_In;
    Image m_Out;
    Image m_Residual;
    std::shared_ptr<const void> m_Packed;
    mutable std::vector<Held> m_Held;
};

} // namespace

WorkloadPtr TryIntegerWinograd(const Setup& setup)
{
    const FusedOp& op = setup.op;
    // A core on bytes gains as much, with no transforms and no larger weights.
    const IntegerGemmKernels& kernels = setup.integers.products;
    if (kernels.byteCore || !kernels.winograd.core || !SuitsWinograd(op.head) || !IsQuantizedByte(op.Input(0).info) ||
        !IsQuantizedByte(op.head.GetOutputs()[0].info))
        return nullptr;
    // Four times a sum must fit in 32 bits, and the kernels take whole vectors of channels. The weights grow 3.6 times,
    // which pays only over enough tiles, and more are needed to read them from memory.
    constexpr Size mostChannels = std::numeric_limits<std::int32_t>::max() / (4 * 9 * 255 * 255);
    const Size channels = op.InputShape(0)[3];
    const TensorShape& output = op.OutputShape();
    const Size tiles = DivideUp<Size>(output[1], 2) * DivideUp<Size>(output[2], 2);
    const Size leastTiles = Points * channels * output[3] * 2 > 4 * CachedWeightBytes ? 36 : 6;
    if (channels < WidenedSlack || channels > mostChannels || std::min(output[1], output[2]) < 3 || tiles < leastTiles)
        return nullptr;
    Requantizer requantizer(setup.integers, op);
    return requantizer.Fits(9 * channels) ? std::make_unique<IntegerWinograd>(setup, std::move(requantizer)) : nullptr;
}

} // namespace ulna::cpu
