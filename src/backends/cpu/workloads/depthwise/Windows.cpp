// The layers that slide a window over each channel by itself: depthwise convolution and pooling.
#include "backends/cpu/fusion/DepthFirst.hpp"
#include "backends/cpu/kernels/Float16Kernels.hpp"
#include "backends/cpu/kernels/Microkernel.hpp"
#include "base/Format.hpp"

namespace ulna::cpu
{
namespace
{

/// Calls kernel(piece) on pieces of a row, so that a row of very large windows can be cancelled between them. A later
/// piece has a negative left padding, which the kernel must accept.
template <typename Row, typename Kernel>
void RunInPieces(const Row& row, const Kernel& kernel)
{
    const double cyclesEach = static_cast<double>(row.rows * std::min(row.width, row.inputWidth)) *
                              (1 + static_cast<double>(row.channels) / 4);
    if (cyclesEach * static_cast<double>(row.outputWidth) <= CyclesBetweenChecks)
        return kernel(row);
    const Size length = 1 + static_cast<Size>(CyclesBetweenChecks / cyclesEach);
    for (Size x = 0; x < row.outputWidth; x += length)
    {
        CheckCancelled();
        Row piece = row;
        piece.padLeft -= x * row.stride;
        piece.output += x * row.outputStride;
        piece.outputWidth = std::min(length, row.outputWidth - x);
        kernel(piece);
    }
}

class WindowRowLayer : public RowLayer
{
public:
    bool Adapt(const Layer& head) override
    {
        m_Y.Adapt(head, 0);
        m_X.Adapt(head, 1);
        m_InputShape = head.GetInputs()[0].info.GetShape();
        m_OutputShape = head.GetOutputs()[0].info.GetShape();
        return true;
    }

    void Configure(const OperandStrides& strides) override
    {
        m_In = Image(m_InputShape, strides[0]);
        m_Out = Image(m_OutputShape, strides[1]);
    }

protected:
    explicit WindowRowLayer(const FusedOp& op) : m_Y(WindowAlong(op.head, 0)), m_X(WindowAlong(op.head, 1)) {}

    /// Calls kernel(row, skipped) for each output row, where the window's first `skipped` rows lie above the image.
    template <typename T, typename Kernel>
    void ForEachRow(const RowRange& range, const Kernel& kernel) const
    {
        const OperandsOf<T> operands = range.operands.As<T>();
        for (Size y = range.begin; y < range.end; ++y)
        {
            const auto [skipped, rows, first] = m_Y.TapsInside(y, m_In.height);
            const bool wrapped = first >= range.wrapRow;
            const Size from = range.sourceShift + m_In.OffsetOf(range.image, first) - (wrapped ? range.wrapOffset : 0);
            const Size to = range.resultShift + m_Out.OffsetOf(range.image, y);
            kernel({operands.source + (rows > 0 ? from : 0), rows, m_Y.dilation * m_In.rowStride, m_In.pixelStride,
                    m_In.width, m_X.size, m_X.stride, m_X.dilation, m_X.padBefore, operands.result + to,
                    m_Out.pixelStride, m_Out.width, m_Out.channels,
                    wrapped ? rows : m_Y.TapsWithin(range.wrapRow - first), range.wrapOffset},
                   skipped);
        }
    }

    WindowAxis m_Y;
    WindowAxis m_X;

private:
    TensorShape m_InputShape;
    TensorShape m_OutputShape;
    Image m_In;
    Image m_Out;
};

/// At stride 1, a dilated convolution splits into `dilation` plain ones. Phase p computes the outputs p, p + dilation,
/// and so on, from inputs that lie equally far apart.
template <typename Row>
Row PhaseOf(Row row, Size phase)
{
    const Size apart = std::exchange(row.dilation, 1);
    const Size padding = DivideUp(std::max<Size>(row.padLeft - phase, 0), apart);
    const Size first = phase - std::exchange(row.padLeft, padding) + padding * apart;
    row.input += first * row.pixelStride;
    row.inputWidth = DivideUp(row.inputWidth - first, apart);
    row.pixelStride *= apart;
    row.output += phase * row.outputStride;
    row.outputWidth = DivideUp(row.outputWidth - phase, apart);
    row.outputStride *= apart;
    return row;
}

/// `Table` is Kernels or Float16Kernels.
template <typename Table>
class DepthwiseRowLayer final : public WindowRowLayer
{
public:
    DepthwiseRowLayer(const CpuWorkload& owner, const Table& kernels, const FusedOp& op, ConstantPtr weights,
                      ConstantPtr bias, const Epilogue& epilogue, bool hasSlack = false)
        : WindowRowLayer(op), m_Owner(owner), m_Kernels(kernels), m_Weights(std::move(weights)),
          m_Bias(std::move(bias)), m_Channels(op.InputShape(1)[0]),
          m_ComputedChannels(hasSlack ? std::max(m_Channels, kernels.lanes) : m_Channels), m_Epilogue(epilogue)
    {}

private:
    using T = Table::Element;
    using Row = WindowRowOf<T>;
    static constexpr bool IsFloat16 = std::is_same_v<T, Float16>;

    Size BlockSize() const { return (1 + m_Y.size * m_X.size) * m_Kernels.lanes; }

    std::string GetName() const override
    {
        return (IsFloat16 ? "float16 " : "") + (m_Kernel == m_Kernels.depthwise
                                                    ? "depthwise"
                                                    : Format("depthwise sliding {}/{}", m_X.size, m_X.stride));
    }

    /// All the kernels share one layout of the weights.
    bool Adapt(const Layer& head) override
    {
        WindowRowLayer::Adapt(head);
        const bool slides = (m_X.size == 3 || m_X.size == 5 || m_X.size == 7) &&
                            m_Y.size * m_X.size <= (IsFloat16 ? LongFloat16Sum : LongSum) &&
                            m_X.stride <= (m_X.dilation == 1 && m_X.size < 7 ? 2 : 1) &&
                            m_ComputedChannels >= m_Kernels.lanes &&
                            std::max(m_X.padBefore, m_X.padAfter) <= m_X.size / 2 * m_X.dilation &&
                            head.GetInputs()[0].info.GetShape()[2] >= m_X.dilation;
        m_Phases = slides ? m_X.dilation : 1;
        m_Kernel = slides ? m_Kernels.depthwiseSliding[m_X.size / 2 - 1][m_X.stride - 1] : m_Kernels.depthwise;
        return true;
    }

    void PackWeights() override
    {
        const Size lanes = m_Kernels.lanes;
        const Size blocks = DivideUp(m_Channels, lanes);
        const auto fill = [&](void* packed) {
            // A block is laid out as a GEMM's panel of one vector, with the taps for its depth.
            const Microkernel layout = {.input = IsFloat16 ? ElementType::Float16 : ElementType::Float32,
                                        .mr = 1,
                                        .nr = lanes,
                                        .unit = lanes,
                                        .headerBytes = sizeof(T),
                                        .macsPerCycle = 0};
            const Size taps = m_Y.size * m_X.size;
            const std::shared_ptr<const void> weights = m_Weights->Read();
            const std::vector<float> bias = ReadBias(m_Bias);
            const WeightSource source = {
                .weights = weights.get(), .columnStride = taps, .bias = m_Bias ? bias.data() : nullptr};
            const Size columns = std::min(lanes, m_Channels);
            for (Size block = 0; block < blocks; ++block)
                PackInterleaved(layout, source,
                                {std::min(block * lanes, m_Channels - columns), columns, lanes, 1, taps, taps},
                                static_cast<T*>(packed) + block * BlockSize());
        };
        m_Packed = m_Owner.Pack({m_Weights, m_Bias}, Format("depthwise in blocks of {}", lanes),
                                blocks * BlockSize() * Size{sizeof(T)}, fill);
    }

    void Compute(const RowRange& range) const override
    {
        const auto* packed = static_cast<const T*>(m_Packed.get());
        ForEachRow<T>(range, [&](Row row, Size skipped) {
            row.channels = m_ComputedChannels;
            const DepthwiseWeightsOf<T> weights = {packed, BlockSize(), skipped * m_X.size, m_Epilogue};
            if (m_Kernel == m_Kernels.depthwise)
                return RunInPieces(row, [&](const Row& piece) { m_Kernel(piece, weights); });
            if (m_Phases == 1)
                return m_Kernel(row, weights);
            for (Size phase = 0; phase < std::min(m_Phases, row.outputWidth); ++phase)
                m_Kernel(PhaseOf(row, phase), weights);
        });
    }

    const CpuWorkload& m_Owner;
    const Table& m_Kernels;
    const ConstantPtr m_Weights;
    const ConstantPtr m_Bias;
    const Size m_Channels;
    const Size m_ComputedChannels;
    const Epilogue m_Epilogue;
    DepthwiseKernelOf<T> m_Kernel = nullptr;
    Size m_Phases = 1;
    std::shared_ptr<const void> m_Packed;
};

template <typename Table>
class PoolingRowLayer final : public WindowRowLayer
{
public:
    PoolingRowLayer(const Table& kernels, const FusedOp& op, const PoolingDescriptor& layer)
        : WindowRowLayer(op), m_Kernel(layer.function == PoolingFunction::Max ? kernels.maxPool : kernels.averagePool),
          m_Name(layer.function == PoolingFunction::Max ? "max pool" : "average pool")
    {}

private:
    using T = Table::Element;

    std::string GetName() const override { return std::string(std::is_same_v<T, Float16> ? "float16 " : "") + m_Name; }

    void Compute(const RowRange& range) const override
    {
        ForEachRow<T>(range, [this](const WindowRowOf<T>& row, Size /*skipped*/) { RunInPieces(row, m_Kernel); });
    }

    void (*m_Kernel)(const WindowRowOf<T>&);
    const char* m_Name;
};

} // namespace

std::unique_ptr<RowLayer> MakeWindowRowLayer(const CpuWorkload& owner, const FusedOp& op)
{
    const auto* pooling = op.head.As<PoolingDescriptor>();
    if (op.Input(0).info.GetDataType() == DataType::Float16)
    {
        const Float16Kernels& kernels = *owner.GetKernels().float16;
        if (pooling)
            return std::make_unique<PoolingRowLayer<Float16Kernels>>(kernels, op, *pooling);
        return std::make_unique<DepthwiseRowLayer<Float16Kernels>>(owner, kernels, op, op.Constant(1), op.Constant(2),
                                                                   op.epilogue);
    }
    if (pooling)
        return std::make_unique<PoolingRowLayer<Kernels>>(owner.GetKernels(op.InputShape(0)[3]), op, *pooling);
    return std::make_unique<DepthwiseRowLayer<Kernels>>(owner, owner.GetKernels(op.InputShape(1)[0]), op,
                                                        op.Constant(1), op.Constant(2), op.epilogue);
}

std::unique_ptr<RowLayer> MakeDepthwiseSums(const CpuWorkload& owner, const FusedOp& op, ConstantPtr weights)
{
    return std::make_unique<DepthwiseRowLayer<Kernels>>(owner, owner.GetKernels(op.InputShape(1)[0]), op,
                                                        std::move(weights), nullptr, NoEpilogue, true);
}

const char* CheckPooling(const Query& query)
{
    if (query.op.InputShape(0).GetNumDimensions() != 4)
        return "it pools in two dimensions only";
    return query.op.head.As<PoolingDescriptor>()->function > PoolingFunction::Average ? UnsupportedFunction : nullptr;
}

} // namespace ulna::cpu
