#include "backends/cpu/workloads/gemm/Requantizer.hpp"

#include <cmath>
#include <limits>

namespace ulna::cpu
{
namespace
{

/// A channel whose weights are all but zero has a tiny scale, and so a bias that quantizers saturate.
constexpr std::int64_t LargestKernelBias = std::int64_t{1} << 30;

template <typename T, typename From>
std::vector<T> WithSlack(const std::vector<From>& items)
{
    std::vector<T> padded;
    padded.reserve(items.size() + WidenedSlack);
    padded.assign(items.begin(), items.end());
    padded.resize(items.size() + WidenedSlack);
    return padded;
}

} // namespace

Requantizer::Requantizer(const IntegerKernels& kernels, const FusedOp& op)
    : m_Kernels(kernels), m_Input(op.Input(0).info.GetDataType()), m_Output(op.head.GetOutputs()[0].info)
{
    if (!m_Output.IsQuantized())
        return;
    const std::size_t columns = m_Output.GetShape()[m_Output.GetNumDimensions() - 1];
    const TensorInfo& weights = op.Input(1).info;
    const auto factorOf = [&, input = op.Input(0).info.GetQuantizationScale()](unsigned column) {
        return input * weights.GetQuantizationScale(column) / m_Output.GetQuantizationScale();
    };
    m_WideFactors.assign(columns, factorOf(0));
    for (unsigned c = 1; weights.HasMultipleQuantizationScales() && c < columns; ++c)
        m_WideFactors[c] = factorOf(c);
    m_Factors = WithSlack<float>(m_WideFactors);

    const std::shared_ptr<const void> bias = op.slots.size() > 2 ? op.Constant(2)->Read() : nullptr;
    if (!bias)
        m_WideBiases.resize(columns);
    else if (op.Input(2).info.GetDataType() != DataType::Signed64)
        m_WideBiases.assign(static_cast<const std::int32_t*>(bias.get()),
                            static_cast<const std::int32_t*>(bias.get()) + columns);
    else
    {
        // As on CpuRef, half of the range is left for the sum itself.
        constexpr std::int64_t limit = std::int64_t{1} << 62;
        for (const std::int64_t wide : Span<std::int64_t>(static_cast<const std::int64_t*>(bias.get()), columns))
            m_WideBiases.push_back(std::clamp(wide, -limit, limit));
    }
    m_Biases = WithSlack<std::int32_t>(m_WideBiases);
    std::int64_t largest = 0;
    Size column = 0;
    for (const std::int64_t wide : m_WideBiases)
    {
        if (std::abs(wide) <= LargestKernelBias)
            largest = std::max(largest, std::abs(wide));
        else
        {
            m_Outliers.push_back(Size{column});
            m_Factors[column] = 1;
            m_Biases[column] = 0;
        }
        ++column;
    }
    m_LargestBias = largest;
    if (!m_StoresBytes)
        return;

    m_Result = {CodingOf(m_Output)};
    ByteResult* last = &m_Result;
    const std::vector<Layer>& parts = op.whole.GetParts();
    if (op.residualSlot)
    {
        ByteArithmetic& add = m_Add.emplace(ArithmeticOf(parts[1]).value());
        if (parts[1].GetInputs()[0].value != op.head.GetOutputs()[0].value)
        {
            std::swap(add.a, add.b);
            std::swap(add.factorA, add.factorB);
        }
        last = &add.result;
    }
    if (parts.size() > (op.residualSlot ? 2U : 1U))
    {
        const ByteTable table = TableOf(parts.back());
        if (const std::optional<ByteResult> clamp = AsClamp(table, last->coding))
            *last = *clamp;
        else
            m_Table = table;
    }
}

void Requantizer::ExtendColumns(std::size_t columns)
{
    if (!m_Output.IsQuantized() || columns <= m_WideFactors.size())
        return;
    const float factor = m_WideFactors.front();
    m_WideBiases.resize(columns);
    m_WideFactors.assign(columns, factor);
    m_Biases.resize(columns + WidenedSlack);
    m_Factors.assign(columns + WidenedSlack, factor);
}

bool Requantizer::Fits(Size depth) const
{
    // A plain sum wraps around, on CpuRef too.
    if (!m_Output.IsQuantized())
        return true;
    const Size largestInput = GetDataTypeSize(m_Input) == 1 ? 255 : 32768;
    return m_LargestBias + depth * largestInput * 255 <= std::numeric_limits<std::int32_t>::max();
}

inline int Requantizer::QuantizeSum(std::int64_t sum, Size column) const
{
    const float steps = static_cast<float>(sum + m_WideBiases[column]) * m_WideFactors[column];
    // Adding 1.5 * 2^23 rounds, with ties to even.
    return static_cast<int>(std::min(0x1p17F, std::max(-0x1p17F, steps)) + 0x1.8p23F - 0x1.8p23F);
}

template <typename Write>
void Requantizer::StoreBytes(const Target& target, const Write& write) const
{
    auto* output = static_cast<Byte*>(target.output);
    if (m_Add)
    {
        // The residual may be where the output is.
        std::array<Byte, MaxStoredRows * MaxStoredColumns> products; // Only what is written is read.
        write(products.data(), target.columns);
        m_Kernels.add({target.rows, target.columns, output, target.outputStride, products.data(), target.columns,
                       target.residual, target.residualStride},
                      *m_Add);
    }
    else
        write(output, target.outputStride);
    Activate(target);
}

void Requantizer::Activate(const Target& target) const
{
    auto* output = static_cast<Byte*>(target.output);
    if (m_Table)
        m_Kernels.lookUp({target.rows, target.columns, output, target.outputStride, output, target.outputStride},
                         *m_Table);
}

template <typename Sum>
void Requantizer::Store(Sum* sums, Size stride, const Target& target) const
{
    // The kernels give an outlier column a bias of 0 and a factor of 1, so its sums become its results here.
    for (auto column = std::ranges::lower_bound(m_Outliers, target.firstColumn);
         column != m_Outliers.end() && *column < target.firstColumn + target.columns; ++column)
    {
        for (Size r = 0; r < target.rows; ++r)
        {
            Sum& sum = sums[r * stride + *column - target.firstColumn];
            sum = static_cast<Sum>(QuantizeSum(static_cast<std::int64_t>(sum), *column));
        }
    }
    const auto into = [&](void* output, Size outputStride) -> Requantization {
        return {target.rows,
                target.columns,
                sums,
                stride,
                &m_Biases[target.firstColumn],
                &m_Factors[target.firstColumn],
                static_cast<Byte*>(output),
                outputStride};
    };
    const auto kernel = std::is_same_v<Sum, float> ? m_Kernels.gemm.requantizeFloats : m_Kernels.gemm.requantize;
    if (m_StoresBytes)
        return StoreBytes(target,
                          [&](Byte* output, Size outputStride) { kernel(into(output, outputStride), m_Result); });
    if (m_Output.IsQuantized())
        return m_Kernels.gemm.requantizeToShorts(into(target.output, target.outputStride),
                                                 m_Output.GetQuantizationOffset());
    for (Size r = 0; r < target.rows; ++r)
        std::copy_n(sums + r * stride, target.columns, static_cast<Sum*>(target.output) + r * target.outputStride);
}

template void Requantizer::Store(std::int32_t*, Size, const Target&) const;
template void Requantizer::Store(float*, Size, const Target&) const;

void Requantizer::StoreWide(const std::int64_t* sums, Size stride, const Target& target) const
{
    const auto write = [&]<typename T>(T* output, Size outputStride, int offset, int low, int high, int flip) {
        for (Size r = 0; r < target.rows; ++r)
        {
            for (Size c = 0; c < target.columns; ++c)
                output[r * outputStride + c] = static_cast<T>(
                    std::clamp(QuantizeSum(sums[r * stride + c], target.firstColumn + c) + offset, low, high) ^ flip);
        }
    };
    if (!m_StoresBytes)
        return write(static_cast<std::int16_t*>(target.output), target.outputStride, m_Output.GetQuantizationOffset(),
                     -32768, 32767, 0);
    StoreBytes(target, [&](Byte* output, Size outputStride) {
        write(output, outputStride, m_Result.coding.offset, m_Result.low, m_Result.high, m_Result.coding.flip);
    });
}

} // namespace ulna::cpu
