// Softmax, normalization and dynamic quantization, which must read a whole row or tensor before they store any of it.
#include "backends/cpu/workloads/Quantizer.hpp"
#include "backends/cpu/workloads/Workloads.hpp"
#include "backends/reference/Elements.hpp"
#include "backends/reference/Kernels.hpp"
#include "backends/reference/PortableMath.hpp"

#include <cmath>

namespace ulna::cpu
{
namespace
{

/// Takes each row of the innermost axis to a row of the same length.
class RowsWorkload : public CpuWorkload
{
public:
    using CpuWorkload::CpuWorkload;

protected:
    bool Adapt(const Layer& /*layer*/) override
    {
        m_Length = m_InputInfo.GetShape()[m_Axis];
        return true;
    }

    void Configure() override { m_Loops = LoopsAround(m_Axis, m_InputInfo.IsQuantized() ? 1 : FloatSize); }

    /// Of a softmax or its logarithm.
    float Beta() const
    {
        return m_IsLog ? m_Operation.As<LogSoftmaxDescriptor>()->beta : m_Operation.As<SoftmaxDescriptor>()->beta;
    }

    const bool m_IsLog = m_Operation.GetKind() == LayerKind::LogSoftmax;
    const unsigned m_Axis = m_InputInfo.GetNumDimensions() - 1;
    Size m_Length = 0;
    LoopNest m_Loops;
};

/// Softmax and normalization of floats.
class NormalizationWorkload final : public RowsWorkload
{
public:
    explicit NormalizationWorkload(const Setup& setup) : RowsWorkload(setup)
    {
        if (m_Norm)
            m_KernelName = m_Norm->centred ? "layer norm" : "rms norm";
    }

private:
    void Run() const override
    {
        const auto optional = [this](unsigned slot) { return slot < m_Data.m_Inputs.size() ? Input(slot) : nullptr; };
        const NormalizationTerms terms = {optional(1), optional(2), m_Norm && m_Norm->centred, m_Operation.IsStrict()};
        float* output = Output();
        const float* input = Input(0);
        const KernelCost row = {.startCycles = 20, .cyclesPerStep = m_Norm ? 4.0 : 9.0};
        SplitBlocks(m_Loops, row.Of(DivideUp(m_Length, m_Kernels.lanes)), [&](const auto& at, Size rows, unsigned) {
            RowBlock block = {
                rows, m_Length, output + at[0], m_Loops.RowStride(0), input + at[1], m_Loops.RowStride(1)};
            block.alpha = m_Norm ? m_Norm->epsilon : Beta();
            m_Norm ? m_Kernels.normalize(block, terms) : (m_IsLog ? m_Kernels.logSoftmax : m_Kernels.softmax)(block);
        });
    }

    const NormalizationDescriptor* const m_Norm = m_Operation.As<NormalizationDescriptor>();
};

/// Each element has the integer term round(2^30 * exp(-|beta * inputScale| * distance)), where the distance is that of
/// its quantized value from the row's extreme. Bytes have only 256 distances, so their terms come from a table.
class QuantizedSoftmaxWorkload final : public RowsWorkload
{
public:
    explicit QuantizedSoftmaxWorkload(const Setup& setup) : RowsWorkload(setup)
    {
        for (std::size_t distance = 0; m_HasBytes && distance < m_Terms.size(); ++distance)
            m_Terms[distance] = TermAt(static_cast<int>(distance));
        for (std::size_t distance = 0; m_HasBytes && m_IsLog && distance < m_Terms.size(); ++distance)
            m_LogsOfPairs[distance] = LogOfSum(std::int64_t{m_Terms[0]} + m_Terms[distance]);
    }

private:
    static constexpr Size MaxRowsAtOnce = 128;

    bool Adapt(const Layer& layer) override
    {
        RowsWorkload::Adapt(layer);
        // Their floats take a quarter of L1.
        m_RowsAtOnce = std::clamp<Size>(GetCpuModel().l1Bytes / 4 / FloatSize / m_Length, 1, MaxRowsAtOnce);
        ReserveThreadScratch(m_RowsAtOnce * m_Length * FloatSize);
        return m_Length <= INT32_MAX;
    }

    std::int32_t TermAt(int distance) const
    {
        return reference::Saturate<std::int32_t>(
            std::rint(0x1p30 * reference::portable::Exp(-std::abs(m_Rate) * distance)));
    }

    static float LogOfSum(std::int64_t sum)
    {
        return static_cast<float>(reference::portable::Log(0x1p-30 * static_cast<double>(sum)));
    }

    /// Writes the row's terms, or for a logarithm its distances, and returns the sum of the terms.
    template <bool IsLog, typename T, typename Term>
    std::int64_t SumRow(float* results, const T* row, int extreme, int flip, const Term& termAt) const
    {
        const int top = row[extreme] ^ flip;
        const Size length = m_Length;
        std::int64_t sum = 0;
        for (Size i = 0; i < length; ++i)
        {
            const int distance = top - (row[i] ^ flip);
            const std::int32_t term = termAt(distance);
            sum += term;
            results[i] = static_cast<float>(IsLog ? distance : term);
        }
        return sum;
    }

    /// Computes rows = function(rows, terms), with one term for each row.
    static void Apply(RowKernel function, float* results, Size rows, Size length, const float* terms)
    {
        function(
            {rows, length, results, length, results, length, terms, 1, false, true, NoEpilogue.low, NoEpilogue.high});
    }

    template <bool IsLog>
    void RunPiece(Byte* output, const Byte* input, Size rows, float* results) const
    {
        const bool rises = !(m_Rate < 0);
        const int reversal = rises ? 0 : ~0;
        const auto flip = static_cast<Byte>(m_From.Result().coding.flip ^ reversal);
        const Size stride = m_Loops.RowStride(1);
        std::array<int, MaxRowsAtOnce> extremes; // Only what is written is read.
        m_From.FindExtremes(rises, {input, m_Length, m_From.ElementSize(), rows, stride, extremes.data()});
        std::array<std::int64_t, MaxRowsAtOnce> sums;
        for (Size row = 0; row < rows; ++row, input += stride)
        {
            float* to = results + row * m_Length;
            sums[row] = m_HasBytes ? SumRow<IsLog>(to, input, extremes[row], flip, [this](int d) { return m_Terms[d]; })
                                   : SumRow<IsLog>(to, reinterpret_cast<const std::int16_t*>(input), extremes[row],
                                                   reversal, [this](int distance) { return TermAt(distance); });
        }
        // In a loop of their own, the logarithms of several rows overlap.
        std::array<float, MaxRowsAtOnce> ofRows;
        const bool hasPairs = IsLog && m_HasBytes && m_Length == 2;
        for (Size row = 0; hasPairs && row < rows; ++row)
            ofRows[row] = m_LogsOfPairs[static_cast<int>(results[2 * row] + results[2 * row + 1])];
        for (Size row = 0; !hasPairs && row < rows; ++row)
            ofRows[row] = IsLog ? LogOfSum(sums[row]) : 1 / (static_cast<float>(sums[row]) * m_Scale);
        if constexpr (IsLog)
        {
            const auto rate = static_cast<float>(-std::abs(m_Rate));
            Apply(m_Kernels.binary.mul, results, 1, rows * m_Length, &rate);
        }
        Apply(IsLog ? m_Kernels.binary.sub : m_Kernels.binary.mul, results, rows, m_Length, ofRows.data());
        const bool isDense = m_Loops.RowStride(0) == m_Length * m_To.ElementSize();
        m_To.Write(isDense ? 1 : rows, (isDense ? rows : 1) * m_Length, {output, m_Loops.RowStride(0)},
                   {results, m_Length}, IsLog ? m_Scale : 1);
    }

    void Run() const override
    {
        auto* output = Output<Byte>();
        const auto* input = Input<Byte>(0);
        const auto run =
            m_IsLog ? &QuantizedSoftmaxWorkload::RunPiece<true> : &QuantizedSoftmaxWorkload::RunPiece<false>;
        const KernelCost cost = {.startCycles = 20, .cyclesPerStep = m_HasBytes ? 3.0 : 50.0};
        SplitBlocks(m_Loops, cost.Of(m_Length), [&](const LoopNest::Offsets& at, Size rows, unsigned thread) {
            for (Size row = 0; row < rows; row += m_RowsAtOnce)
                (this->*run)(output + at[0] + row * m_Loops.RowStride(0), input + at[1] + row * m_Loops.RowStride(1),
                             std::min(m_RowsAtOnce, rows - row), ThreadScratch<float>(thread));
        });
    }

    const Quantizer m_From{GetIntegerKernels(), m_InputInfo};
    const Quantizer m_To{GetIntegerKernels(), m_OutputInfo};
    const bool m_HasBytes = m_From.ElementSize() == 1;
    const double m_Rate = double{Beta()} * m_InputInfo.GetQuantizationScale();
    const float m_Scale = m_OutputInfo.GetQuantizationScale();
    Size m_RowsAtOnce = 0;
    std::array<std::int32_t, 256> m_Terms = {};
    std::array<float, 256> m_LogsOfPairs = {}; ///< Of the sum of a row of two bytes, by their distance.
};

class DynamicQuantizeWorkload final : public CpuWorkload
{
public:
    using CpuWorkload::CpuWorkload;

private:
    // Per element.
    static constexpr double RangeCycles = 0.2;
    static constexpr double QuantizeCycles = 0.5;

    void Configure() override { m_Count = static_cast<Size>(m_InputInfo.GetNumElements()); }

    void Run() const override
    {
        const float* input = Input(0);
        std::ranges::fill(m_Bounds, 0.0F);
        Split(m_Count, RangeCycles, [&](Size begin, Size end, std::size_t thread) {
            GetIntegerKernels().extendRange(input + begin, end - begin, m_Bounds[2 * thread], m_Bounds[2 * thread + 1]);
        });

        // The threads' bounds span the same range as the tensor, so quantizing them on CpuRef gives its parameters.
        auto* scale = Output(1);
        auto* offset = Output<Byte>(2);
        const TensorShape shape = {static_cast<unsigned>(m_Bounds.size())};
        const TensorShape one = {1};
        reference::Compute(DynamicQuantizeDescriptor(), {ConstTensor({shape, DataType::Float32}, m_Bounds.data())},
                           {Tensor({shape, DataType::Unsigned8}, m_Discarded.data()),
                            Tensor({one, DataType::Float32}, scale), Tensor({one, DataType::Unsigned8}, offset)});

        auto* output = Output<Byte>();
        Split(m_Count, QuantizeCycles, [&](Size begin, Size end, unsigned /*thread*/) {
            GetIntegerKernels().quantize[0](
                {1, end - begin, output + begin, 0, input + begin, 0, *scale, {{0, *offset}}});
        });
    }

    Size m_Count = 0;
    /// The least and the greatest element that each thread has seen.
    mutable std::vector<float> m_Bounds = std::vector<float>(static_cast<std::size_t>(2 * Threads()));
    mutable std::vector<Byte> m_Discarded = std::vector<Byte>(m_Bounds.size());
};

const char* CheckQuantizedSoftmax(const Query& query)
{
    return *(query.op.InputShape(0).end() - 1) <= INT32_MAX ? nullptr : "its axis is too long";
}

} // namespace

const WorkloadType workload::normalization = {.make = Make<NormalizationWorkload>};
const WorkloadType workload::quantizedSoftmax = {.check = CheckQuantizedSoftmax,
                                                 .make = Make<QuantizedSoftmaxWorkload>};
const WorkloadType workload::dynamicQuantize = {.make = Make<DynamicQuantizeWorkload>};

} // namespace ulna::cpu
