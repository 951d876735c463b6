#include "backends/cpu/workloads/Quantizer.hpp"
#include "backends/cpu/workloads/Workloads.hpp"

#include <cstring>
#include <limits>

namespace ulna::cpu
{
namespace
{

/// Softmax and normalization, which take each row to one of the same length.
class RowsWorkload final : public CpuWorkload
{
public:
    explicit RowsWorkload(const Setup& setup) : CpuWorkload(setup), m_Shape(setup.op.OutputShape())
    {
        const auto* layer = m_Data.m_Operation.As<NormalizationDescriptor>();
        m_KernelName = !layer ? "softmax" : layer->centred ? "layer norm" : "rms norm";
    }

private:
    void Configure() override
    {
        m_Loops = LoopNest(TensorShape(m_Shape.GetNumDimensions() - 1, m_Shape.begin()),
                           {OutputStrides(FloatSize), InputStrides(0, FloatSize)});
        m_Loops.SplitRows();
    }

    void Run() const override
    {
        const auto* softmax = m_Data.m_Operation.As<SoftmaxDescriptor>();
        const auto* normalization = m_Data.m_Operation.As<NormalizationDescriptor>();
        const auto optional = [this](unsigned slot) { return slot < m_Data.m_Inputs.size() ? Input(slot) : nullptr; };
        const NormalizationTerms terms = {optional(1), optional(2), normalization && normalization->centred,
                                          m_Data.m_Operation.IsStrict()};
        const Size length = m_Shape[m_Shape.GetNumDimensions() - 1];
        float* output = Output();
        const float* input = Input(0);
        const auto runBlock = [&](const LoopNest::Offsets& at, Size rows) {
            const RowBlock block = {rows,
                                    length,
                                    output + at[0],
                                    m_Loops.RowStride(0),
                                    input + at[1],
                                    m_Loops.RowStride(1),
                                    nullptr,
                                    0,
                                    false,
                                    false,
                                    softmax ? softmax->beta : normalization->epsilon,
                                    0};
            if (softmax)
                m_Kernels.softmax(block);
            else
                m_Kernels.normalize(block, terms);
        };
        Split(m_Loops.Rows(), static_cast<double>(20 + (softmax ? 9 : 4) * DivideUp(length, m_Kernels.lanes)),
              [&](Size begin, Size end, unsigned) { m_Loops.ForEachBlock(begin, end, runBlock); });
    }

    const TensorShape m_Shape;
    LoopNest m_Loops;
};

/// Vectors run along the innermost axis: across the results if it is kept, and within one if it is reduced.
class ReduceWorkload final : public CpuWorkload
{
public:
    explicit ReduceWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Function(setup.op.head.As<ReduceDescriptor>()->function),
          m_OutputShape(setup.op.OutputShape()), m_ReducedShape(setup.op.InputShape(0))
    {
        for (unsigned axis = 0; axis < m_OutputShape.GetNumDimensions(); ++axis)
        {
            if (m_ReducedShape[axis] == m_OutputShape[axis])
                m_ReducedShape[axis] = 1;
        }
    }

private:
    static constexpr Size PieceVectors = 8;

    void Configure() override
    {
        const ByteStrides input = InputStrides(0, FloatSize);
        m_Kept = LoopNest(m_OutputShape, {OutputStrides(FloatSize), input});
        m_Reduced = LoopNest(m_ReducedShape, {input});
        if (m_Kept.ElementStride(0) != 1 || m_Kept.ElementStride(1) != 1)
            m_Kept.SplitRows();
    }

    std::size_t Kind() const
    {
        const bool isMax = m_Function == ReduceFunction::Max;
        const bool isMin = m_Function == ReduceFunction::Min;
        return static_cast<std::size_t>(isMax ? Reduction::Max : isMin ? Reduction::Min : Reduction::Sum);
    }

    double Scale() const
    {
        return m_Function == ReduceFunction::Mean ? 1 / static_cast<double>(m_Reduced.Rows() * m_Reduced.RowLength())
                                                  : 1;
    }

    /// Where each result comes from one run of elements, a call does many.
    void ReduceRuns(float* output, const float* input) const
    {
        const Size length = m_Reduced.RowLength();
        const RowKernel kernel =
            m_Function == ReduceFunction::Mean ? m_Kernels.averageRows : m_Kernels.reduceRows[Kind()];
        const auto runBlock = [&](const LoopNest::Offsets& at, Size rows) {
            kernel({rows, length, output + at[0], m_Kept.RowStride(0), input + at[1], m_Kept.RowStride(1), nullptr, 0,
                    false, false, 0, 0});
        };
        Split(m_Kept.Rows(), static_cast<double>(10 + DivideUp(length, m_Kernels.lanes)),
              [&](Size begin, Size end, unsigned) { m_Kept.ForEachBlock(begin, end, runBlock); });
    }

    void ReduceInto(float* output, const float* input, Size count) const
    {
        const std::size_t kind = Kind();
        const double scale = Scale();
        if (count == 1 && m_Reduced.ElementStride(0) == 1)
        {
            constexpr double infinity = std::numeric_limits<double>::infinity();
            double total = m_Function == ReduceFunction::Max   ? -infinity
                           : m_Function == ReduceFunction::Min ? infinity
                                                               : 0;
            for (Size row = 0; row < m_Reduced.Rows(); ++row)
                total = m_Kernels.reduceRow[kind](input + m_Reduced.OffsetsOfRow(row)[0], m_Reduced.RowLength(), total);
            *output = static_cast<float>(total * scale);
            return;
        }
        Size done = 0;
        std::array<double, PieceVectors * MaxLanes> carried; // Only what is written is read.
        const auto runBlock = [&](const LoopNest::Offsets& at, Size rows) {
            m_Kernels.reducePixels[kind]({input + at[0], rows, m_Reduced.RowStride(0), m_Reduced.RowLength(),
                                          m_Reduced.ElementStride(0), output, count, done > 0,
                                          rows < m_Reduced.Rows() ? carried.data() : nullptr, scale});
            done += rows;
        };
        m_Reduced.ForEachBlock(0, m_Reduced.Rows(), runBlock);
    }

    void Run() const override
    {
        float* output = Output();
        const float* input = Input(0);
        if (m_Kept.RowLength() == 1 && m_Reduced.Rows() == 1 && m_Reduced.ElementStride(0) == 1)
            return ReduceRuns(output, input);
        // Which results are computed together must not depend on the threads: it decides the order of their sums.
        const Size piece = PieceVectors * m_Kernels.lanes;
        const Size pieces = DivideUp(m_Kept.RowLength(), piece);
        const auto runPieces = [&](Size begin, Size end, unsigned /*thread*/) {
            for (Size index = begin; index < end; ++index)
            {
                const LoopNest::Offsets at = m_Kept.OffsetsOfRow(index / pieces);
                const Size first = index % pieces * piece;
                ReduceInto(output + at[0] + first, input + at[1] + first, std::min(piece, m_Kept.RowLength() - first));
            }
        };
        const Size terms = m_Reduced.Rows() * m_Reduced.RowLength() * std::min(piece, m_Kept.RowLength());
        Split(m_Kept.Rows() * pieces, static_cast<double>(40 + DivideUp(terms, m_Kernels.lanes)), runPieces);
    }

    const ReduceFunction m_Function;
    const TensorShape m_OutputShape;
    TensorShape m_ReducedShape;
    LoopNest m_Kept;
    LoopNest m_Reduced;
};

class ArgReduceWorkload final : public CpuWorkload
{
public:
    explicit ArgReduceWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Layer(*setup.op.head.As<ArgReduceDescriptor>()), m_Info(setup.op.Input(0).info),
          m_OutputShape(setup.op.OutputShape()), m_Length(setup.op.InputShape(0)[m_Layer.axis])
    {
        m_KernelName = m_Layer.function == ReduceFunction::Max ? "arg max" : "arg min";
    }

private:
    void Configure() override
    {
        const ByteStrides input = InputStrides(0);
        m_Lines = LoopNest(m_OutputShape, {OutputStrides(), input});
        m_Step = input[m_Layer.axis];
    }

    void FindPeaks(const Byte* input, Size lines, Size stride, int* indices) const
    {
        const bool isMax = m_Layer.function == ReduceFunction::Max;
        if (m_Info.IsQuantized())
            return FindQuantizedPeaks(GetIntegerKernels(), m_Info, isMax, {input, m_Length, lines, stride, 0, indices},
                                      m_Step);
        (isMax ? m_Kernels.argMax : m_Kernels.argMin)(
            {reinterpret_cast<const float*>(input), m_Length, m_Step / FloatSize, lines, stride / FloatSize, indices});
    }

    void Run() const override
    {
        auto* output = Output<std::byte>();
        const auto* input = Input<Byte>(0);
        constexpr Size piece = 64;
        const Size pieces = DivideUp(m_Lines.RowLength(), piece);
        const auto runPieces = [&](Size begin, Size end, unsigned /*thread*/) {
            std::array<int, piece> indices = {};
            for (Size index = begin; index < end; ++index)
            {
                const LoopNest::Offsets at = m_Lines.OffsetsOfRow(index / pieces);
                const Size first = index % pieces * piece;
                const Size count = std::min(piece, m_Lines.RowLength() - first);
                const Size stride = m_Lines.ElementStride(1);
                FindPeaks(input + at[1] + first * stride, count, stride, indices.data());
                for (Size k = 0; k < count; ++k)
                    StoreIndex(output + at[0] + (first + k) * m_Lines.ElementStride(0), indices[k]);
            }
        };
        Split(m_Lines.Rows() * pieces, static_cast<double>(std::min(piece, m_Lines.RowLength()) * (10 + m_Length)),
              runPieces);
    }

    void StoreIndex(std::byte* to, std::int32_t index) const
    {
        const std::int64_t wide = index;
        if (m_Layer.type == DataType::Signed64)
            std::memcpy(to, &wide, sizeof wide);
        else
            std::memcpy(to, &index, sizeof index);
    }

    const ArgReduceDescriptor m_Layer;
    const TensorInfo m_Info;
    const TensorShape m_OutputShape;
    const Size m_Length;
    Size m_Step = 0;
    LoopNest m_Lines;
};

} // namespace

const char* CheckArgReduce(const Query& query)
{
    const FusedOp& op = query.op;
    if (op.Input(0).info.GetDataType() != DataType::Float32 && !IsPerTensorQuantized(op.Input(0).info))
        return UnsupportedType;
    if (op.InputShape(0)[op.head.As<ArgReduceDescriptor>()->axis] > 1U << std::numeric_limits<float>::digits)
        return "its axis is too long";
    return nullptr;
}

const char* CheckReduce(const Query& query)
{
    if (query.op.head.As<ReduceDescriptor>()->function > ReduceFunction::Min)
        return UnsupportedFunction;
    return query.op.Input(0).info.GetNumElements() == 0 ? "its input is empty" : nullptr;
}

WorkloadPtr MakeArgReduce(const Setup& setup) { return std::make_unique<ArgReduceWorkload>(setup); }
WorkloadPtr MakeReduce(const Setup& setup) { return std::make_unique<ReduceWorkload>(setup); }
WorkloadPtr MakeNormalization(const Setup& setup) { return std::make_unique<RowsWorkload>(setup); }

} // namespace ulna::cpu
