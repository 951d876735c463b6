// Reductions of floats, and the index of the extreme of float or quantized lines.
#include "backends/cpu/workloads/Quantizer.hpp"
#include "backends/cpu/workloads/Workloads.hpp"

#include <limits>
#include <utility>

namespace ulna::cpu
{
namespace
{

/// Calls body(offsets, count) on each piece of each row of `loops`, and shares the pieces between threads.
template <typename Body>
void SplitPieces(const CpuWorkload& workload, const LoopNest& loops, Size piece, double cyclesPerPiece,
                 const Body& body)
{
    const Size pieces = DivideUp(loops.RowLength(), piece);
    workload.Split(loops.Rows() * pieces, cyclesPerPiece, [&](Size begin, Size end, unsigned /*thread*/) {
        for (Size index = begin; index < end; ++index)
        {
            LoopNest::Offsets at = loops.OffsetsOfRow(index / pieces);
            const Size first = index % pieces * piece;
            for (std::size_t k = 0; k < at.size(); ++k)
                at[k] += first * loops.ElementStride(k);
            body(at, std::min(piece, loops.RowLength() - first));
        }
    });
}

/// Vectors run along the innermost axis: across several results if that axis is kept, and within one if it is reduced.
class ReduceWorkload final : public CpuWorkload
{
public:
    using CpuWorkload::CpuWorkload;

private:
    static constexpr Size PieceVectors = 8;

    void Configure() override
    {
        const ByteStrides input = InputStrides(0, FloatSize);
        m_Kept = LoopNest(m_OutputInfo.GetShape(), {OutputStrides(FloatSize), input});
        m_Reduced = LoopNest(ReducedShape(m_InputInfo.GetShape(), m_OutputInfo.GetShape()), {input});
        if (m_Kept.ElementStride(0) != 1 || m_Kept.ElementStride(1) != 1)
            m_Kept.SplitRows();
    }

    /// Computes `count` neighbouring results.
    void ReduceInto(float* output, const float* input, Size count) const
    {
        const double divisor = m_IsMean ? static_cast<double>(m_Reduced.Rows() * m_Reduced.RowLength()) : 1;
        if (count == 1 && m_Reduced.ElementStride(0) == 1)
        {
            constexpr double infinity = std::numeric_limits<double>::infinity();
            double total = m_IsMax ? -infinity : m_IsMin ? infinity : 0;
            for (Size row = 0; row < m_Reduced.Rows(); ++row)
                total =
                    m_Kernels.reduceRow[m_Kind](input + m_Reduced.OffsetsOfRow(row)[0], m_Reduced.RowLength(), total);
            *output = static_cast<float>(total * (1 / divisor));
            return;
        }
        bool resume = false;
        std::array<double, PieceVectors * MaxLanes> carried; // Only what is written is read.
        m_Reduced.ForEachBlock(0, m_Reduced.Rows(), [&](const LoopNest::Offsets& at, Size rows) {
            m_Kernels.reducePixels[m_Kind]({input + at[0], rows, m_Reduced.RowStride(0), m_Reduced.RowLength(),
                                            m_Reduced.ElementStride(0), output, count, std::exchange(resume, true),
                                            rows < m_Reduced.Rows() ? carried.data() : nullptr, divisor});
        });
    }

    void Run() const override
    {
        float* output = Output();
        const float* input = Input(0);
        const Size length = m_Reduced.RowLength();
        if (m_Kept.RowLength() == 1 && m_Reduced.Rows() == 1 && m_Reduced.ElementStride(0) == 1)
        {
            // Each result comes from one contiguous row, and one call reduces many rows.
            const RowKernel kernel = m_IsMean ? m_Kernels.averageRows : m_Kernels.reduceRows[m_Kind];
            const double cycles =
                KernelCost{.startCycles = 10, .cyclesPerStep = 1}.Of(DivideUp(length, m_Kernels.lanes));
            return SplitBlocks(m_Kept, cycles, [&](const LoopNest::Offsets& at, Size rows, unsigned /*thread*/) {
                kernel({rows, length, output + at[0], m_Kept.RowStride(0), input + at[1], m_Kept.RowStride(1)});
            });
        }
        // Which results are computed together decides the order of their sums, so it must not depend on the threads.
        const Size piece = PieceVectors * m_Kernels.lanes;
        const Size vectors = DivideUp(m_Reduced.Rows() * length * std::min(piece, m_Kept.RowLength()), m_Kernels.lanes);
        SplitPieces(*this, m_Kept, piece, KernelCost{.startCycles = 40, .cyclesPerStep = 1}.Of(vectors),
                    [&](const LoopNest::Offsets& at, Size count) { ReduceInto(output + at[0], input + at[1], count); });
    }

    const bool m_IsMean = m_Operation.As<ReduceDescriptor>()->function == ReduceFunction::Mean;
    const bool m_IsMax = m_Operation.As<ReduceDescriptor>()->function == ReduceFunction::Max;
    const bool m_IsMin = m_Operation.As<ReduceDescriptor>()->function == ReduceFunction::Min;
    const int m_Kind = static_cast<int>(m_IsMax ? Reduction::Max : m_IsMin ? Reduction::Min : Reduction::Sum);
    LoopNest m_Kept;    ///< Over the output and the input.
    LoopNest m_Reduced; ///< Over the input.
};

/// The float kernel counts indices in floats.
constexpr unsigned MaxLineLength = 1U << 24;

/// A TopK of one element is an arg max along the innermost axis, which also outputs the element.
ArgReduceDescriptor AsArgReduce(const Layer& layer)
{
    const auto* given = layer.As<ArgReduceDescriptor>();
    return given ? *given : ArgReduceDescriptor{.axis = layer.GetInputs()[0].info.GetNumDimensions() - 1};
}

class ArgReduceWorkload final : public CpuWorkload
{
public:
    explicit ArgReduceWorkload(const Setup& setup) : CpuWorkload(setup), m_Layer(AsArgReduce(setup.op.head))
    {
        m_KernelName = m_IsTopOne ? "top one" : m_IsMax ? "arg max" : "arg min";
    }

private:
    static constexpr Size MostLines = 64;

    bool Adapt(const Layer& /*layer*/) override
    {
        m_Length = m_InputInfo.GetShape()[m_Layer.axis];
        return m_Length <= MaxLineLength;
    }

    void Configure() override
    {
        const ByteStrides input = InputStrides(0);
        m_Lines = LoopNest(m_OutputInfo.GetShape(), {StridesOf(m_Data.m_Outputs.back(), 1), input, OutputStrides()});
        m_Step = m_Length > 1 ? input[m_Layer.axis] : m_Quantizer.ElementSize();
    }

    void Run() const override
    {
        const auto* input = Input<Byte>(0);
        auto* values = Output<Byte>();
        auto* indices = Output<Byte>(m_IsTopOne ? 1 : 0);
        const Size size = m_Quantizer.ElementSize();
        const Size stride = m_Lines.ElementStride(1);
        const auto runPiece = [&](const LoopNest::Offsets& at, Size lines) {
            std::array<int, MostLines> found; // Only what is written is read.
            const Byte* first = input + at[1];
            if (m_InputInfo.IsQuantized())
                m_Quantizer.FindExtremes(m_IsMax, {first, m_Length, m_Step, lines, stride, found.data()});
            else
                (m_IsMax ? m_Kernels.argMax : m_Kernels.argMin)({reinterpret_cast<const float*>(first), m_Length,
                                                                 m_Step / size, lines, stride / size, found.data()});
            const auto storeAs = [&]<typename Index>(Index* to, Size step) {
                for (Size k = 0, count = lines; k < count; ++k)
                    to[k * (step / Size{sizeof(Index)})] = found[k];
            };
            if (m_Layer.type == DataType::Signed64)
                storeAs(reinterpret_cast<std::int64_t*>(indices + at[0]), m_Lines.ElementStride(0));
            else
                storeAs(reinterpret_cast<std::int32_t*>(indices + at[0]), m_Lines.ElementStride(0));
            for (Size k = 0; m_IsTopOne && k < lines; ++k)
                std::copy_n(first + k * stride + found[k] * size, size, values + at[2] + k * m_Lines.ElementStride(2));
        };
        // Strided lines share vectors, so they stay together. Contiguous ones do not, so even a few can be shared out.
        const bool isContiguous = m_Step == size;
        const Size piece = std::min(DivideUp(m_Lines.RowLength(), isContiguous ? Threads() : 1), MostLines);
        const KernelCost line = {.startCycles = 20, .cyclesPerStep = isContiguous ? static_cast<double>(size) / 4 : 1};
        SplitPieces(*this, m_Lines, piece, line.Of(m_Length) * static_cast<double>(piece), runPiece);
    }

    const ArgReduceDescriptor m_Layer;
    const bool m_IsTopOne = m_Operation.GetKind() == LayerKind::TopK;
    const bool m_IsMax = m_Layer.function == ReduceFunction::Max;

    const Quantizer m_Quantizer{GetIntegerKernels(), m_InputInfo};
    Size m_Length = 0;
    Size m_Step = 0;  ///< In bytes, between the elements of a line.
    LoopNest m_Lines; ///< Over the indices, the input, and TopK's values.
};

const char* CheckArgReduce(const Query& query)
{
    const TensorInfo& input = query.op.Input(0).info;
    if (const auto* top = query.op.head.As<TopKDescriptor>(); top && top->k != 1)
        return "it finds only the largest element";
    if (input.GetDataType() != DataType::Float32 && !IsPerTensorQuantized(input))
        return UnsupportedType;
    return input.GetShape()[AsArgReduce(query.op.head).axis] > MaxLineLength ? "its axis is too long" : nullptr;
}

const char* CheckReduce(const Query& query)
{
    if (query.op.head.As<ReduceDescriptor>()->function > ReduceFunction::Min)
        return UnsupportedFunction;
    return query.op.Input(0).info.GetNumElements() == 0 ? "its input is empty" : nullptr;
}

} // namespace

TensorShape ReducedShape(const TensorShape& input, const TensorShape& output)
{
    TensorShape shape = input;
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        shape[axis] /= output[axis];
    return shape;
}

const WorkloadType workload::reduce = {.check = CheckReduce, .make = Make<ReduceWorkload>};
const WorkloadType workload::argReduce = {.check = CheckArgReduce, .make = Make<ArgReduceWorkload>};

} // namespace ulna::cpu
