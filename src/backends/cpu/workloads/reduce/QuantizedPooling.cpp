// Pooling and Reduce on quantized tensors. Both take grids of pixels to single ones.
#include "backends/cpu/workloads/Quantizer.hpp"
#include "backends/cpu/workloads/Workloads.hpp"

#include <limits>

namespace ulna::cpu
{
namespace
{

class GridsWorkload : public CpuWorkload
{
protected:
    GridsWorkload(const Setup& setup, bool isMax) : CpuWorkload(setup), m_IsMax(isMax) {}

    /// For one element of a grid.
    double CyclesPerTerm() const { return m_From.ElementSize() == 1 ? 0.08 : 1.5; }

    /// The caller leaves the `coding` and the `result` of the grids unset.
    void Reduce(ByteGrids grids) const
    {
        grids.coding = m_From.Result().coding;
        grids.result = m_To.Result();
        const Size pixels = grids.rows * grids.columns;
        const bool areBytes = m_From.ElementSize() == 1 && m_To.ElementSize() == 1;
        // Windows that are one pixel apart, on pixels without gaps, are the channels of a single wide one.
        if (grids.inputStep == grids.channels && grids.outputStep == grids.channels && areBytes)
            grids.channels *= std::exchange(grids.count, 1);
        if (areBytes && grids.channels > 1 && pixels > 0 && (m_IsMax || pixels <= MaxGridPixels))
            return (m_IsMax ? GetIntegerKernels().maxGrids : GetIntegerKernels().sumGrids)(grids);
        if (m_From.ElementSize() == 1 && grids.channels == 1 && grids.rows == 1 && grids.columnStride == 1 &&
            pixels > 0)
            ReduceRows(grids);
        else if (m_From.ElementSize() == 1)
            ReduceByScalars<Byte>(grids, grids.coding.flip, grids.coding.offset);
        else
            ReduceByScalars<std::int16_t>(grids, 0, 0);
    }

    const bool m_IsMax;
    const Quantizer m_From{GetIntegerKernels(), m_InputInfo};
    const Quantizer m_To{GetIntegerKernels(), m_OutputInfo};

private:
    static constexpr Size PieceLength = 64;

    /// For grids that are each one contiguous row of bytes.
    void ReduceRows(const ByteGrids& grids) const
    {
        const IntegerKernels& kernels = GetIntegerKernels();
        const auto [flip, offset] = grids.coding;
        std::array<float, PieceLength> piece; // Only what is written is read.
        for (Size first = 0; first < grids.count; first += PieceLength)
        {
            const Size count = std::min(PieceLength, grids.count - first);
            const Byte* row = grids.input + first * grids.inputStep;
            for (Size k = 0; k < count; ++k, row += grids.inputStep)
                piece[k] = grids.factor * static_cast<float>(m_IsMax ? kernels.maxRow(row, grids.columns, flip) - offset
                                                                     : kernels.sumRow(row, grids.columns, flip) -
                                                                           grids.columns * offset);
            const bool isDense = grids.outputStep == m_To.ElementSize();
            m_To.Write(isDense ? 1 : count, isDense ? count : 1,
                       {grids.output + first * grids.outputStep, grids.outputStep}, {piece.data(), 1});
        }
    }

    /// The sum or the maximum of one channel of a grid, with the zero point taken off.
    template <typename T>
    float Fold(const ByteGrids& grids, const Byte* corner, Byte flip, int offset) const
    {
        const Size pixels = grids.rows * grids.columns;
        if (pixels == 0)
            return m_IsMax ? -std::numeric_limits<float>::infinity() : 0;
        std::int64_t sum = 0;
        int most = INT16_MIN;
        for (Size y = 0; y < grids.rows; ++y)
        {
            const Byte* row = corner + y * grids.rowStride;
            if (sizeof(T) == 1 && grids.columnStride == 1 && !m_IsMax)
            {
                sum += GetIntegerKernels().sumRow(row, grids.columns, flip);
                continue;
            }
            for (Size x = 0; x < grids.columns; ++x)
            {
                const int stored = *reinterpret_cast<const T*>(row + x * grids.columnStride) ^ flip;
                sum += stored;
                most = std::max(most, stored);
            }
        }
        return static_cast<float>(m_IsMax ? most - offset : sum - pixels * offset);
    }

    /// Results are stored in pieces: of one pixel's channels, or of several whole pixels.
    template <typename T>
    void ReduceByScalars(const ByteGrids& grids, Byte flip, int offset) const
    {
        std::array<float, PieceLength> piece = {};
        const Size together = std::max<Size>(PieceLength / grids.channels, 1);
        for (Size k = 0; k < grids.count; k += together)
        {
            const Size pixels = std::min(together, grids.count - k);
            for (Size first = 0; first < grids.channels; first += PieceLength)
            {
                const Size length = std::min(PieceLength, grids.channels - first);
                float* next = piece.data();
                for (Size pixel = k; pixel < k + pixels; ++pixel)
                {
                    for (Size c = first; c < first + length; ++c)
                        *next++ =
                            Fold<T>(grids, grids.input + pixel * grids.inputStep + c * Size{sizeof(T)}, flip, offset) *
                            grids.factor;
                }
                m_To.Write(pixels, length,
                           {grids.output + k * grids.outputStep + first * m_To.ElementSize(), grids.outputStep},
                           {piece.data(), length});
            }
        }
    }
};

/// A run of outputs along one axis whose windows are evenly spaced and have equally many taps inside the image.
struct EvenWindows
{
    Size begin;
    Size count;
    WindowAxis::Taps taps; ///< Of the first output.
};

class PoolingWorkload final : public GridsWorkload
{
public:
    explicit PoolingWorkload(const Setup& setup)
        : GridsWorkload(setup, setup.op.head.As<PoolingDescriptor>()->function == PoolingFunction::Max),
          m_Y(WindowAlong(setup.op.head, 0)), m_X(WindowAlong(setup.op.head, 1))
    {
        m_KernelName = m_IsMax ? "quantized max pool" : "quantized average pool";
    }

private:
    double CyclesPerPixel() const
    {
        const Size taps = std::min(m_Y.size, m_In.height) * std::min(m_X.size, m_In.width);
        return CyclesPerTerm() * static_cast<double>(taps + 2) * static_cast<double>(m_Out.channels);
    }

    bool Adapt(const Layer& layer) override
    {
        m_Y.Adapt(layer, 0);
        m_X.Adapt(layer, 1);
        return true;
    }

    void Configure() override
    {
        m_In = Image(m_InputInfo.GetShape(), InputStrides(0));
        m_Out = Image(m_OutputInfo.GetShape(), OutputStrides());
        // A run can be cancelled between groups of windows.
        const auto mostTogether = static_cast<Size>(CyclesBetweenChecks / std::max(CyclesPerPixel(), 1.0));
        m_Columns.clear();
        for (Size x = 0; x < m_Out.width; ++x)
        {
            const WindowAxis::Taps taps = m_X.TapsInside(x, m_In.width);
            EvenWindows* last = m_Columns.empty() ? nullptr : &m_Columns.back();
            if (last && last->count < mostTogether && last->taps.count == taps.count &&
                last->taps.position + last->count * m_X.stride == taps.position)
                ++last->count;
            else
                m_Columns.push_back({x, 1, taps});
        }
    }

    void Run() const override
    {
        const auto* input = Input<Byte>(0);
        auto* output = Output<Byte>();
        const float ratio = m_InputInfo.GetQuantizationScale() / m_OutputInfo.GetQuantizationScale();
        SplitRows(m_Out, CyclesPerPixel() * static_cast<double>(m_Out.width), [&](Size image, Size y, unsigned) {
            const WindowAxis::Taps rows = m_Y.TapsInside(y, m_In.height);
            CancelCheck cancel;
            for (const auto& [x, windows, columns] : m_Columns)
            {
                cancel.Count(rows.count * columns.count * windows);
                const Size divisor = m_IsMax ? 1 : std::max<Size>(rows.count * columns.count, 1);
                Reduce({input + m_In.OffsetOf(image, rows.position, columns.position), rows.count,
                        m_Y.dilation * m_In.rowStride, columns.count, m_X.dilation * m_In.pixelStride, m_Out.channels,
                        output + m_Out.OffsetOf(image, y, x), windows, m_X.stride * m_In.pixelStride, m_Out.pixelStride,
                        ratio / static_cast<float>(divisor)});
            }
        });
    }

    WindowAxis m_Y;
    WindowAxis m_X;
    Image m_In;
    Image m_Out;
    std::vector<EvenWindows> m_Columns;
};

class QuantizedReduceWorkload final : public GridsWorkload
{
public:
    explicit QuantizedReduceWorkload(const Setup& setup)
        : GridsWorkload(setup, setup.op.head.As<ReduceDescriptor>()->function == ReduceFunction::Max)
    {}

private:
    void Configure() override
    {
        m_Kept = LoopNest(m_OutputInfo.GetShape(), {OutputStrides(), InputStrides(0)});
        m_ReducedShape = ReducedShape(m_InputInfo.GetShape(), m_OutputInfo.GetShape());
        m_Grid = LoopNest(m_ReducedShape, {InputStrides(0)});
        const float divisor = m_IsMean ? static_cast<float>(m_ReducedShape.GetNumElements()) : 1;
        m_Factor = m_InputInfo.GetQuantizationScale() / (m_OutputInfo.GetQuantizationScale() * divisor);
        if (m_Kept.ElementStride(0) != m_To.ElementSize() || m_Kept.ElementStride(1) != m_From.ElementSize())
            m_Kept.SplitRows();
    }

    void Run() const override
    {
        const auto* input = Input<Byte>(0);
        auto* output = Output<Byte>();
        const double cycles = CyclesPerTerm() * static_cast<double>(m_ReducedShape.GetNumElements());
        SplitLoops(m_Kept, cycles, [&](Size begin, Size end, Size first, Size count) {
            m_Kept.ForEachBlock(begin, end, [&](const LoopNest::Offsets& at, Size rows) {
                Reduce({input + at[1] + first * m_From.ElementSize(), m_Grid.Rows(), m_Grid.RowStride(0),
                        m_Grid.RowLength(), m_Grid.ElementStride(0), count, output + at[0] + first * m_To.ElementSize(),
                        rows, m_Kept.RowStride(1), m_Kept.RowStride(0), m_Factor});
            });
        });
    }

    const bool m_IsMean = m_Operation.As<ReduceDescriptor>()->function == ReduceFunction::Mean;
    TensorShape m_ReducedShape;
    float m_Factor = 0;
    LoopNest m_Kept;
    LoopNest m_Grid;
};

const char* CheckQuantizedReduce(const Query& query)
{
    const FusedOp& op = query.op;
    const ReduceFunction function = op.head.As<ReduceDescriptor>()->function;
    // CpuRef requantizes a maximum in double, which the kernels cannot match, so they take only one that needs none.
    const bool isKnown =
        function <= ReduceFunction::Mean ||
        (function == ReduceFunction::Max && op.Input(0).info.IsTypeSpaceMatch(op.head.GetOutputs()[0].info));
    const bool isGrid = std::ranges::count_if(ReducedShape(op.InputShape(0), op.OutputShape()),
                                              [](unsigned size) { return size > 1; }) <= 2;
    return !isKnown ? UnsupportedFunction : isGrid ? nullptr : "it reduces quantized tensors over two axes at most";
}

} // namespace

const WorkloadType workload::quantizedPooling = {.check = CheckPooling, .make = Make<PoolingWorkload>};
const WorkloadType workload::quantizedReduce = {.check = CheckQuantizedReduce, .make = Make<QuantizedReduceWorkload>};

} // namespace ulna::cpu
