// The FFT in float32. It transposes a vector's worth of lines into the kernel's buffers, and the results back.
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/movement/GridCopy.hpp"

#include <complex>
#include <numbers>

namespace ulna::cpu
{
namespace
{

/// Beyond these, CpuRef's FFT takes less memory, or by Bluestein's algorithm less time.
bool SuitsFourierKernel(Size length)
{
    constexpr Size mostLength = 1 << 15;
    constexpr Size mostFactor = 521;
    Size rest = length <= mostLength ? length : 0;
    for (Size factor = 2; factor <= mostFactor && rest > 1; ++factor)
    {
        while (rest % factor == 0)
            rest /= factor;
    }
    return rest == 1;
}

class FourierWorkload final : public CpuWorkload
{
public:
    using CpuWorkload::CpuWorkload;

private:
    bool Adapt(const Layer& /*layer*/) override
    {
        const Size samples = m_InputInfo.GetShape()[m_Layer.axis];
        if (samples != m_Samples && !SuitsFourierKernel(samples))
            return false;
        m_Samples = samples;
        m_PairsSamples = m_InputParts == 1 && samples % 2 == 0;
        m_Length = m_PairsSamples ? samples / 2 : samples;
        // An odd number of elements, so that the two buffers fall into different sets of the cache.
        m_BufferFloats = (((m_Layer.oneSided ? m_Length : samples) + 1) | 1) * 2 * m_Kernels.lanes;
        ReserveThreadScratch(2 * m_BufferFloats * FloatSize);
        return true;
    }

    void Configure() override
    {
        TensorShape lines = m_InputInfo.GetShape();
        lines[m_Layer.axis] = 1;
        const ByteStrides to = OutputStrides(FloatSize);
        const ByteStrides from = InputStrides(0, FloatSize);
        m_Lines = LoopNest(lines, {to, from});
        m_OutputStep = to[m_Layer.axis];
        m_InputStep = from[m_Layer.axis];
        if (std::ssize(m_Roots) == m_Samples)
            return;
        m_Roots.resize(static_cast<std::size_t>(m_Samples));
        for (Size k = 0; k < m_Samples; ++k)
        {
            // At a quarter turn the parts are exactly 0 or 1, so that simple signals have exact spectra.
            const std::complex<double> root =
                std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(m_Samples));
            m_Roots[k] = std::complex<float>(
                4 * k % m_Samples == 0 ? std::complex(std::round(root.real()), std::round(root.imag())) : root);
        }
    }

    /// The axes of some lines' elements, between a tensor and a buffer. `apart` and `step` are the tensor's strides
    /// from line to line and along a line. An element has one or two `parts`, and takes `vectors` in the buffer.
    std::array<GridAxis, 3> AxesOf(Size lines, Size apart, Size count, Size step, Size parts, Size vectors) const
    {
        const Size lanes = m_Kernels.lanes;
        if (parts == 2 && step == 2)
            return {{{lines, 1, apart}, {2 * count, lanes, 1}, {1, 0, 0}}};
        return {{{lines, 1, apart}, {count, vectors * lanes, step}, {parts, lanes, 1}}};
    }

    /// The upper half of a real signal's spectrum is the conjugate of the lower half, backwards.
    void Mirror(float* spectrum) const
    {
        const Size lanes = m_Kernels.lanes;
        for (Size k = 1; k < m_Length; ++k)
        {
            const float* from = spectrum + 2 * k * lanes;
            float* to = spectrum + 2 * (m_Samples - k) * lanes;
            std::transform(from + lanes, from + 2 * lanes, std::copy_n(from, lanes, to), std::negate());
        }
    }

    void Transform(float* output, const float* input, Size lines, float* buffer) const
    {
        // Lanes and parts that are not read must not hold denormals, which are slow.
        const bool lacksImaginary = m_InputParts == 1 && !m_PairsSamples;
        if (lines < m_Kernels.lanes || lacksImaginary)
            std::fill_n(buffer, m_BufferFloats, 0.0F);
        CopyGrid(m_Kernels, buffer, input,
                 AxesOf(lines, m_Lines.ElementStride(1), m_Samples, m_InputStep, m_InputParts, m_PairsSamples ? 1 : 2));
        float* spectrum = m_Kernels.fourier({buffer, buffer + m_BufferFloats, m_Length,
                                             reinterpret_cast<const float*>(m_Roots.data()), m_PairsSamples});
        if (m_PairsSamples && !m_Layer.oneSided)
            Mirror(spectrum);
        std::array<GridAxis, 3> axes =
            AxesOf(lines, m_Lines.ElementStride(0), m_OutputInfo.GetShape()[m_Layer.axis], m_OutputStep, 2, 2);
        for (GridAxis& axis : axes)
            std::swap(axis.to, axis.from);
        CopyGrid(m_Kernels, output, spectrum, axes);
    }

    void Run() const override
    {
        float* output = Output();
        const float* input = Input(0);
        const Size lanes = m_Kernels.lanes;
        const Size bundles = DivideUp(m_Lines.RowLength(), lanes);
        Split(m_Lines.Rows() * bundles, static_cast<double>(m_Length * (30 + 2 * lanes)),
              [&](Size begin, Size end, unsigned thread) {
                  for (Size index = begin; index < end; ++index)
                  {
                      const LoopNest::Offsets at = m_Lines.OffsetsOfRow(index / bundles);
                      const Size first = index % bundles * lanes;
                      Transform(output + at[0] + first * m_Lines.ElementStride(0),
                                input + at[1] + first * m_Lines.ElementStride(1),
                                std::min(lanes, m_Lines.RowLength() - first), ThreadScratch<float>(thread));
                  }
              });
    }

    const FourierDescriptor& m_Layer = *m_Operation.As<FourierDescriptor>();
    const Size m_InputParts = m_InputInfo.GetDataType() == DataType::Complex64 ? 2 : 1;
    Size m_Samples = 0;
    bool m_PairsSamples = false; ///< See FourierRun::isReal.
    Size m_Length = 0;
    Size m_BufferFloats = 0;
    std::vector<std::complex<float>> m_Roots;
    // Strides count floats.
    LoopNest m_Lines; ///< Over the output and the input.
    Size m_OutputStep = 0;
    Size m_InputStep = 0;
};

const char* CheckFourier(const Query& query)
{
    const FusedOp& op = query.op;
    if (op.Input(0).info.GetDataType() == DataType::Float64 || op.head.GetOperation().IsStrict())
        return "it transforms in float32 only";
    return SuitsFourierKernel(op.InputShape(0)[op.head.As<FourierDescriptor>()->axis])
               ? nullptr
               : "its length does not suit the kernel";
}

} // namespace

const WorkloadType workload::fourier = {.check = CheckFourier, .make = Make<FourierWorkload>};

} // namespace ulna::cpu
