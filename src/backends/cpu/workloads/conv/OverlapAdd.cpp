// A float32 transposed convolution with few output channels, such as an inverse STFT or a network's last upsampling.
// Its phases would each be a GEMM of those few columns. Instead one GEMM multiplies each input pixel by all the taps,
// and then each output row adds up the pieces that fall on it:
//
//     products[pixel][tap][n] = sum over c of input[pixel][c] * weights[n][tap][c]
//     output[pixel * stride + tap * dilation - padding][n] += products[pixel][tap][n]
#include "backends/cpu/workloads/Quantized.hpp"
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/cpu/workloads/gemm/GemmLayer.hpp"
#include "backends/cpu/workloads/movement/GridCopy.hpp"

#include <ulna/backends/DerivedConstant.hpp>

namespace ulna::cpu
{
namespace
{

/// The matrix product, with weights [taps * filters, channels].
Layer MakeProductLayer(const Kernels& kernels, const FusedOp& op)
{
    const TensorShape& filter = op.InputShape(1);
    const Size filters = filter[0];
    const Size channels = *(filter.end() - 1);
    const Size taps = static_cast<Size>(filter.GetNumElements()) / (filters * channels);
    const TensorInfo info({static_cast<unsigned>(taps * filters), static_cast<unsigned>(channels)}, DataType::Float32);
    const ConstantPtr weights =
        DeriveConstant({op.Constant(1)}, "taps outermost", info, [=, &kernels, given = op.Constant(1)](void* to) {
            CopyGrid(kernels, static_cast<float*>(to), static_cast<const float*>(given->Read().get()),
                     {{{channels, 1, 1}, {filters, channels, taps * channels}, {taps, filters * channels, channels}}});
        });
    Port products = {2, op.Input(0).info};
    products.info.GetShape()[products.info.GetNumDimensions() - 1] = info.GetShape()[0];
    return {MatMulDescriptor{.transposeB = true}, {}, {{0, op.Input(0).info}, {1, info, weights}}, {products}};
}

class OverlapAddWorkload final : public CpuWorkload
{
public:
    explicit OverlapAddWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Filter(setup.op.InputShape(1)), m_Bias(setup.op.Constant(2)),
          m_Epilogue(setup.op.epilogue), m_Product(MakeProductLayer(m_Kernels, setup.op)),
          m_Gemm(*this, FusedOp(m_Product))
    {
        PackInputsFrom(setup.op, 1);
    }

private:
    bool Adapt(const Layer& layer) override
    {
        const unsigned spatial = m_Filter.GetNumDimensions() - 2;
        TensorShape& products = m_Product.GetOutputs()[0].info.GetShape();
        for (unsigned axis = 0; axis <= spatial; ++axis)
            products[axis] = m_InputInfo.GetShape()[axis];
        for (unsigned axis = 0; axis < spatial; ++axis)
            m_Axes[3 - spatial + axis] = {{WindowOf(PartsOf(layer)[0]), axis, m_Filter[axis + 1]},
                                          m_InputInfo.GetShape()[axis + 1],
                                          0,
                                          m_OutputInfo.GetShape()[axis + 1]};
        if (!m_Gemm.Adapt(m_Product))
            return false;
        m_ProductsOffset = Threads() * m_Gemm.ScratchEach();
        m_ScratchBytes = m_ProductsOffset + static_cast<Size>(products.GetNumElements()) * FloatSize;
        return true;
    }

    void PackWeights() override
    {
        m_Gemm.PackWeights();
        m_Biases = ReadBias(m_Bias);
        m_Biases.resize(m_Filter[0]);
    }

    void Configure() override
    {
        m_Gemm.Configure(
            {InputStrides(0, FloatSize), DenseStrides(m_Product.GetOutputs()[0].info.GetShape(), 1), ByteStrides{}});
    }

    /// Calls visit(input index, tap) for each pair along an axis that falls on this output index.
    template <typename Visit>
    static void ForEachSource(const WindowRows::Axis& axis, Size index, const Visit& visit)
    {
        for (Size tap = 0; tap < axis.window.size; ++tap)
        {
            const Size place = index + axis.window.padBefore - tap * axis.window.dilation;
            if (place % axis.window.stride == 0 && axis.IsInside(place / axis.window.stride))
                visit(place / axis.window.stride, tap);
        }
    }

    /// Adds one row of taps, of one row of pixels, to the floats [begin, end) of an output row.
    void AddRow(float* row, Size begin, Size end, const float* products, Size pixelFloats) const
    {
        const Size filters = m_Filter[0];
        const WindowAxis& window = m_Axes[2].window;
        const Size length = window.size * filters;
        const Size step = window.stride * filters;
        const Size start = -window.padBefore * filters;
        const Size first = DivideUp(std::max<Size>(begin - start - length + 1, 0), step);
        const Size last = std::min(DivideUp(std::max<Size>(end - start, 0), step), m_Axes[2].inputSize);
        for (Size x = first; x < last; ++x)
        {
            const Size at = start + x * step;
            const Size low = std::max(at, begin);
            const Size count = std::min(at + length, end) - low;
            const float* terms = products + x * pixelFloats + low - at;
            if (count >= m_Kernels.lanes)
                m_Kernels.binary.add(
                    {1, count, row + low, 0, row + low, 0, terms, 0, false, false, NoEpilogue.low, NoEpilogue.high});
            for (Size k = 0; count < m_Kernels.lanes && k < count; ++k)
                row[low + k] += terms[k];
        }
    }

    void Run() const override
    {
        auto* products = reinterpret_cast<float*>(m_Scratch + m_ProductsOffset);
        m_Gemm.Run({Input(0), products, nullptr, m_Scratch});

        const WindowRows::Axis& z = m_Axes[0];
        const WindowRows::Axis& y = m_Axes[1];
        const WindowRows::Axis& x = m_Axes[2];
        const Size filters = m_Filter[0];
        const Size rowTaps = x.window.size * filters;
        const Size pixelFloats = z.window.size * y.window.size * rowTaps;
        constexpr Size piece = 2048; // In pixels.
        const Size pieces = DivideUp(x.outputSize, piece);
        const Size rows = m_OutputInfo.GetShape()[0] * z.outputSize * y.outputSize;
        float* output = Output();
        Split(rows * pieces, static_cast<double>(4 * std::min(piece, x.outputSize) * filters),
              [&](Size firstTask, Size endTask, unsigned) {
                  for (Size task = firstTask; task < endTask; ++task)
                  {
                      const Size index = task / pieces;
                      const Size begin = task % pieces * piece * filters;
                      const Size end = std::min(begin + piece * filters, x.outputSize * filters);
                      float* row = output + index * x.outputSize * filters;
                      CopyGrid(m_Kernels, row + begin, m_Biases.data(),
                               {{{filters, 1, 1}, {(end - begin) / filters, filters, 0}, {1, 0, 0}}});
                      ForEachSource(z, index / y.outputSize % z.outputSize, [&](Size plane, Size tapZ) {
                          ForEachSource(y, index % y.outputSize, [&](Size line, Size tapY) {
                              const Size pixel =
                                  ((index / y.outputSize / z.outputSize * z.inputSize + plane) * y.inputSize + line) *
                                  x.inputSize;
                              AddRow(row, begin, end,
                                     products + pixel * pixelFloats + (tapZ * y.window.size + tapY) * rowTaps,
                                     pixelFloats);
                          });
                      });
                      (m_Epilogue.hardSwish ? m_Kernels.unary.hardSwish : m_Kernels.unary.clamp)(
                          {1, end - begin, row + begin, 0, row + begin, 0, nullptr, 0, false, false, m_Epilogue.low,
                           m_Epilogue.high});
                  }
              });
    }

    const TensorShape m_Filter;
    const ConstantPtr m_Bias;
    const Epilogue m_Epilogue;
    Layer m_Product;
    GemmLayer m_Gemm;
    WindowRows::Axes m_Axes;
    std::vector<float> m_Biases;
    Size m_ProductsOffset = 0;
};

const char* CheckOverlapAdd(const Query& query)
{
    const FusedOp& op = query.op;
    const TransposedConvolutionDescriptor& layer = *op.head.As<TransposedConvolutionDescriptor>();
    const TensorShape& filter = op.InputShape(1);
    const unsigned spatial = filter.GetNumDimensions() - 2;
    if (const char* reason = Phases::Refusal(op))
        return reason;
    // The products take as many times the output's memory as there are taps on each output.
    constexpr double mostOverlap = 16;
    double overlap = 1;
    for (unsigned axis = 0; axis < spatial; ++axis)
        overlap *= static_cast<double>(filter[axis + 1]) / layer.window.stride[axis];
    const bool suits = layer.groups == 1 && !op.residualSlot && !op.head.GetOperation().IsStrict() &&
                       layer.window.dilation[spatial - 1] == 1 && overlap <= mostOverlap &&
                       2 * filter[0] < query.kernels.lanes && filter[spatial + 1] >= 8;
    return suits && AllTensors(op.whole, &TensorInfo::GetNumElements) ? nullptr : "its phases are quicker";
}

} // namespace

const WorkloadType workload::overlapAdd = {.check = CheckOverlapAdd, .make = Make<OverlapAddWorkload>};

} // namespace ulna::cpu
