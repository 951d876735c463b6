// Nearest and linear resizes of float and quantized images.
#include "backends/common/Sampling.hpp"
#include "backends/cpu/workloads/Quantizer.hpp"
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/movement/ShortCopies.hpp"

#include <cstring>
#include <utility>

namespace ulna::cpu
{
namespace
{

/// Floats mostly go straight through a kernel. A linear resize that is quantized, or that enlarges pixels of less than
/// a vector, first blends along each input row, into floats, and then blends two of those rows with full vectors.
/// Neighbouring output rows share their input rows, so each is blended only once.
class ResizeWorkload final : public CpuWorkload
{
public:
    explicit ResizeWorkload(const Setup& setup) : CpuWorkload(setup)
    {
        m_KernelName += m_IsNearest ? " nearest" : " linear";
    }

private:
    static constexpr Size ScratchRows = 3;

    /// What a thread keeps from one output row to the next.
    struct Blends
    {
        float* spare;
        /// The top and the bottom row after blending, each with the address of the input row that it came from.
        std::array<std::pair<float*, const Byte*>, 2> rows;
    };

    bool Adapt(const Layer& layer) override
    {
        m_Layer = *layer.As<ResizeDescriptor>();
        const Image input(m_InputInfo.GetShape());
        m_RowFloats = RoundUp(std::max<Size>(input.width, m_OutputInfo.GetShape()[2]) * input.channels + ResizeSlack,
                              ResizeSlack);
        m_BlendsRows = !m_IsNearest && (!m_IsFloat || (input.channels < GetKernels(input.channels).lanes &&
                                                       input.height < m_OutputInfo.GetShape()[1]));
        ReserveThreadScratch(m_BlendsRows ? ScratchRows * m_RowFloats * FloatSize : 0);
        return true;
    }

    void FindTaps(std::vector<ResizeTap>& taps, unsigned axis, Size stride) const
    {
        taps.resize(m_OutputInfo.GetShape()[axis + 1]);
        for (unsigned index = 0; index < taps.size(); ++index)
        {
            const Sample sample = FindSample(m_Layer, axis, index, m_InputInfo.GetShape()[axis + 1]);
            taps[index] = {sample.low * stride, sample.high * stride, sample.weight};
        }
    }

    void Configure() override
    {
        m_In = Image(m_InputInfo.GetShape(), InputStrides(0));
        m_Out = Image(m_OutputInfo.GetShape(), OutputStrides());
        FindTaps(m_RowTaps, 0, m_In.rowStride);
        FindTaps(m_ColumnTaps, 1,
                 m_IsFloat     ? m_In.pixelStride / FloatSize
                 : m_IsNearest ? m_In.pixelStride
                               : m_In.channels);
        const bool fillsVectors = m_IsFloat && m_Out.channels >= m_Kernels.lanes;
        m_CopyShort = m_IsNearest && !fillsVectors
                          ? FindShortCopy(m_Out.channels * GetDataTypeSize(m_OutputInfo.GetDataType()))
                          : nullptr;
        m_ColumnOffsets.resize(m_CopyShort ? m_ColumnTaps.size() : 0);
        for (std::size_t x = 0; x < m_ColumnOffsets.size(); ++x)
            m_ColumnOffsets[x] = m_ColumnTaps[x].low * (m_IsFloat ? FloatSize : 1);
    }

    void FloatRow(Byte* to, Size pixelStride, const Byte* image, const ResizeTap& tap) const
    {
        const Kernels& kernels = GetKernels(m_Out.channels);
        (m_IsNearest ? kernels.resizeNearest : kernels.resizeLinear)(
            {reinterpret_cast<const float*>(image + tap.low), reinterpret_cast<const float*>(image + tap.high),
             tap.weight, m_ColumnTaps.data(), reinterpret_cast<float*>(to), pixelStride / FloatSize, m_Out.width,
             m_Out.channels});
    }

    void CopyRow(Byte* to, const Byte* from) const
    {
        constexpr Size block = 16;
        const Size bytes = m_Out.channels * m_Stored.ElementSize();
        const Size stride = m_Out.pixelStride;
        for (const ResizeTap& tap : m_ColumnTaps)
        {
            const Byte* pixel = from + tap.low;
            // For pixels of the usual sizes, a few inline copies are quicker than a call to memcpy.
            if (bytes < block || bytes > 8 * block)
                std::memcpy(to, pixel, static_cast<std::size_t>(bytes));
            else
            {
                for (Size i = 0; i < bytes - block; i += block)
                    std::memcpy(to + i, pixel + i, block);
                std::memcpy(to + bytes - block, pixel + bytes - block, block);
            }
            to += stride;
        }
    }

    const float* Blended(Blends& blends, std::size_t place, const Byte* source) const
    {
        if (place == 0 && blends.rows[1].second == source)
            std::swap(blends.rows[0], blends.rows[1]);
        auto& [row, origin] = blends.rows[place];
        if (std::exchange(origin, source) == source)
            return row;
        if (m_IsFloat)
            FloatRow(reinterpret_cast<Byte*>(row), m_Out.channels * FloatSize, source, {});
        else
        {
            m_Stored.Read(m_In.width, m_In.channels, {blends.spare, m_In.channels}, {source, m_In.pixelStride});
            GetIntegerKernels().blendColumns(
                {blends.spare, nullptr, 0, m_ColumnTaps.data(), row, m_Out.channels, m_Out.width, m_Out.channels});
        }
        return row;
    }

    void BlendRow(Byte* to, const Byte* image, const ResizeTap& tap, Blends& blends) const
    {
        const float* top = Blended(blends, 0, image + tap.low);
        const float* bottom = tap.high == tap.low ? top : Blended(blends, 1, image + tap.high);
        if (m_IsFloat)
        {
            // A dense row is one pixel of very many channels.
            const Size pixels = m_Out.pixelStride == m_Out.channels * FloatSize ? m_Out.width : 1;
            for (Size x = 0; x < m_Out.width; x += pixels)
            {
                const ResizeTap own = {x * m_Out.channels, x * m_Out.channels, 0};
                m_Kernels.resizeLinear({top, bottom, tap.weight, &own,
                                        reinterpret_cast<float*>(to + x * m_Out.pixelStride), 0, 1,
                                        pixels * m_Out.channels});
            }
            return;
        }
        if (m_Stored.ElementSize() == 1)
            return GetIntegerKernels().blendRows(
                {m_Out.width, m_Out.channels, to, m_Out.pixelStride, top, m_Out.channels, 1, m_Stored.Result()}, bottom,
                tap.weight);
        std::transform(top, top + m_Out.width * m_Out.channels, bottom, blends.spare,
                       [weight = tap.weight](float x, float y) { return x + weight * (y - x); });
        m_Stored.Write(m_Out.width, m_Out.channels, {to, m_Out.pixelStride}, {blends.spare, m_Out.channels});
    }

    void Run() const override
    {
        const auto* input = Input<Byte>(0);
        auto* output = Output<Byte>();
        const bool isDense = m_Out.pixelStride == m_Out.channels * GetDataTypeSize(m_OutputInfo.GetDataType());
        const auto runRows = [&](Size begin, Size end, unsigned thread) {
            Blends blends = {};
            if (m_BlendsRows)
            {
                auto* scratch = ThreadScratch<float>(thread);
                blends = {scratch, {{{scratch + m_RowFloats, nullptr}, {scratch + 2 * m_RowFloats, nullptr}}}};
            }
            for (Size index = begin; index < end; ++index)
            {
                const Size y = index % m_Out.height;
                const ResizeTap& tap = m_RowTaps[static_cast<std::size_t>(y)];
                const Byte* image = input + index / m_Out.height * m_In.batchStride;
                Byte* to = output + index / m_Out.height * m_Out.batchStride + y * m_Out.rowStride;
                if (m_IsNearest && isDense && index > begin && y > 0 &&
                    m_RowTaps[static_cast<std::size_t>(y - 1)].low == tap.low)
                    std::copy_n(to - m_Out.rowStride, m_Out.width * m_Out.pixelStride, to);
                else if (m_CopyShort)
                    m_CopyShort(reinterpret_cast<std::byte*>(to), m_Out.pixelStride,
                                reinterpret_cast<const std::byte*>(image + tap.low), m_ColumnOffsets.data(),
                                m_Out.width);
                else if (m_BlendsRows)
                    BlendRow(to, image, tap, blends);
                else if (m_IsFloat)
                    FloatRow(to, m_Out.pixelStride, image, tap);
                else
                    CopyRow(to, image + tap.low);
            }
        };
        const double perPixel =
            m_IsFloat ? KernelCost{.cyclesPerStep = 3}.Of(DivideUp(m_Out.channels, m_Kernels.lanes))
                      : KernelCost{.startCycles = 2, .cyclesPerStep = 1}.Of(DivideUp<Size>(m_Out.channels, 8));
        Split(m_Out.batch * m_Out.height, perPixel * static_cast<double>(m_Out.width), runRows);
    }

    ResizeDescriptor m_Layer = *m_Operation.As<ResizeDescriptor>();
    const bool m_IsNearest = m_Layer.method == ResizeMethod::Nearest;
    const bool m_IsFloat = !m_InputInfo.IsQuantized();
    // Strides count bytes.
    Image m_In;
    Image m_Out;
    /// CpuRef blends the stored numbers, and rounding depends on their size, so the zero point is not taken off.
    const Quantizer m_Stored{GetIntegerKernels(), TensorInfo(m_InputInfo.GetShape(), m_InputInfo.GetDataType(), 1, 0)};
    bool m_BlendsRows = false;
    Size m_RowFloats = 0;
    std::vector<ResizeTap> m_RowTaps;
    std::vector<ResizeTap> m_ColumnTaps;
    ShortCopy m_CopyShort = nullptr;
    std::vector<Size> m_ColumnOffsets; ///< For that, in bytes.
};

const char* CheckResize(const Query& query)
{
    const FusedOp& op = query.op;
    if (op.InputShape(0).GetNumDimensions() != 4)
        return "it resizes in two dimensions only";
    if (op.Input(0).info.GetDataType() != op.head.GetOutputs()[0].info.GetDataType())
        return UnsupportedType;
    return op.head.As<ResizeDescriptor>()->method > ResizeMethod::Linear ? "it has no kernel for that method" : nullptr;
}

} // namespace

const WorkloadType workload::resize = {.check = CheckResize, .make = Make<ResizeWorkload>};

} // namespace ulna::cpu
