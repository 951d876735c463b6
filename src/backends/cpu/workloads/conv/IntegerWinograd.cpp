// Winograd's F(m x m, 3 x 3) on 8-bit tensors. It is exact: see kernels/int/Winograd.hpp.
#include "backends/cpu/workloads/conv/ImageConvolution.hpp"
#include "backends/cpu/workloads/conv/TileGrid.hpp"
#include "backends/cpu/workloads/conv/WinogradChoice.hpp"
#include "backends/cpu/workloads/conv/WinogradGemm.hpp"
#include "backends/cpu/workloads/gemm/GemmFormat.hpp"
#include "base/Format.hpp"

#include <numeric>

namespace ulna::cpu
{
namespace
{

constexpr Size StripWidth = 64;
/// The pixels along a row that a block of tiles covers, if the weights stay in the cache. Otherwise it covers more.
constexpr Size PixelsAtOnce = 24;
constexpr Size MostBlockTiles = 24;

/// The filter's transform along one axis: each point's factors for the three taps.
using FilterTransform = std::array<std::array<int, 3>, 6>;
constexpr FilterTransform SmallTransform = {{{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}}};
constexpr FilterTransform LargeTransform = {{{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}}};

/// Combines three rows of so many elements.
void Combine(const std::array<int, 3> factors, const std::int16_t* rows, Size length, std::int16_t* to)
{
    for (Size i = 0; i < length; ++i)
        to[i] = static_cast<std::int16_t>(factors[0] * rows[i] + factors[1] * rows[length + i] +
                                          factors[2] * rows[2 * length + i]);
}

class IntegerWinograd final : public ImageConvolution
{
public:
    explicit IntegerWinograd(const Setup& setup)
        : ImageConvolution(setup), m_Tile(ChooseIntegerWinogradTile(setup)),
          m_Transforms(setup.integers.gemm.winograd.transforms[m_Tile == 4]), m_Requantizer(setup.integers, setup.op),
          m_Gemm(*setup.integers.gemm.winograd.microkernel, Points(), m_In.channels, m_Out.channels,
                 StripWidth / setup.integers.gemm.winograd.microkernel->nr),
          m_TileStride(RoundUp<Size>(m_In.channels, m_Gemm.panels.Kernel().depthStep))
    {
        m_KernelName = Format("integer winograd {0}x{0}", m_Tile);
    }

private:
    using Position = TileGrid::Position;

    Size Points() const { return (m_Tile + 2) * (m_Tile + 2); }

    /// The sums of each filter's weights follow the packed points.
    void PackStrip(std::byte* packed, Size strip, const Byte* weights) const
    {
        const ByteCoding coding = CodingOf(m_Weights->GetInfo());
        const FilterTransform& transform = m_Tile == 4 ? LargeTransform : SmallTransform;
        const Size size = m_Tile + 2;
        const Size channels = m_In.channels;
        const Size first = strip * m_Gemm.stripWidth;
        const Size columns = std::min(m_Gemm.stripWidth, m_Out.channels - first);
        std::vector<std::int16_t> points(static_cast<std::size_t>(columns * Points() * channels));
        std::vector<std::int16_t> taps(static_cast<std::size_t>(9 * channels));
        std::vector<std::int16_t> row(static_cast<std::size_t>(3 * channels));
        auto* sums = reinterpret_cast<std::int32_t*>(packed + m_Gemm.weightBytes);
        for (Size column = 0; column < columns; ++column)
        {
            const Byte* filter = weights + (first + column) * 9 * channels;
            std::transform(filter, filter + taps.size(), taps.begin(),
                           [coding](Byte w) { return static_cast<std::int16_t>((w ^ coding.flip) - coding.offset); });
            sums[first + column] = std::accumulate(taps.begin(), taps.end(), 0);
            for (Size y = 0; y < size; ++y)
            {
                Combine(transform[y], taps.data(), 3 * channels, row.data());
                for (Size x = 0; x < size; ++x)
                    Combine(transform[x], row.data(), channels, &points[((column * size + y) * size + x) * channels]);
            }
        }
        for (Size point = 0; point < Points(); ++point)
            m_Gemm.Pack(packed + m_Gemm.StripOffset(strip) + point * m_Gemm.PointBytes(strip), strip,
                        {.weights = points.data(),
                         .offset = (point - first * Points()) * channels,
                         .columnStride = Points() * channels});
    }

    bool Adapt(const Layer& layer) override
    {
        ImageConvolution::Adapt(layer);
        m_Grid = TileGrid(m_OutputInfo.GetShape(), m_Tile);
        m_Gemm.Divide(m_Grid.Count(), m_Gemm.IsCached() ? PixelsAtOnce / m_Tile : MostBlockTiles, m_TileStride,
                      Threads());
        m_Gemm.scratchEach += m_Tile * MaxStoredRows * StripWidth * Size{sizeof(std::int32_t)};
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
        m_Packed = Pack({m_Weights}, m_KernelName + " " + m_Gemm.panels.Layout(),
                        m_Gemm.weightBytes + m_Out.channels * Size{sizeof(std::int32_t)}, fill);
        // The transforms take the pixels from the middle of their type. This moves the results to the zero point.
        const auto* sums = static_cast<const std::int32_t*>(m_Packed.get()) + m_Gemm.weightBytes / 4;
        const int shift = 128 - CodingOf(m_InputInfo).offset;
        m_Offsets.resize(static_cast<std::size_t>(m_Gemm.strips * m_Gemm.stripWidth));
        std::transform(sums, sums + m_Out.channels, m_Offsets.begin(),
                       [shift](std::int32_t sum) { return shift * sum; });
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
            std::array<Position, MostBlockTiles> places; // Only what is written is read.
            m_Grid.Locate(places.data(), task.firstTile, task.tiles);
            for (Size k = 0; task.isNewBlock && k < task.tiles; ++k)
                toPoints(source, TileGrid::PatchOf(m_In, places[k], m_Y.padBefore, m_X.padBefore), m_In.channels,
                         zeroPoint, static_cast<std::int16_t*>(task.inputs) + k * m_TileStride,
                         m_Gemm.inputPointStride);
            m_Gemm.Multiply(m_Packed.get(), task, [](float) {});

            // Neighbouring tiles make a few rows of pixels.
            const auto* sums = static_cast<const std::int32_t*>(task.sums);
            auto* pixels = static_cast<std::int32_t*>(task.sums) + Points() * m_Gemm.sumPointStride;
            const Size width = m_Gemm.stripWidth;
            for (Size k = 0, count = 0; k < task.tiles; k += count)
            {
                Position at = places[k];
                count = std::min({task.tiles - k, MaxStoredRows / m_Tile, DivideUp(m_Out.width - at.x, m_Tile)});
                m_Transforms.output({sums + k * width, m_Gemm.sumPointStride, count, width, &m_Offsets[task.column],
                                     pixels, MaxStoredRows * width});
                for (Size row = 0; row < m_Tile && at.y < m_Out.height; ++row, ++at.y)
                    m_Requantizer.Store(
                        pixels + row * MaxStoredRows * width, width,
                        {std::min(m_Tile * count, m_Out.width - at.x), task.column, task.columns,
                         result + TileGrid::OffsetOf(m_Out, at) + task.column, m_Out.pixelStride,
                         residual ? residual + TileGrid::OffsetOf(m_Residual, at) + task.column : nullptr,
                         m_Residual.pixelStride});
            }
        });
    }

    const Size m_Tile;
    const IntegerWinogradTransforms& m_Transforms;
    const Requantizer m_Requantizer;
    TileGrid m_Grid;
    WinogradGemm m_Gemm;
    const Size m_TileStride; ///< The channels, padded.
    std::vector<std::int32_t> m_Offsets;
};

const char* CheckIntegerWinograd(const Query& query)
{
    return ChooseIntegerWinogradTile(query) > 0 ? nullptr : "the direct convolution is quicker";
}

} // namespace

const WorkloadType workload::integerWinograd = {.check = CheckIntegerWinograd, .make = Make<IntegerWinograd>};

} // namespace ulna::cpu
