// The quantized layers that must see a whole row, or a whole tensor, before they store any of it.
#include "backends/cpu/workloads/Quantizer.hpp"
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/reference/Elements.hpp"
#include "backends/reference/Kernels.hpp"
#include "backends/reference/PortableMath.hpp"

#include <cstring>

namespace ulna::cpu
{
namespace
{

constexpr Size MaxRowsAtOnce = 128;

Size LengthOfRows(const FusedOp& op) { return op.InputShape(0)[op.InputShape(0).GetNumDimensions() - 1]; }

/// A term depends only on how far its element is from the row's peak, so bytes have a table of them.
class SoftmaxWorkload final : public CpuWorkload
{
public:
    explicit SoftmaxWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Info(setup.op.Input(0).info),
          m_Result(setup.integers, setup.op.head.GetOutputs()[0].info),
          m_Rate(double{setup.op.head.As<SoftmaxDescriptor>()->beta} * m_Info.GetQuantizationScale()),
          m_Scale(setup.op.head.GetOutputs()[0].info.GetQuantizationScale()), m_Length(LengthOfRows(setup.op)),
          m_RowsAtOnce(std::clamp<Size>(PieceLength / m_Length, 1, MaxRowsAtOnce)),
          m_PieceFloats(RoundUp(m_RowsAtOnce * m_Length, LineFloats))
    {
        m_ScratchBytes = Threads() * m_PieceFloats * FloatSize;
        for (std::size_t distance = 0; HasBytes() && distance < m_Terms.size(); ++distance)
            m_Terms[distance] = TermAt(static_cast<int>(distance));
    }

private:
    static constexpr Size PieceLength = 2048;
    static constexpr Size LineFloats = 16;

    bool HasBytes() const { return m_Info.GetDataType() != DataType::QSymmS16; }

    std::int32_t TermAt(int distance) const
    {
        return reference::Saturate<std::int32_t>(
            std::rint(0x1p30 * reference::portable::Exp(-std::abs(m_Rate) * distance)));
    }

    void Configure() override
    {
        const TensorShape& shape = m_Info.GetShape();
        m_Loops =
            LoopNest(TensorShape(shape.GetNumDimensions() - 1, shape.begin()), {OutputStrides(), InputStrides(0)});
        m_Loops.SplitRows();
    }

    template <typename T, typename Term>
    void FindSteps(float* steps, const T* row, int peak, int flip, const Term& termAt) const
    {
        const int top = row[peak] ^ flip;
        const Size length = m_Length;
        std::int64_t sum = 0;
        for (Size i = 0; i < length; ++i)
        {
            const std::int32_t term = termAt(top - (row[i] ^ flip));
            sum += term;
            steps[i] = static_cast<float>(term);
        }
        const float factor = 1 / (static_cast<float>(sum) * m_Scale);
        for (Size i = 0; i < length; ++i)
            steps[i] *= factor;
    }

    void RunPiece(Byte* output, const Byte* input, Size rows, float* steps) const
    {
        const bool rises = !(m_Rate < 0);
        const int reversal = rises ? 0 : ~0;
        const auto flip = static_cast<Byte>(CodingOf(m_Info).flip ^ reversal);
        const Size stride = m_Loops.RowStride(1);
        std::array<int, MaxRowsAtOnce> peaks; // Only what is written is read.
        FindQuantizedPeaks(GetIntegerKernels(), m_Info, rises, {input, m_Length, rows, stride, 0, peaks.data()},
                           HasBytes() ? 1 : 2);
        for (Size row = 0; row < rows; ++row, input += stride)
        {
            if (HasBytes())
                FindSteps(steps + row * m_Length, input, peaks[row], flip, [this](int d) { return m_Terms[d]; });
            else
                FindSteps(steps + row * m_Length, reinterpret_cast<const std::int16_t*>(input), peaks[row], reversal,
                          [this](int distance) { return TermAt(distance); });
        }
        m_Result.Write(rows, m_Length, {output, m_Loops.RowStride(0)}, {steps, m_Length});
    }

    void Run() const override
    {
        auto* output = Output<Byte>();
        const auto* input = Input<Byte>(0);
        const auto runRows = [&](Size begin, Size end, unsigned thread) {
            float* steps = reinterpret_cast<float*>(m_Scratch) + thread * m_PieceFloats;
            m_Loops.ForEachBlock(begin, end, [&](const LoopNest::Offsets& at, Size rows) {
                for (Size row = 0; row < rows; row += m_RowsAtOnce)
                    RunPiece(output + at[0] + row * m_Loops.RowStride(0), input + at[1] + row * m_Loops.RowStride(1),
                             std::min(m_RowsAtOnce, rows - row), steps);
            });
        };
        Split(m_Loops.Rows(), static_cast<double>(20 + (HasBytes() ? 3 : 50) * m_Length), runRows);
    }

    const TensorInfo m_Info;
    const Quantizer m_Result;
    const double m_Rate;
    const float m_Scale;
    const Size m_Length;
    const Size m_RowsAtOnce;
    const Size m_PieceFloats;
    std::array<std::int32_t, 256> m_Terms = {};
    LoopNest m_Loops;
};

/// A TopK of one element, as of the best class for each of a detector's boxes.
class PeakWorkload final : public CpuWorkload
{
public:
    explicit PeakWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Info(setup.op.Input(0).info), m_Size(GetDataTypeSize(m_Info.GetDataType())),
          m_Length(LengthOfRows(setup.op))
    {}

private:
    void Configure() override
    {
        const TensorShape& shape = m_Info.GetShape();
        m_Loops = LoopNest(TensorShape(shape.GetNumDimensions() - 1, shape.begin()),
                           {OutputStrides(), InputStrides(0), StridesOf(m_Data.m_Outputs[1], 1)});
        m_Loops.SplitRows();
    }

    void Run() const override
    {
        const auto* input = Input<Byte>(0);
        auto* values = Output<Byte>();
        auto* indices = static_cast<Byte*>(m_Data.m_Outputs[1]->Map());
        const auto runBlock = [&](const LoopNest::Offsets& at, Size rows) {
            std::array<int, MaxRowsAtOnce> peaks; // Only what is written is read.
            const Size stride = m_Loops.RowStride(1);
            const Byte* first = input + at[1];
            if (m_Info.IsQuantized())
                FindQuantizedPeaks(GetIntegerKernels(), m_Info, true, {first, m_Length, rows, stride, 0, peaks.data()},
                                   m_Size);
            else
                m_Kernels.argMax(
                    {reinterpret_cast<const float*>(first), m_Length, 1, rows, stride / FloatSize, peaks.data()});
            for (Size row = 0; row < rows; ++row)
            {
                std::copy_n(first + row * stride + peaks[row] * m_Size, m_Size,
                            values + at[0] + row * m_Loops.RowStride(0));
                std::memcpy(indices + at[2] + row * m_Loops.RowStride(2), &peaks[row], sizeof(int));
            }
        };
        Split(m_Loops.Rows(), static_cast<double>(20 + DivideUp<Size>(m_Length * m_Size, 4)),
              [&](Size begin, Size end, unsigned) {
                  for (; begin < end; begin += MaxRowsAtOnce)
                      m_Loops.ForEachBlock(begin, std::min(begin + MaxRowsAtOnce, end), runBlock);
              });
    }

    const TensorInfo m_Info;
    const Size m_Size; ///< Of an element.
    const Size m_Length;
    LoopNest m_Loops;
};

class DynamicQuantizeWorkload final : public CpuWorkload
{
public:
    explicit DynamicQuantizeWorkload(const Setup& setup)
        : CpuWorkload(setup), m_Count(static_cast<Size>(setup.op.InputShape(0).GetNumElements())),
          m_Bounds(static_cast<std::size_t>(2 * Threads())), m_Discarded(m_Bounds.size())
    {}

private:
    void Configure() override {}

    void Run() const override
    {
        const float* input = Input(0);
        std::ranges::fill(m_Bounds, 0.0F);
        Split(m_Count, 0.2, [&](Size begin, Size end, std::size_t thread) {
            GetIntegerKernels().extendRange(input + begin, end - begin, m_Bounds[2 * thread], m_Bounds[2 * thread + 1]);
        });

        // The threads' bounds have the tensor's range, so CpuRef finds its scale and offset from them.
        auto* scale = static_cast<float*>(m_Data.m_Outputs[1]->Map());
        auto* offset = static_cast<Byte*>(m_Data.m_Outputs[2]->Map());
        const TensorShape shape = {static_cast<unsigned>(m_Bounds.size())};
        const TensorShape one = {1};
        reference::Compute(DynamicQuantizeDescriptor(), {ConstTensor({shape, DataType::Float32}, m_Bounds.data())},
                           {Tensor({shape, DataType::Unsigned8}, m_Discarded.data()),
                            Tensor({one, DataType::Float32}, scale), Tensor({one, DataType::Unsigned8}, offset)});

        auto* output = Output<Byte>();
        Split(m_Count, 0.5, [&](Size begin, Size end, unsigned /*thread*/) {
            GetIntegerKernels().quantize({1, end - begin, output + begin, 0, input + begin, 0, *scale, {{0, *offset}}});
        });
    }

    const Size m_Count;
    mutable std::vector<float> m_Bounds; ///< The low and the high of each thread.
    mutable std::vector<Byte> m_Discarded;
};

} // namespace

const char* CheckQuantizedSoftmax(const Query& query)
{
    return LengthOfRows(query.op) <= INT32_MAX ? nullptr : "its axis is too long";
}

const char* CheckTopOne(const Query& query)
{
    const TensorInfo& input = query.op.Input(0).info;
    const bool suits = query.op.head.As<TopKDescriptor>()->k == 1 && LengthOfRows(query.op) <= 1 << 24 &&
                       (IsPerTensorQuantized(input) || input.GetDataType() == DataType::Float32);
    return suits ? nullptr : UnsupportedFunction;
}

WorkloadPtr MakeQuantizedSoftmax(const Setup& setup) { return std::make_unique<SoftmaxWorkload>(setup); }
WorkloadPtr MakeTopOne(const Setup& setup) { return std::make_unique<PeakWorkload>(setup); }
WorkloadPtr MakeDynamicQuantize(const Setup& setup) { return std::make_unique<DynamicQuantizeWorkload>(setup); }

} // namespace ulna::cpu
