// Winograd's convolution along one axis in float32, on the tiles of LineTiling and the blocks and strips of
// WinogradGemm. A first pass measures every pixel for WinogradGuard. The spans that it rejects are computed again at
// the end, by direct convolution. Those read their residual twice, so this cannot run in place.
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/conv/DirectFallback.hpp"
#include "backends/cpu/workloads/conv/LineTiling.hpp"
#include "backends/cpu/workloads/conv/WinogradChoice.hpp"
#include "backends/cpu/workloads/conv/WinogradWeights.hpp"
#include "base/Format.hpp"

namespace ulna::cpu
{
namespace
{

constexpr Size Tile = LineTiling::Tile;
constexpr Size MostTiles = 96; ///< In a block.

/// A 1-D signal is an image of one row.
Image AsRows(const TensorShape& shape, const ByteStrides& strides = {})
{
    return shape.GetNumDimensions() == 4 ? Image(shape, strides)
                                         : Image({shape[0], 1, shape[1], shape[2]}, {strides[0], 0, strides[1]});
}

/// A strip's weights for one point are read once for each few tiles, so they must stay in L2 beside the block.
WinogradGemm MakeGemm(const Kernels& kernels, Size points, Size channels, Size outputs)
{
    const Microkernel& kernel = ChooseFloatMicrokernel(kernels, outputs);
    const Size panels = WinogradGemm::CachedBytes() / 4 / (kernel.nr * channels * FloatSize);
    return {kernel, points, channels, outputs, std::clamp<Size>(panels, 1, 4)};
}

class LineWinogradWorkload final : public CpuWorkload
{
public:
    explicit LineWinogradWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Filters(setup.op.Constant(1)), m_Bias(setup.op.Constant(2)),
          m_ResidualSlot(setup.op.residualSlot), m_Epilogue(setup.op.epilogue),
          m_Axis(WindowAlong(setup.op.head, LineAxisOf(setup.op.head))), m_Direct(*this, setup.op)
    {
        PackInputsFrom(setup.op, 1);
        m_KernelName = "winograd 1x4";
    }

    /// The gain is that of one axis of F(4 x 4, 3 x 3).
    Precision GetPrecision() const override { return {.tile = Tile, .tileGain = 2.9F}; }

private:
    /// A tile. Its first output is `x` of a line, and the lines are counted through the batch.
    struct Place
    {
        Size line;
        Size x;
        Size span;   ///< Counted through the batch.
        Size inSpan; ///< How many tiles of that span come before it.
    };

    static Size OffsetOf(const Image& image, Size line, Size x)
    {
        return image.height == 1 ? image.OffsetOf(line, 0, x)
                                 : image.OffsetOf(line / image.height, line % image.height, x);
    }

    /// The pixels of a line that lie so far apart, from `x` on.
    static Patch PatchOf(const Image& image, Size line, Size x, Size spacing)
    {
        // Most patches lie far from both ends, and need no division.
        const Size rest = image.width - x;
        return {.corner = OffsetOf(image, line, x),
                .rowStride = 0,
                .pixelStride = spacing * image.pixelStride,
                .top = 0,
                .bottom = 1,
                .left = x >= 0 ? 0 : DivideUp(-x, spacing),
                .right = rest > 5 * spacing ? 6 : DivideUp(std::max<Size>(rest, 0), spacing)};
    }

    void Locate(Place* places, Size first, Size count) const
    {
        const Size span = first / m_Tiling.outputStep;
        const Size inSpan = first % m_Tiling.outputStep;
        Place at = {span / m_SpansPerLine, span % m_SpansPerLine * m_Tiling.Span() + inSpan, span, inSpan};
        for (Size k = 0; k < count; ++k)
        {
            places[k] = at;
            ++at.x;
            if (++at.inSpan < m_Tiling.outputStep)
                continue;
            const Size x = at.x - m_Tiling.outputStep + m_Tiling.Span();
            at = x < m_Out.width ? Place{at.line, x, at.span + 1, 0} : Place{at.line + 1, 0, at.span + 1, 0};
        }
    }

    Size Lines() const { return m_Out.batch * m_Out.height; }
    float* Energies() const { return reinterpret_cast<float*>(m_Scratch + m_EnergiesOffset); }

    bool Adapt(const Layer& layer) override
    {
        const Layer& head = PartsOf(layer)[0];
        const WindowAxis axis(WindowOf(head), LineAxisOf(head), m_Axis.size);
        if (!HasRowsApart(head) || axis.stride != m_Axis.stride || axis.dilation != m_Axis.dilation ||
            m_InputInfo.GetNumElements() == 0 || m_OutputInfo.GetNumElements() == 0 || !m_Direct.Adapt(head))
            return false;
        m_Axis = axis;
        m_In = AsRows(m_InputInfo.GetShape());
        m_Out = AsRows(m_OutputInfo.GetShape());
        m_SpansPerLine = DivideUp(m_Out.width, m_Tiling.Span());
        // Weights that do not stay in L2 are shared by more tiles, as long as the tiles' points do stay there.
        const Size rows = m_Gemm.panels.Kernel().mr;
        const Size fit = WinogradGemm::CachedBytes() / (m_Tiling.points * m_TileStride * FloatSize * rows);
        const Size most = rows * (m_Gemm.IsCached() ? 1 : std::clamp<Size>(fit, 3, 8));
        m_Gemm.Divide(Lines() * m_SpansPerLine * m_Tiling.outputStep, std::min(most, MostTiles), m_TileStride,
                      Threads());
        m_EnergiesOffset = RoundUp(Threads() * std::max(m_Gemm.scratchEach, m_Direct.ScratchEach()), CacheLineBytes);
        m_ScratchBytes = m_EnergiesOffset + Lines() * m_In.width * FloatSize;
        return true;
    }

    void PackWeights() override
    {
        const auto transform = [this](const float* taps, Size size, float* to) {
            for (const LineTiling::Run& run : m_Tiling.runs)
                m_Transforms.filter[run.taps - 1](taps + run.firstTap * size, m_Tiling.tapStep * size, size,
                                                  to + run.firstPoint * size, size);
        };
        m_Constants.Pack(*this, m_Gemm, m_Guard, m_Filters, m_Bias, Format("{} by {}", m_KernelName, m_Tiling.tapStep),
                         transform);
    }

    void Configure() override
    {
        const OperandStrides strides = StridesWith(m_ResidualSlot);
        m_In = AsRows(m_InputInfo.GetShape(), strides[Source]);
        m_Out = AsRows(m_OutputInfo.GetShape(), strides[Result]);
        m_Residual = AsRows(m_OutputInfo.GetShape(), strides[Side]);
        m_IsRejected.resize(static_cast<std::size_t>(Lines() * m_SpansPerLine));
        m_Direct.SetStrides(strides);
        if (m_Guard.RejectsFilters(m_Constants.Profile()))
            m_Direct.Get();
        else
            m_Gemm.Announce(*this, m_Constants.Points());
    }

    void MeasurePixels(const float* source) const
    {
        const double cycles = 8 + 2 * static_cast<double>(m_TileStride) / static_cast<double>(m_Kernels.lanes);
        Split(Lines() * m_In.width, cycles, [&](Size pixel, Size end, unsigned /*thread*/) {
            while (pixel < end)
            {
                const Size x = pixel % m_In.width;
                const Size count = std::min(m_In.width - x, end - pixel);
                m_Transforms.energies(source + OffsetOf(m_In, pixel / m_In.width, x), count, m_In.pixelStride,
                                      m_Constants.Profile(), m_In.channels, Energies() + pixel);
                pixel += count;
            }
        });
    }

    void TransformInputs(const float* source, const Place* places, Size tiles, float* inputs) const
    {
        const Size pointStride = m_Gemm.inputPointStride;
        for (Size k = 0; k < tiles; ++k)
        {
            for (const LineTiling::Run& run : m_Tiling.runs)
            {
                const Size x = m_Axis.First(places[k].x) + run.firstTap * m_Axis.dilation;
                m_Transforms.input[run.taps - 1](source, PatchOf(m_In, places[k].line, x, m_Tiling.spacing),
                                                 m_In.channels,
                                                 inputs + run.firstPoint * pointStride + k * m_TileStride, pointStride);
            }
        }
    }

    void Judge(const float* source, const Place& at) const
    {
        const WinogradGuard::Line line = {source + OffsetOf(m_In, at.line, 0), m_In.pixelStride,
                                          Energies() + at.line * m_In.width, m_In.width};
        m_IsRejected[at.span] = m_Guard.RejectsSpan(m_Constants.Profile(), line, m_Axis, at.x,
                                                    std::min(at.x + m_Tiling.Span(), m_Out.width), m_Tiling.Span());
    }

    void Prefetch(const float* base, const Image& image, const Place& at, Size channels) const
    {
        for (Size k = 0; k < Tile; ++k)
            ByteRange::Of(base, channels * FloatSize)
                .Moved(OffsetOf(image, at.line, at.x + k * m_Tiling.outputStep) * FloatSize)
                .Prefetch();
    }

    void RunStrip(const Operands& operands, const WinogradGemm::Task& task) const
    {
        std::array<Place, MostTiles> memory; // NOLINT(cppcoreguidelines-pro-type-member-init)
        const Place* places = memory.data();
        Locate(memory.data(), task.firstTile, task.tiles);
        if (task.isNewBlock)
            TransformInputs(operands.source, places, task.tiles, static_cast<float*>(task.inputs));
        // Other threads may have the same block, but only one has its first strip.
        for (Size k = 0; task.strip == 0 && k < task.tiles; ++k)
        {
            if (places[k].inSpan == 0)
                Judge(operands.source, places[k]);
        }

        // The output transform writes in a burst that the hardware prefetcher does not foresee.
        const bool fetches = Lines() * m_Out.width * m_Out.channels * FloatSize > WinogradGemm::CachedBytes();
        Size next = 0;
        m_Gemm.Multiply(m_Constants.Points(), task, [&](float done) {
            for (const auto due = static_cast<Size>(done * static_cast<float>(task.tiles)); fetches && next < due;
                 ++next)
            {
                Prefetch(operands.result + task.column, m_Out, places[next], task.columns);
                if (operands.side)
                    Prefetch(operands.side + task.column, m_Residual, places[next], task.columns);
            }
        });

        for (Size k = 0; k < task.tiles; ++k)
        {
            const Place& at = places[k];
            m_Transforms.output({static_cast<const float*>(task.sums) + k * m_Gemm.stripWidth, m_Gemm.sumPointStride,
                                 m_Constants.Bias() + task.column, task.columns, operands.result + task.column,
                                 PatchOf(m_Out, at.line, at.x, m_Tiling.outputStep),
                                 operands.side ? operands.side + task.column : nullptr,
                                 PatchOf(m_Residual, at.line, at.x, m_Tiling.outputStep), m_Epilogue},
                                m_Tiling.counts);
        }
    }

    void RecomputeRejected(const Operands& operands, Size rejected) const
    {
        const Size spans = std::ssize(m_IsRejected);
        if (rejected == spans)
            return m_Direct.RunAll(operands, m_Scratch);
        const GemmLayer& direct = m_Direct.Get();
        const auto firstPixel = [&](Size span) {
            return span / m_SpansPerLine * m_Out.width + span % m_SpansPerLine * m_Tiling.Span();
        };
        const double cycles = static_cast<double>(rejected * m_Tiling.Span()) *
                              static_cast<double>(direct.PackedBytes()) /
                              static_cast<double>(m_Kernels.lanes * FloatSize);
        Split(spans, cycles / static_cast<double>(spans), [&](Size span, Size end, unsigned thread) {
            // Some neighbours at a time fill the GEMM's tiles, and still let a cancellation through.
            constexpr Size mostSpans = 64;
            while (span < end)
            {
                Size after = span;
                while (after < std::min(end, span + mostSpans) && m_IsRejected[after])
                    ++after;
                if (after > span)
                {
                    CheckCancelled();
                    direct.ComputePixels(operands.As<void>(), m_Scratch + thread * m_Direct.ScratchEach(),
                                         firstPixel(span), firstPixel(after) - firstPixel(span));
                }
                span = std::max(after, span + 1);
            }
        });
    }

    void Run() const override
    {
        const Operands operands = OperandsWith(m_ResidualSlot);
        if (m_Guard.RejectsFilters(m_Constants.Profile()))
            return m_Direct.RunAll(operands, m_Scratch);
        MeasurePixels(operands.source);
        m_Gemm.Run(*this, m_Scratch, [&](const WinogradGemm::Task& task) { RunStrip(operands, task); });
        if (const Size rejected = std::ranges::count(m_IsRejected, 1); rejected > 0)
            RecomputeRejected(operands, rejected);
    }

    const LineWinogradKernels& m_Transforms = m_Kernels.lineWinograd;
    const ConstantPtr m_Filters;
    const ConstantPtr m_Bias;
    const std::optional<unsigned> m_ResidualSlot;
    const Epilogue m_Epilogue;
    WindowAxis m_Axis;
    const LineTiling m_Tiling{m_Axis};
    Image m_In = AsRows(m_InputInfo.GetShape());
    Image m_Out = AsRows(m_OutputInfo.GetShape());
    Image m_Residual;
    const Size m_TileStride = RoundUp(m_In.channels, m_Kernels.lanes); ///< Between the tiles of a block, at one point.
    const WinogradGuard m_Guard{m_Kernels, Tile, m_In.channels};
    DirectFallback m_Direct;
    WinogradGemm m_Gemm = MakeGemm(m_Kernels, m_Tiling.points, m_In.channels, m_Out.channels);
    WinogradWeights m_Constants;
    Size m_SpansPerLine = 0;
    Size m_EnergiesOffset = 0;                      ///< In the scratch, after what the threads have.
    mutable std::vector<std::uint8_t> m_IsRejected; ///< For each span.
};

const char* CheckLineWinograd(const Query& query)
{
    const Layer& layer = query.op.head;
    return SuitsLineWinograd(layer) && ChooseWinogradTile(layer, query.kernels) > 0
               ? nullptr
               : "the direct convolution is quicker";
}

} // namespace

const WorkloadType workload::lineWinograd = {.check = CheckLineWinograd, .make = Make<LineWinogradWorkload>};

} // namespace ulna::cpu
