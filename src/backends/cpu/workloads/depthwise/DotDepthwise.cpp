// Depthwise convolutions on the kernel of DotDepthwiseKernels.hpp.
#include "backends/cpu/kernels/DotDepthwiseKernels.hpp"
#include "backends/cpu/workloads/depthwise/IntegerDepthwise.hpp"
#include "base/Format.hpp"

#include <cstring>

namespace ulna::cpu
{
namespace
{

/// The interleaved rows of a run stay in L1.
constexpr Size InterleavedBytes = Size{16} * 1024;

class DotDepthwise final : public IntegerDepthwise
{
public:
    DotDepthwise(const Setup& setup, Requantizer requantizer, const DotDepthwiseKernels& kernel)
        : IntegerDepthwise(setup, std::move(requantizer)), m_Kernel(kernel), m_Lines(ChooseLines()),
          m_Lanes(DivideUp(m_Out.channels, SlotBytes()) * m_Kernel.vectorBytes),
          m_Flip(m_Kernel.rowType == ElementTypeOf(m_InputInfo.GetDataType()) ? 0 : 0x80),
          m_Zeros(static_cast<std::size_t>(m_Out.channels),
                  static_cast<Byte>(setup.op.Input(0).info.GetQuantizationOffset()))
    {
        ReserveThreadScratch(InterleavedBytes);
        m_KernelName = kernel.groupRows == 4 ? "integer depthwise on bytes" : "integer depthwise on pairs";
    }

    static Size MostColumns(const DotDepthwiseKernels& kernel, const WindowAxis& y)
    {
        return InterleavedBytes / (4 * DivideUp<Size>(y.size, kernel.groupRows) * kernel.vectorBytes);
    }

private:
    Size GroupsDown() const { return DivideUp<Size>(m_Y.size, m_Kernel.groupRows); }
    Size SlotBytes() const { return m_Kernel.vectorBytes / m_Lines; }

    /// The output rows [first, last) have their windows inside the image. Only those can be lines of one run.
    std::pair<Size, Size> InnerRows() const
    {
        const Size first = std::min(DivideUp(m_Y.padBefore, m_Y.stride), m_Out.height);
        const Size room = m_In.height + m_Y.padBefore - m_Y.Extent();
        return {first, std::clamp(room < 0 ? 0 : room / m_Y.stride + 1, first, m_Out.height)};
    }

    /// Into how many runs of so many lines an image's rows fall.
    Size CountRuns(Size lines) const
    {
        const auto [first, last] = InnerRows();
        return m_Out.height - (last - first) + DivideUp(last - first, lines);
    }

    /// The weights are packed for this choice, so a resize keeps it.
    Size ChooseLines() const
    {
        // In instructions for each vector: the products and the epilogue, and for each line its loads and its store.
        const auto costOf = [this](Size lines) {
            const Size each =
                34 + m_X.size * GroupsDown() * 16 / m_Kernel.groupRows + 3 * lines * (m_Y.size * m_X.stride + 1) / 2;
            return each * CountRuns(lines) * DivideUp(m_Out.channels * lines, m_Kernel.vectorBytes);
        };
        Size best = m_Kernel.vectorBytes / LeastSlotBytes;
        for (Size lines = best / 2; lines > 0 && lines * m_Out.channels >= m_Kernel.vectorBytes; lines /= 2)
            best = costOf(lines) <= costOf(best) ? lines : best;
        return best;
    }

    Size WeightBytes() const { return m_Lanes * m_X.size * GroupsDown() * 4; }

    /// Lanes are counted through all the blocks. One past the last channel repeats that.
    Size ChannelOf(Size lane) const
    {
        const Size size = m_Kernel.vectorBytes;
        const Size start = std::max<Size>(std::min(lane / size * SlotBytes(), m_Out.channels - SlotBytes()), 0);
        const Size within = lane % (size / 4);
        const Size byte = within / 4 * 16 + lane % size / (size / 4) * 4 + within % 4;
        return std::min(start + byte % SlotBytes(), m_Out.channels - 1);
    }

    /// The sums of each lane's weights follow them.
    template <typename Weight>
    void FillWeights(Weight* packed, const Byte* weights) const
    {
        constexpr Size rows = 4 / sizeof(Weight);
        const Size size = m_Kernel.vectorBytes;
        const Size height = GroupsDown();
        const ByteCoding coding = CodingOf(m_Weights->GetInfo());
        const Size count = WeightBytes() / Size{sizeof(Weight)};
        std::fill_n(packed, count, 0);
        for (Size lane = 0; lane < m_Lanes; ++lane)
        {
            const Byte* from = weights + ChannelOf(lane) * m_Y.size * m_X.size;
            Weight* to = packed + rows * (lane / size * m_X.size * height * size + lane % size);
            std::int32_t sum = 0;
            for (Size y = 0; y < m_Y.size; ++y)
            {
                for (Size x = 0; x < m_X.size; ++x)
                    sum += to[rows * (x * height + y / rows) * size + y % rows] =
                        static_cast<Weight>((*from++ ^ coding.flip) - coding.offset);
            }
            std::memcpy(packed + count + rows * lane, &sum, sizeof sum);
        }
    }

    void PackWeights() override
    {
        m_Packed = Pack({m_Weights},
                        Format("dot depthwise {} by {} in {} lines", m_Kernel.vectorBytes, m_Kernel.groupRows, m_Lines),
                        WeightBytes() + 4 * m_Lanes, [this](void* packed) {
                            const std::shared_ptr<const void> stored = m_Weights->Read();
                            const auto* weights = static_cast<const Byte*>(stored.get());
                            m_Kernel.groupRows == 4 ? FillWeights(static_cast<std::int8_t*>(packed), weights)
                                                    : FillWeights(static_cast<std::int16_t*>(packed), weights);
                        });
        const auto* sums = static_cast<const std::int32_t*>(m_Packed.get()) + WeightBytes() / 4;
        const Byte stored = m_Zeros[0] ^ m_Flip;
        const int zero = m_Kernel.rowType == ElementType::Signed8 ? (stored ^ 0x80) - 0x80 : stored;
        m_Starts.resize(static_cast<std::size_t>(m_Lanes));
        m_Factors.resize(m_Starts.size());
        for (Size lane = 0; lane < m_Lanes; ++lane)
        {
            m_Starts[lane] = m_Requantizer.BiasOf(ChannelOf(lane)) - zero * sums[lane];
            m_Factors[lane] = m_Requantizer.FactorOf(ChannelOf(lane));
        }
        m_Layer = {.height = m_Y.size,
                   .width = m_X.size,
                   .stride = m_X.stride,
                   .dilation = m_X.dilation,
                   .channels = m_Out.channels,
                   .flip = m_Flip,
                   .offset = stored,
                   .weights = m_Packed.get(),
                   .starts = m_Starts.data(),
                   .factors = m_Factors.data(),
                   .result = m_Requantizer.GetResult(),
                   .outputStride = 0,
                   .lines = m_Lines};
    }

    void Configure() override
    {
        IntegerDepthwise::Configure();
        m_Layer.outputStride = m_Out.pixelStride;
        const Size most = (MostColumns(m_Kernel, m_Y) - m_X.Extent()) / m_X.stride + 1;
        m_RunPixels = DivideUp(m_Out.width, DivideUp(m_Out.width, most));
    }

    /// `output` is at the first of so many rows, from y on.
    void RunLines(const Byte* image, Size y, Size lines, Byte* output, Byte* scratch) const
    {
        DotDepthwiseRun run = {m_Layer, scratch};
        for (Size line = 1; line < lines; ++line)
        {
            run.inputOffsets[line] = line * m_Y.stride * m_In.rowStride;
            run.outputOffsets[line] = line * m_Out.rowStride;
        }
        for (Size x = 0; x < m_Out.width; x += m_RunPixels)
        {
            const Size first = m_X.First(x);
            run.pixels = std::min(m_RunPixels, m_Out.width - x);
            run.columns = (run.pixels - 1) * m_X.stride + m_X.Extent();
            run.begin = std::clamp<Size>(-first, 0, run.columns);
            run.end = std::clamp(m_In.width - first, run.begin, run.columns);
            for (Size tap = 0; tap < m_Y.size; ++tap)
            {
                const Size row = m_Y.First(y) + tap * m_Y.dilation;
                const bool inside = row >= 0 && row < m_In.height && run.begin < run.end;
                run.rows[tap] =
                    inside ? image + row * m_In.rowStride + (first + run.begin) * m_In.pixelStride : m_Zeros.data();
                run.pixelStrides[tap] = inside ? m_In.pixelStride : 0;
            }
            run.output = output + x * m_Out.pixelStride;
            m_Kernel.depthwise(run);
        }
        for (Size line = 0; line < lines; ++line)
            m_Requantizer.Activate(
                {m_Out.width, 0, m_Out.channels, output + line * m_Out.rowStride, m_Out.pixelStride});
    }

    void Run() const override
    {
        // Shuffling and requantizing a block take about 24 cycles, and its products one for each tap.
        const Size cycles = m_Out.width * (WeightBytes() + 24 * m_Lanes) / m_Kernel.vectorBytes;
        const auto* input = Input<Byte>(0);
        auto* output = Output<Byte>();
        const std::pair<Size, Size> inner = InnerRows();
        const Size together = DivideUp(inner.second - inner.first, m_Lines);
        Image runs = m_Out;
        runs.height = CountRuns(m_Lines);
        SplitRows(runs, static_cast<double>(cycles), [&](Size image, Size run, unsigned thread) {
            const Size k = run - inner.first;
            const Size y = k < 0 ? run : k < together ? inner.first + k * m_Lines : inner.second + k - together;
            const Size lines = k >= 0 && k < together ? std::min(m_Lines, inner.second - y) : 1;
            RunLines(input + m_In.OffsetOf(image, 0), y, lines, output + m_Out.OffsetOf(image, y),
                     ThreadScratch<Byte>(thread));
        });
    }

    const DotDepthwiseKernels& m_Kernel;
    const Size m_Lines;
    const Size m_Lanes; ///< Of all the blocks.
    const Byte m_Flip;
    const std::vector<Byte> m_Zeros; ///< A pixel of the padding.
    Size m_RunPixels = 0;
    std::vector<std::int32_t> m_Starts;
    std::vector<float> m_Factors;
    DotDepthwiseLayer m_Layer = {};
};

} // namespace

WorkloadPtr TryDotDepthwise(const Setup& setup, Requantizer& requantizer)
{
    const IntegerGemmKernels& kernels = setup.integers.gemm;
    // The kernel on bytes takes the weights as int8 with no zero point.
    const bool suitsBytes = kernels.dotDepthwise && CodingOf(setup.op.Input(1).info).offset == 128;
    const WindowAxis y = WindowAlong(setup.op.head, 0);
    const WindowAxis x = WindowAlong(setup.op.head, 1);
    const bool suitsPairs = x.size == 3 && y.size == 3 && (x.stride == 1 || (x.stride == 2 && x.dilation == 1));
    const DotDepthwiseKernels* kernel = suitsBytes   ? kernels.dotDepthwise
                                        : suitsPairs ? kernels.pairDepthwise
                                                     : nullptr;
    if (!kernel || !requantizer.KernelMayRequantize() || setup.op.OutputShape()[3] < kernel->leastChannels ||
        y.size > MaxDotDepthwiseRows || 2 * x.Extent() > DotDepthwise::MostColumns(*kernel, y))
        return nullptr;
    return std::make_unique<DotDepthwise>(setup, std::move(requantizer), *kernel);
}

} // namespace ulna::cpu
