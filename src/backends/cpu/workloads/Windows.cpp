// The layers that slide a window over each channel by itself: depthwise convolution and pooling.
#include "backends/cpu/workloads/CpuWorkload.hpp"
#include "backends/cpu/workloads/Image.hpp"
#include "tensor/Format.hpp"

namespace ulna::cpu
{
namespace
{

class WindowWorkload : public CpuWorkload
{
protected:
    WindowWorkload(const Setup& setup, const Window& window, Size height, Size width)
        : CpuWorkload(setup), m_Y(window, 0, height), m_X(window, 1, width), m_InputShape(setup.chain.InputShape(0)),
          m_OutputShape(setup.chain.OutputShape())
    {}

    void Configure() override
    {
        m_In = Image(m_InputShape, InputStrides(0, FloatSize));
        m_Out = Image(m_OutputShape, OutputStrides(FloatSize));
    }

    /// Calls kernel(row, skipped) for each output row, where the window's first `skipped` rows lie above the image.
    template <typename Kernel>
    void ForEachRow(const Kernel& kernel) const
    {
        const float* input = Input(0);
        float* output = Output();
        const auto runRows = [&](Size begin, Size end, unsigned /*thread*/) {
            for (Size index = begin; index < end; ++index)
            {
                const Size image = index / m_Out.height;
                const Size y = index % m_Out.height;
                const Size top = m_Y.First(y);
                const Size skipped = DivideUp(std::max<Size>(-top, 0), m_Y.dilation);
                const Size reach = DivideUp(std::max<Size>(m_In.height - top, 0), m_Y.dilation);
                const Size rows = std::max<Size>(std::min(reach, m_Y.size) - skipped, 0);
                const Size first = rows > 0 ? top + skipped * m_Y.dilation : 0;
                kernel({input + image * m_In.batchStride + first * m_In.rowStride, rows, m_Y.dilation * m_In.rowStride,
                        m_In.pixelStride, m_In.width, m_X.size, m_X.stride, m_X.dilation, m_X.padBefore,
                        output + image * m_Out.batchStride + y * m_Out.rowStride, m_Out.pixelStride, m_Out.width,
                        m_Out.channels},
                       rows > 0 ? skipped : 0);
            }
        };
        const Size vectors = m_Out.width * DivideUp(m_Out.channels, m_Kernels.lanes);
        Split(m_Out.batch * m_Out.height,
              static_cast<double>(vectors) * static_cast<double>(m_Y.size) * static_cast<double>(m_X.size), runRows);
    }

    const WindowAxis m_Y;
    const WindowAxis m_X;

private:
    const TensorShape m_InputShape;
    const TensorShape m_OutputShape;
    Image m_In;
    Image m_Out;
};

class DepthwiseWorkload final : public WindowWorkload
{
public:
    explicit DepthwiseWorkload(const Setup& setup)
        : WindowWorkload(setup, setup.chain.head.As<ConvolutionDescriptor>()->window, setup.chain.InputShape(1)[1],
                         setup.chain.InputShape(1)[2]),
          m_Weights(setup.chain.Constant(1)), m_Bias(setup.chain.Constant(2)), m_Channels(setup.chain.InputShape(1)[0]),
          m_Epilogue(setup.chain.epilogue), m_Kernel(m_Kernels.depthwise)
    {
        PackInputsFrom(setup.chain, 1);
        m_KernelName = "depthwise";
        if ((m_X.size == 3 || m_X.size == 5) && m_X.stride <= 2 && m_X.dilation == 1 && m_Channels >= m_Kernels.lanes &&
            std::max(m_X.padBefore, m_X.padAfter) <= m_X.size / 2)
        {
            m_Kernel = m_Kernels.depthwiseSliding[m_X.size == 5][m_X.stride - 1];
            m_KernelName = Format("depthwise sliding {}/{}", m_X.size, m_X.stride);
        }
    }

private:
    Size BlockSize() const { return (1 + m_Y.size * m_X.size) * m_Kernels.lanes; }

    void Configure() override
    {
        WindowWorkload::Configure();
        const Size lanes = m_Kernels.lanes;
        const Size blocks = DivideUp(m_Channels, lanes);
        const auto fill = [&](float* packed) {
            const std::shared_ptr<const void> weights = m_Weights->Read();
            const std::shared_ptr<const void> bias = m_Bias ? m_Bias->Read() : nullptr;
            const Size taps = m_Y.size * m_X.size;
            std::fill_n(packed, blocks * BlockSize(), 0.0F);
            for (Size block = 0; block < blocks; ++block, packed += BlockSize())
            {
                const Size first = std::max<Size>(std::min(block * lanes, m_Channels - lanes), 0);
                for (Size lane = 0; lane < std::min(lanes, m_Channels); ++lane)
                {
                    packed[lane] = bias ? static_cast<const float*>(bias.get())[first + lane] : 0;
                    for (Size tap = 0; tap < taps; ++tap)
                        packed[(1 + tap) * lanes + lane] =
                            static_cast<const float*>(weights.get())[(first + lane) * taps + tap];
                }
            }
        };
        m_Packed = Pack({m_Weights, m_Bias}, "depthwise", blocks * BlockSize(), fill);
    }

    void Run() const override
    {
        const auto* packed = static_cast<const float*>(m_Packed.get());
        ForEachRow([&](const WindowRow& row, Size skipped) {
            m_Kernel(row, {packed, BlockSize(), skipped * m_X.size, m_Epilogue});
        });
    }

    const ConstantPtr m_Weights;
    const ConstantPtr m_Bias;
    const Size m_Channels;
    const Epilogue m_Epilogue;
    DepthwiseKernel m_Kernel;
    std::shared_ptr<const void> m_Packed;
};

class PoolingWorkload final : public WindowWorkload
{
public:
    explicit PoolingWorkload(const Setup& setup) : PoolingWorkload(setup, *setup.chain.head.As<PoolingDescriptor>()) {}

private:
    PoolingWorkload(const Setup& setup, const PoolingDescriptor& layer)
        : WindowWorkload(setup, layer.window, layer.size[0], layer.size[1]),
          m_Kernel(layer.function == PoolingFunction::Max ? m_Kernels.maxPool : m_Kernels.averagePool)
    {
        m_KernelName = layer.function == PoolingFunction::Max ? "max pool" : "average pool";
    }

    void Run() const override
    {
        ForEachRow([this](const WindowRow& row, Size /*skipped*/) { m_Kernel(row); });
    }

    void (*m_Kernel)(const WindowRow&);
};

} // namespace

Offer OfferDepthwise(const Chain& /*chain*/) { return OfferOf<DepthwiseWorkload>; }

Offer OfferPooling(const Chain& chain)
{
    if (chain.InputShape(0).GetNumDimensions() != 4)
        return {.refusal = "it pools in two dimensions only"};
    if (chain.head.As<PoolingDescriptor>()->function > PoolingFunction::Average)
        return {.refusal = "it has no kernel for that function"};
    return OfferOf<PoolingWorkload>;
}

} // namespace ulna::cpu
