// Convolution as a product whose rows are read from the image where they lie, with no im2col buffer.
#include "backends/cpu/workloads/Image.hpp"
#include "backends/cpu/workloads/Product.hpp"
#include "tensor/Format.hpp"
#include "tensor/Platform.hpp"

namespace ulna::cpu
{
namespace
{

class ConvolutionWorkload final : public ProductWorkload
{
public:
    explicit ConvolutionWorkload(const Setup& setup)
        : ConvolutionWorkload(setup, *setup.chain.head.As<ConvolutionDescriptor>(), setup.chain.InputShape(1))
    {}

private:
    ConvolutionWorkload(const Setup& setup, const ConvolutionDescriptor& layer, const TensorShape& kernel)
        : ProductWorkload(setup, kernel[0] / layer.groups, Size{kernel[1]} * kernel[2] * kernel[3]),
          m_Weights(setup.chain.Constant(1)), m_Bias(setup.chain.Constant(2)), m_InputShape(setup.chain.InputShape(0)),
          m_OutputShape(setup.chain.OutputShape()), m_Y(layer.window, 0, kernel[1]), m_X(layer.window, 1, kernel[2]),
          m_GroupCount(layer.groups), m_Channels(kernel[3])
    {
        PackInputsFrom(setup.chain, 1);
        if (IsPointwise())
            return;
        m_KernelName = "direct " + m_KernelName;
        m_TableBytes =
            RoundUp<Size>(m_Y.size * m_X.size * MaxTileRows * Size{sizeof(float*)}, platform::MemoryAlignment);
        m_ScratchBytes = m_TableBytes * Threads();
    }

    bool IsPointwise() const { return m_Y.IsPointwise() && m_X.IsPointwise(); }

    void Configure() override
    {
        const auto fill = [this](float* packed) {
            const std::shared_ptr<const void> weights = m_Weights->Read();
            const std::shared_ptr<const void> bias = m_Bias ? m_Bias->Read() : nullptr;
            const auto packPanels = [&](Size begin, Size end, unsigned /*thread*/) {
                for (Size index = begin; index < end; ++index)
                {
                    const Size group = index / m_Panels.Count();
                    const Size first = group * m_Panels.Columns();
                    m_Panels.Pack(packed + group * m_Panels.TotalSize(), index % m_Panels.Count(),
                                  static_cast<const float*>(weights.get()) + first * m_Panels.Depth(), m_Panels.Depth(),
                                  1, bias ? static_cast<const float*>(bias.get()) + first : nullptr);
                }
            };
            Split(m_GroupCount * m_Panels.Count(), static_cast<double>(m_Panels.PanelSize()), packPanels);
        };
        m_Packed = Pack({m_Weights, m_Bias}, Format("panels {} groups {}", m_Panels.Width(), m_GroupCount),
                        m_GroupCount * m_Panels.TotalSize(), fill);

        const ByteStrides strides = InputStrides(m_SourceSlot, FloatSize);
        m_Image = Image(m_InputShape, strides);
        m_Zeros.assign(static_cast<std::size_t>(IsPointwise() ? 0 : m_X.size * m_Channels), 0);
        m_Groups.clear();
        for (Size group = 0; group < m_GroupCount; ++group)
            m_Groups.push_back({{group * m_Channels, group * m_Panels.Columns(), group * m_Panels.Columns()}, group});
        const ByteStrides sampled = {strides[0], strides[1] * m_Y.stride, strides[2] * m_X.stride};
        SetRows({m_OutputShape[0], m_OutputShape[1], m_OutputShape[2]}, IsPointwise() ? sampled : ByteStrides{});
    }

    void Run() const override { Multiply(static_cast<const float*>(m_Packed.get())); }

    /// A segment is one tap or, where the taps of each window's rows lie side by side in the image, a whole row. That
    /// spares a layer of few channels, as the first is, most of its loop overhead.
    void Gather(GemmTile& tile, const float* source, Size first, Size count, unsigned thread) const override
    {
        if (IsPointwise())
            return;
        const Size width = m_OutputShape[2];
        const Size height = m_OutputShape[1];
        Size x = first % width;
        Size y = first / width % height;
        Size image = first / width / height;
        const bool clearOfSides =
            x + count <= width && m_X.First(x) >= 0 && m_X.First(x + count - 1) + m_X.Extent() <= m_Image.width;
        const bool wholeRows = clearOfSides && m_X.dilation * m_Image.pixelStride == m_Channels;
        const Size across = wholeRows ? 1 : m_X.size;
        auto** table = reinterpret_cast<const float**>(m_Scratch + thread * m_TableBytes);
        tile.rows = table;
        tile.segments = m_Y.size * across;
        tile.segmentDepth = wholeRows ? m_X.size * m_Channels : m_Channels;

        const Image in = m_Image;
        const float* zeros = m_Zeros.data();
        if (clearOfSides)
        {
            const Size step = m_X.stride * in.pixelStride;
            for (Size tapY = 0; tapY < m_Y.size; ++tapY)
            {
                const Size row = m_Y.First(y) + tapY * m_Y.dilation;
                const bool inside = row >= 0 && row < in.height;
                for (Size tapX = 0; tapX < across; ++tapX, table += MaxTileRows)
                {
                    const float* pixel = inside ? source + image * in.batchStride + row * in.rowStride +
                                                      (m_X.First(x) + tapX * m_X.dilation) * in.pixelStride
                                                : zeros;
                    for (Size r = 0; r < count; ++r)
                        table[r] = pixel + (inside ? r * step : 0);
                }
            }
            return;
        }
        for (Size r = 0; r < count; ++r)
        {
            const float** entry = table + r;
            for (Size tapY = 0; tapY < m_Y.size; ++tapY)
            {
                const Size row = m_Y.First(y) + tapY * m_Y.dilation;
                for (Size tapX = 0; tapX < across; ++tapX, entry += MaxTileRows)
                {
                    const Size column = m_X.First(x) + tapX * m_X.dilation;
                    const bool inside = row >= 0 && row < in.height && column >= 0 && column < in.width;
                    *entry =
                        inside ? source + image * in.batchStride + row * in.rowStride + column * in.pixelStride : zeros;
                }
            }
            x = x + 1 == width ? 0 : x + 1;
            y = x > 0 ? y : y + 1 == height ? 0 : y + 1;
            image += x == 0 && y == 0 ? 1 : 0;
        }
    }

    const ConstantPtr m_Weights;
    const ConstantPtr m_Bias;
    const TensorShape m_InputShape;
    const TensorShape m_OutputShape;
    const WindowAxis m_Y;
    const WindowAxis m_X;
    const Size m_GroupCount;
    const Size m_Channels; ///< Of one group.
    Size m_TableBytes = 0; ///< For each thread.
    Image m_Image;
    std::vector<float> m_Zeros; ///< What a tap in the padding reads.
    std::shared_ptr<const void> m_Packed;
};

} // namespace

Offer OfferConvolution(const Chain& chain)
{
    if (chain.InputShape(0).GetNumDimensions() != 4)
        return {.refusal = "it convolves in two dimensions only"};
    if (!chain.Constant(1) || (chain.slots.size() > 2 && !chain.Constant(2)))
        return {.refusal = "its weights and bias must be constant"};
    return IsDepthwise(chain.head) ? OfferDepthwise(chain) : OfferOf<ConvolutionWorkload>;
}

} // namespace ulna::cpu
