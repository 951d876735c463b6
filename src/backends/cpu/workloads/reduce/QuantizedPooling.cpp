// Pooling and Reduce on quantized tensors. Both take grids of pixels to single ones.
#include "backends/cpu/workloads/Image.hpp"
#include "backends/cpu/workloads/Quantizer.hpp"
#include "backends/cpu/workloads/Workloads.hpp"

#include <ulna/backends/Cancellation.hpp>

#include <limits>

namespace ulna::cpu
{
namespace
{

class GridsWorkload : public CpuWorkload
{
protected:
    GridsWorkload(const Setup& setup, bool isMax)
        : CpuWorkload(setup), m_IsMax(isMax), m_InputInfo(setup.op.Input(0).info),
          m_OutputInfo(setup.op.head.GetOutputs()[0].info), m_From(setup.integers, m_InputInfo),
          m_To(setup.integers, m_OutputInfo)
    {}

    /// For one element of a grid.
    double CyclesPerTerm() const { return m_From.ElementSize() == 1 ? 0.08 : 1.5; }

    /// It fills in the coding and the result.
    void Reduce(ByteGrids grids) const
    {
        grids.coding = m_From.Result().coding;
        grids.result = m_To.Result();
        const Size pixels = grids.rows * grids.columns;
        const bool areBytes = m_From.ElementSize() == 1 && m_To.ElementSize() == 1;
        if (areBytes && grids.channels > 1 && pixels > 0 && (m_IsMax || pixels <= MaxGridPixels))
            return (m_IsMax ? GetIntegerKernels().maxGrids : GetIntegerKernels().sumGrids)(grids);
        if (m_From.ElementSize() == 1)
            ReducePlainly<Byte>(grids, grids.coding.flip, grids.coding.offset);
        else
            ReducePlainly<std::int16_t>(grids, 0, 0);
    }

    const bool m_IsMax;
    const TensorInfo m_InputInfo;
    const TensorInfo m_OutputInfo;
    const Quantizer m_From;
    const Quantizer m_To;

private:
    static constexpr Size PieceLength = 64;

    /// The sum or the maximum of one channel of a grid, in steps.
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
    void ReducePlainly(const ByteGrids& grids, Byte flip, int offset) const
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

/// Neighbouring outputs along an axis whose windows have equally many taps inside the image, evenly spaced.
struct EvenWindows
{
    Size begin;
    Size count;
    Size first; ///< Where the first output's first such tap lies.
    Size taps;
};

EvenWindows TapsInside(const WindowAxis& window, Size index, Size inputSize)
{
    const Size start = window.First(index);
    const Size skipped = DivideUp(std::max<Size>(-start, 0), window.dilation);
    const Size taps = std::min(DivideUp(std::max<Size>(inputSize - start, 0), window.dilation), window.size) - skipped;
    return taps > 0 ? EvenWindows{index, 1, start + skipped * window.dilation, taps} : EvenWindows{index, 1, 0, 0};
}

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

    void Configure() override
    {
        m_In = Image(m_InputInfo.GetShape(), InputStrides(0));
        m_Out = Image(m_OutputInfo.GetShape(), OutputStrides());
        // A run can be cancelled between groups of windows.
        const auto mostTogether = static_cast<Size>(CyclesBetweenChecks / std::max(CyclesPerPixel(), 1.0));
        for (Size x = 0; x < m_Out.width; ++x)
        {
            const EvenWindows next = TapsInside(m_X, x, m_In.width);
            EvenWindows* last = m_Columns.empty() ? nullptr : &m_Columns.back();
            if (last && last->count < mostTogether && last->taps == next.taps &&
                last->first + last->count * m_X.stride == next.first)
                ++last->count;
            else
                m_Columns.push_back(next);
        }
    }

    void Run() const override
    {
        const auto* input = Input<Byte>(0);
        auto* output = Output<Byte>();
        const float ratio = m_InputInfo.GetQuantizationScale() / m_OutputInfo.GetQuantizationScale();
        const auto runRow = [&](Size image, const EvenWindows& rows) {
            const Byte* from = input + image * m_In.batchStride + rows.first * m_In.rowStride;
            Byte* to = output + image * m_Out.batchStride + rows.begin * m_Out.rowStride;
            CancelCheck cancel;
            for (const EvenWindows& columns : m_Columns)
            {
                cancel.Count(rows.taps * columns.taps * columns.count);
                const Size count = m_IsMax ? 1 : std::max<Size>(rows.taps * columns.taps, 1);
                Reduce({from + columns.first * m_In.pixelStride, rows.taps, m_Y.dilation * m_In.rowStride, columns.taps,
                        m_X.dilation * m_In.pixelStride, m_Out.channels, to + columns.begin * m_Out.pixelStride,
                        columns.count, m_X.stride * m_In.pixelStride, m_Out.pixelStride,
                        ratio / static_cast<float>(count)});
            }
        };
        Split(m_Out.batch * m_Out.height, CyclesPerPixel() * static_cast<double>(m_Out.width),
              [&](Size begin, Size end, unsigned /*thread*/) {
                  for (Size index = begin; index < end; ++index)
                      runRow(index / m_Out.height, TapsInside(m_Y, index % m_Out.height, m_In.height));
              });
    }

    const WindowAxis m_Y;
    const WindowAxis m_X;
    Image m_In;
    Image m_Out;
    std::vector<EvenWindows> m_Columns;
};

/// The sizes of the axes that are reduced, with 1 for the others.
TensorShape ReducedShape(const FusedOp& op)
{
    TensorShape shape = op.InputShape(0);
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        shape[axis] /= op.OutputShape()[axis];
    return shape;
}

class QuantizedReduceWorkload final : public GridsWorkload
{
public:
    explicit QuantizedReduceWorkload(const Setup& setup)
        : GridsWorkload(setup, setup.op.head.As<ReduceDescriptor>()->function == ReduceFunction::Max),
          m_ReducedShape(ReducedShape(setup.op))
    {
        const bool isMean = setup.op.head.As<ReduceDescriptor>()->function == ReduceFunction::Mean;
        const float count = isMean ? static_cast<float>(m_ReducedShape.GetNumElements()) : 1;
        m_Factor = m_InputInfo.GetQuantizationScale() / (m_OutputInfo.GetQuantizationScale() * count);
    }

private:
    void Configure() override
    {
        m_Kept = LoopNest(m_OutputInfo.GetShape(), {OutputStrides(), InputStrides(0)});
        m_Grid = LoopNest(m_ReducedShape, {InputStrides(0)});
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

    const TensorShape m_ReducedShape;
    float m_Factor = 1;
    LoopNest m_Kept;
    LoopNest m_Grid;
};

template <typename T>
void FindPeaksPlainly(const BytePeaks& search, Size step, int flip)
{
    for (Size line = 0; line < search.lines; ++line)
    {
        const Byte* at = search.input + line * search.lineStride;
        int most = std::numeric_limits<int>::min();
        for (int i = 0; i < search.length; ++i, at += step)
        {
            if (const int x = *reinterpret_cast<const T*>(at) ^ flip; x > most) [[unlikely]]
            {
                most = x;
                search.indices[line] = i;
            }
        }
    }
}

} // namespace

void FindQuantizedPeaks(const IntegerKernels& kernels, const TensorInfo& info, bool isMax, BytePeaks search, Size step)
{
    // Inverting every bit reverses the order.
    const int reversal = isMax ? 0 : ~0;
    if (info.GetDataType() == DataType::QSymmS16)
        return FindPeaksPlainly<std::int16_t>(search, step, reversal);
    search.flip = static_cast<Byte>(CodingOf(info).flip ^ reversal);
    step == 1 ? kernels.findPeaks(search) : FindPeaksPlainly<Byte>(search, step, search.flip);
}

WorkloadPtr MakeQuantizedPooling(const Setup& setup) { return std::make_unique<PoolingWorkload>(setup); }

const char* CheckQuantizedReduce(const Query& query)
{
    const FusedOp& op = query.op;
    const ReduceFunction function = op.head.As<ReduceDescriptor>()->function;
    // A maximum is requantized in double.
    const bool isKnown =
        function <= ReduceFunction::Mean ||
        (function == ReduceFunction::Max && op.Input(0).info.IsTypeSpaceMatch(op.head.GetOutputs()[0].info));
    const bool isGrid = std::ranges::count_if(ReducedShape(op), [](unsigned size) { return size > 1; }) <= 2;
    return !isKnown ? UnsupportedFunction : isGrid ? nullptr : "it reduces quantized tensors over two axes at most";
}

WorkloadPtr MakeQuantizedReduce(const Setup& setup) { return std::make_unique<QuantizedReduceWorkload>(setup); }

} // namespace ulna::cpu
