// Arithmetic between the GEMMs of recurrent cells, as calls of the elementwise kernels.
#pragma once

#include "backends/cpu/workloads/CpuWorkload.hpp"
#include "backends/cpu/workloads/elementwise/Function.hpp"

namespace ulna::cpu
{

/// The row kernels, on so many rows of each operand.
struct RowMath
{
    using Source = Rows<const float>;
    using Target = Rows<float>;
    using Bounds = RecurrentDescriptor::Bounds;

    const Kernels& kernels;
    Size rows;

    void Unary(RowKernel kernel, Size length, Source a, Target result, float alpha, float beta = 0) const
    {
        kernel({rows, length, result.first, result.stride, a.first, a.stride, nullptr, 0, false, false, alpha, beta});
    }
    /// The function must have a kernel.
    void Unary(const UnaryDescriptor& function, Size length, Source a, Target result) const
    {
        Unary(kernels.unary.*FindFunction(function.function).unary, length, a, result, function.alpha, function.beta);
    }
    void Clip(const Bounds& bounds, Size length, Source a, Target result) const
    {
        Unary(kernels.unary.clamp, length, a, result, bounds.low, bounds.high);
    }
    void Copy(Size length, Source a, Target result) const { Clip({}, length, a, result); }
    void Binary(RowKernel kernel, Size length, Source a, Source b, Target result, const Bounds& bounds = {},
                bool bIsScalar = false) const
    {
        kernel({rows, length, result.first, result.stride, a.first, a.stride, b.first, b.stride, false, bIsScalar,
                bounds.low, bounds.high});
    }
    void WithScalar(RowKernel kernel, Size length, Source a, float b, Target result) const
    {
        Binary(kernel, length, a, {&b, 0}, result, {}, true);
    }
};

} // namespace ulna::cpu
