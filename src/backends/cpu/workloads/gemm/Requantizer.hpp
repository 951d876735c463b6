#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"
#include "backends/cpu/workloads/Quantized.hpp"

namespace ulna::cpu
{

/// The epilogue of an integer GEMM or depthwise convolution: its bias and scales, then the fused op's residual add and
/// activation.
class Requantizer
{
public:
    /// Evenly spaced rows of some columns of the result. Strides count elements.
    struct Target
    {
        Size rows;
        Size firstColumn;
        Size columns;
        void* output;
        Size outputStride;
        const Byte* residual = nullptr;
        Size residualStride = 0;
    };

    /// This reads the bias from the model.
    Requantizer(const IntegerKernels& kernels, const FusedOp& op);

    /// Serves at least so many columns. Their number can change only if they are all alike.
    void ExtendColumns(std::size_t columns);

    /// Whether a sum of so many terms, with its bias, fits in 32 bits.
    bool Fits(Size depth) const;

    /// For sums that Fits() allows, which it may change. They are int32 or, for a result of 8 bits, whole floats.
    template <typename Sum>
    void Store(Sum* sums, Size stride, const Target& target) const;
    void StoreWide(const std::int64_t* sums, Size stride, const Target& target) const;

    /// Whether a kernel may requantize by itself: with the next four, and then Activate().
    bool KernelMayRequantize() const { return m_StoresBytes && m_Outliers.empty(); }
    TileRequantization TermsFrom(Size column) const
    {
        return {&m_Biases[column], &m_Factors[column], m_Result, m_Add ? &*m_Add : nullptr};
    }
    std::int32_t BiasOf(Size column) const { return m_Biases.empty() ? 0 : m_Biases[column]; }
    float FactorOf(Size column) const { return m_Factors.empty() ? 0 : m_Factors[column]; }
    const ByteResult& GetResult() const { return m_Result; }
    /// Applies the activation in place, unless it is a clamp, which requantizing has applied.
    void Activate(const Target& target) const;

private:
    int QuantizeSum(std::int64_t sum, Size column) const;
    /// Calls write(memory, stride) for the requantized sums, and then adds the residual and activates.
    template <typename Write>
    void StoreBytes(const Target& target, const Write& write) const;

    const IntegerKernels& m_Kernels;
    const DataType m_Input;
    const TensorInfo m_Output;
    const bool m_StoresBytes = IsQuantizedByte(m_Output);
    std::vector<std::int64_t> m_WideBiases;
    std::vector<float> m_WideFactors;
    /// The columns whose biases are too large for the kernels, to which they have a bias of 0 and a factor of 1.
    std::vector<Size> m_Outliers;
    std::vector<std::int32_t> m_Biases;
    std::vector<float> m_Factors;
    std::int64_t m_LargestBias = 0;
    ByteResult m_Result = {};
    std::optional<ByteArithmetic> m_Add; ///< With the requantized sums as its left operand.
    std::optional<ByteTable> m_Table;
};

/// Their product bounds the elements that one call of Store() is given, if it has a residual.
constexpr Size MaxStoredRows = 32;
constexpr Size MaxStoredColumns = 128;

} // namespace ulna::cpu
