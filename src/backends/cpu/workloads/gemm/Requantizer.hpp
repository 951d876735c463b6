#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"
#include "backends/cpu/workloads/Quantized.hpp"

namespace ulna::cpu
{

/// The end of an integer product: its bias and scales, then the fused op's residual add and activation.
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

    /// It reads the bias.
    Requantizer(const IntegerKernels& kernels, const FusedOp& op);

    /// Whether a sum of so many terms, with its bias, fits in 32 bits.
    bool Fits(Size depth) const;

    /// The first two need Fits(), and the second a result of 8 bits. They may change the sums.
    void Store(std::int32_t* sums, Size stride, const Target& target) const;
    void Store(float* sums, Size stride, const Target& target) const;
    void Store(const std::int64_t* sums, Size stride, const Target& target) const;

    /// Whether a kernel may requantize by itself: with the next three, and then Activate().
    bool KernelMayRequantize() const { return m_Outliers.empty() && !m_Add; }
    std::int32_t BiasOf(Size column) const { return m_Biases[column]; }
    float FactorOf(Size column) const { return m_Factors[column]; }
    const ByteResult& GetResult() const { return m_Result; }
    /// Applies in place an activation that is no clamp.
    void Activate(const Target& target) const;

private:
    using Kernel = void (*)(const Requantization&, const ByteResult&);

    int StepsOf(std::int64_t sum, Size column) const;
    /// Replaces their sums by their results, in steps.
    template <typename Sum>
    void FinishOutliers(Sum* sums, Size stride, const Target& target) const;
    /// write(memory, stride) gives the product's own bytes.
    template <typename Write>
    void StoreBytes(const Target& target, const Write& write) const;
    Requantization Describe(const void* sums, Size stride, const Target& target, void* output, Size outputStride) const;
    void Requantize(Kernel kernel, const void* sums, Size stride, const Target& target) const;

    const IntegerKernels& m_Kernels;
    const DataType m_Input;
    const TensorInfo m_Output;
    std::vector<std::int64_t> m_WideBiases;
    std::vector<float> m_WideFactors;
    /// The columns whose biases are too large for the kernels, to which they have a bias of 0 and a factor of 1.
    std::vector<Size> m_Outliers;
    std::vector<std::int32_t> m_Biases;
    std::vector<float> m_Factors;
    std::int64_t m_LargestBias = 0;
    ByteResult m_Result = {};
    std::optional<ByteArithmetic> m_Add; ///< With the product on the left.
    std::optional<ByteTable> m_Table;
};

/// Their product bounds the elements that one call of Store() is given, if it has a residual.
constexpr Size MaxStoredRows = 24;
constexpr Size MaxStoredColumns = 128;

} // namespace ulna::cpu
