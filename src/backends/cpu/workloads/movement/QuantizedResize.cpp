#include "backends/common/Sampling.hpp"
#include "backends/cpu/workloads/Image.hpp"
#include "backends/cpu/workloads/Quantizer.hpp"
#include "backends/cpu/workloads/Workloads.hpp"

#include <cstring>

namespace ulna::cpu
{
namespace
{

/// A linear resize blends along each input row once, into floats, and then blends whole rows of those.
class QuantizedResizeWorkload final : public CpuWorkload
{
public:
    explicit QuantizedResizeWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Layer(*setup.op.head.As<ResizeDescriptor>()), m_In(setup.op.InputShape(0)),
          m_Out(setup.op.OutputShape()), m_InputShape(setup.op.InputShape(0)), m_OutputShape(setup.op.OutputShape()),
          // It blends stored numbers, whose rounding depends on their size, so no offset is taken off.
          m_Stored(setup.integers, TensorInfo(m_InputShape, setup.op.Input(0).info.GetDataType(), 1, 0)),
          m_RowFloats(RoundUp(std::max(m_In.width, m_Out.width) * m_In.channels + ResizeSlack, ResizeSlack))
    {
        m_KernelName = IsNearest() ? "quantized resize nearest" : "quantized resize linear";
        m_ScratchBytes = IsNearest() ? 0 : Threads() * ScratchRows * m_RowFloats * FloatSize;
    }

private:
    static constexpr Size ScratchRows = 3;

    /// What a thread keeps from one output row to the next.
    struct Blends
    {
        float* spare;
        /// An input row that is blended, and the row that it came from. The top one is first.
        std::array<std::pair<float*, const Byte*>, 2> rows;
    };

    bool IsNearest() const { return m_Layer.method == ResizeMethod::Nearest; }

    std::vector<ResizeTap> FindTaps(unsigned axis, Size stride) const
    {
        std::vector<ResizeTap> taps(m_OutputShape[axis + 1]);
        for (unsigned index = 0; index < taps.size(); ++index)
        {
            const Sample sample = FindSample(m_Layer, axis, index, m_InputShape[axis + 1]);
            taps[index] = {sample.low * stride, sample.high * stride, sample.weight};
        }
        return taps;
    }

    void Configure() override
    {
        m_In = Image(m_InputShape, InputStrides(0));
        m_Out = Image(m_OutputShape, OutputStrides());
        m_RowTaps = FindTaps(0, m_In.rowStride);
        m_ColumnTaps = FindTaps(1, IsNearest() ? m_In.pixelStride : m_In.channels);
    }

    void CopyRow(Byte* to, const Byte* from) const
    {
        constexpr Size block = 16;
        const Size bytes = m_Out.channels * m_Stored.ElementSize();
        const Size stride = m_Out.pixelStride;
        for (const ResizeTap& tap : m_ColumnTaps)
        {
            const Byte* pixel = from + tap.low;
            // A call would take longer than most pixels do.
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
        if (std::exchange(origin, source) != source)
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
        const bool isDense = m_Out.pixelStride == m_Out.channels * m_Stored.ElementSize();
        const auto runRows = [&](Size begin, Size end, unsigned thread) {
            Blends blends = {};
            if (!IsNearest())
            {
                float* scratch = reinterpret_cast<float*>(m_Scratch) + thread * ScratchRows * m_RowFloats;
                blends = {scratch, {{{scratch + m_RowFloats, nullptr}, {scratch + 2 * m_RowFloats, nullptr}}}};
            }
            for (Size index = begin; index < end; ++index)
            {
                const Size y = index % m_Out.height;
                const ResizeTap& tap = m_RowTaps[static_cast<std::size_t>(y)];
                const Byte* image = input + index / m_Out.height * m_In.batchStride;
                Byte* to = output + index / m_Out.height * m_Out.batchStride + y * m_Out.rowStride;
                if (!IsNearest())
                    BlendRow(to, image, tap, blends);
                else if (isDense && index > begin && y > 0 && m_RowTaps[static_cast<std::size_t>(y - 1)].low == tap.low)
                    std::copy_n(to - m_Out.rowStride, m_Out.width * m_Out.pixelStride, to);
                else
                    CopyRow(to, image + tap.low);
            }
        };
        Split(m_Out.batch * m_Out.height, static_cast<double>(m_Out.width * (2 + DivideUp<Size>(m_Out.channels, 8))),
              runRows);
    }

    const ResizeDescriptor m_Layer;
    Image m_In;
    Image m_Out;
    const TensorShape m_InputShape;
    const TensorShape m_OutputShape;
    const Quantizer m_Stored;
    const Size m_RowFloats;
    std::vector<ResizeTap> m_RowTaps;
    std::vector<ResizeTap> m_ColumnTaps;
};

} // namespace

WorkloadPtr MakeQuantizedResize(const Setup& setup) { return std::make_unique<QuantizedResizeWorkload>(setup); }

} // namespace ulna::cpu
