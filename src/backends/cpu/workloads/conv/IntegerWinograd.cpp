// Winograd's F(2 x 2, 3 x 3) on 8-bit tensors. It is exact: see kernels/int/Winograd.hpp.
#include "backends/cpu/workloads/conv/ImageConvolution.hpp"
#include "backends/cpu/workloads/conv/TileGrid.hpp"
#include "backends/cpu/workloads/conv/WinogradChoice.hpp"
#include "backends/cpu/workloads/conv/WinogradGemm.hpp"
#include "backends/cpu/workloads/gemm/GemmFormat.hpp"

#include <limits>

namespace ulna::cpu
{
namespace
{

constexpr Size Points = 16;
constexpr Size StripWidth = 64;
/// Few enough for one call of the requantizer to take a row of their pixels.
constexpr Size TilesAtOnce = 12; ///< Two tiles of the microkernel. Their pixels in a row are within MaxStoredRows.
/// Two rows of those pixels, as int32.
constexpr Size PixelBytes = 2 * MaxStoredRows * StripWidth * 4;

/// The transform of three taps, `step` apart.
std::array<int, 4> FilterLine(const int* taps, Size step)
{
    return {2 * taps[0], taps[0] + taps[step] + taps[2 * step], taps[0] - taps[step] + taps[2 * step],
            2 * taps[2 * step]};
}

class IntegerWinograd final : public ImageConvolution
{
public:
    explicit IntegerWinograd(const Setup& setup)
        : ImageConvolution(setup), m_Transforms(setup.integers.gemm.winograd), m_Requantizer(setup.integers, setup.op),
          m_TileStride(RoundUp<Size>(m_In.channels, m_Transforms.microkernel->depthStep)),
          m_Gemm(*m_Transforms.microkernel, Points, m_In.channels, m_Out.channels,
                 StripWidth / m_Transforms.microkernel->nr)
    {
        m_KernelName = "integer winograd 2x2";
    }

private:
    using Position = TileGrid::Position;

    void PackStrip(std::byte* packed, Size strip, const Byte* weights) const
    {
        const ByteCoding coding = CodingOf(m_Weights->GetInfo());
        const Size channels = m_In.channels;
        const Size first = strip * m_Gemm.stripWidth;
        const Size columns = std::min(m_Gemm.stripWidth, m_Out.channels - first);
        std::vector<std::int16_t> points(static_cast<std::size_t>(columns * Points * channels));
        for (Size column = 0; column < columns; ++column)
        {
            for (Size c = 0; c < channels; ++c)
            {
                std::array<int, 9> taps = {};
                for (Size tap = 0; tap < 9; ++tap)
                    taps[tap] = (weights[((first + column) * 9 + tap) * channels + c] ^ coding.flip) - coding.offset;
                const std::array down = {FilterLine(&taps[0], 3), FilterLine(&taps[1], 3), FilterLine(&taps[2], 3)};
                for (Size y = 0; y < 4; ++y)
                {
                    const std::array row = {down[0][y], down[1][y], down[2][y]};
                    for (Size point = column * Points + 4 * y; const int value : FilterLine(row.data(), 1))
                        points[point++ * channels + c] = static_cast<std::int16_t>(value);
                }
            }
        }
        for (Size point = 0; point < Points; ++point)
            m_Gemm.Pack(packed + m_Gemm.StripOffset(strip) + point * m_Gemm.PointBytes(strip), strip,
                        {.weights = points.data(),
                         .offset = (point - first * Points) * channels,
                         .columnStride = Points * channels});
    }

    bool Adapt(const Layer& layer) override
    {
        ImageConvolution::Adapt(layer);
        m_Grid = TileGrid(m_OutputInfo.GetShape(), 2);
        m_Gemm.Divide(m_Grid.Count(), TilesAtOnce * (m_Gemm.IsCached() ? 1 : 2), m_TileStride, Threads());
        m_Gemm.scratchEach += PixelBytes;
        m_ScratchBytes = m_Gemm.scratchEach * Threads();
        return true;
    }

    void PackWeights() override
    {
        const auto fill = [this](void* packed) {
            const std::shared_ptr<const void> weights = m_Weights->Read();
            Split(m_Gemm.strips, static_cast<double>(m_Gemm.StripOffset(1)), [&](Size begin, Size end, unsigned) {
                for (Size strip = begin; strip < end; ++strip)
                    PackStrip(static_cast<std::byte*>(packed), strip, static_cast<const Byte*>(weights.get()));
            });
        };
        m_Packed = Pack({m_Weights}, "integer winograd " + m_Gemm.panels.Layout(), m_Gemm.weightBytes, fill);
    }

    void Configure() override
    {
        ImageConvolution::Configure();
        m_Gemm.Announce(*this, m_Packed.get());
    }

    void Run() const override
    {
        const Byte* source = Input<Byte>(0);
        Byte* result = Output<Byte>();
        const Byte* residual = m_ResidualSlot ? Input<Byte>(*m_ResidualSlot) : nullptr;
        const auto toPoints = m_Transforms.input[static_cast<int>(ElementTypeOf(m_InputInfo.GetDataType()))];
        const int zeroPoint = m_InputInfo.GetQuantizationOffset();
        m_Gemm.Run(*this, m_Scratch, [&](const WinogradGemm::Task& task) {
            std::array<Position, 2 * TilesAtOnce> places; // Only what is written is read.
            m_Grid.Locate(places.data(), task.firstTile, task.tiles);
            for (Size k = 0; task.isNewBlock && k < task.tiles; ++k)
                toPoints(source, TileGrid::PatchOf(m_In, places[k], m_Y.padBefore, m_X.padBefore), m_In.channels,
                         zeroPoint, static_cast<std::int16_t*>(task.inputs) + k * m_TileStride,
                         m_Gemm.inputPointStride);
            m_Gemm.Multiply(m_Packed.get(), task, [](float) {});

            // Neighbouring tiles make two rows of pixels.
            const auto* sums = static_cast<const std::int32_t*>(task.sums);
            auto* pixels = static_cast<std::int32_t*>(task.sums) + Points * m_Gemm.sumPointStride;
            const Size width = m_Gemm.stripWidth;
            for (Size k = 0, count = 0; k < task.tiles; k += count)
            {
                Position at = places[k];
                count = std::min({task.tiles - k, TilesAtOnce, DivideUp<Size>(m_Out.width - at.x, 2)});
                m_Transforms.output(sums + k * width, m_Gemm.sumPointStride, count, width, pixels,
                                    MaxStoredRows * width);
                for (Size row = 0; row < 2 && at.y < m_Out.height; ++row, ++at.y)
                    m_Requantizer.Store(
                        pixels + row * MaxStoredRows * width, width,
                        {std::min(2 * count, m_Out.width - at.x), task.column, task.columns,
                         result + TileGrid::OffsetOf(m_Out, at) + task.column, m_Out.pixelStride,
                         residual ? residual + TileGrid::OffsetOf(m_Residual, at) + task.column : nullptr,
                         m_Residual.pixelStride});
            }
        });
    }

    const IntegerWinogradKernels& m_Transforms;
    const Requantizer m_Requantizer;
    TileGrid m_Grid;
    const Size m_TileStride; ///< The channels, padded.
    WinogradGemm m_Gemm;
};

const char* CheckIntegerWinograd(const Query& query)
{
    constexpr const char* slower = "the direct convolution is quicker";
    const FusedOp& op = query.op;
    // An int8 microkernel gains as much, with no transforms and no larger weights.
    const IntegerGemmKernels& kernels = query.integers.gemm;
    if (kernels.int8 || !kernels.winograd.microkernel || !SuitsWinograd(op.head) ||
        !IsQuantizedByte(op.Input(0).info) || !IsQuantizedByte(op.head.GetOutputs()[0].info))
        return slower;
    // Four times a sum must fit in 32 bits, which leaves room for any bias that the requantizer's kernels take. The
    // transforms need whole vectors of channels. The weights grow 3.6 times, which pays only over enough tiles, and it
    // takes more tiles if they come from memory.
    constexpr Size mostChannels = std::numeric_limits<std::int32_t>::max() / (4 * 9 * 255 * 255);
    const Size channels = op.InputShape(0)[3];
    const TensorShape& output = op.OutputShape();
    const Size tiles = DivideUp<Size>(output[1], 2) * DivideUp<Size>(output[2], 2);
    const Size leastTiles = Points * channels * output[3] * 2 > 2 * GetCpuModel().l2Bytes ? 36 : 6;
    if (channels < WidenedSlack || channels > mostChannels || std::min(output[1], output[2]) < 3 || tiles < leastTiles)
        return slower;
    return workload::integerGemm.check(query);
}

} // namespace

const WorkloadType workload::integerWinograd = {.check = CheckIntegerWinograd, .make = Make<IntegerWinograd>};

} // namespace ulna::cpu
