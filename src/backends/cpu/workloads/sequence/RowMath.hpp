// The gate arithmetic of any recurrent cell, as calls of the elementwise kernels.
#pragma once

#include "backends/cpu/kernels/Kernels.hpp"

#include <ulna/backends/Descriptors.hpp>

namespace ulna::cpu
{

/// A matrix with a row for each member of the batch. A stride of 0 gives them all the same row.
template <typename T>
struct BatchRows
{
    T* first;
    Size stride;

    T* operator[](Size row) const { return first + row * stride; }
    BatchRows From(Size row, Size column = 0) const { return {first + row * stride + column, stride}; }
    operator BatchRows<const float>() const { return {first, stride}; }
};

/// The row kernels, on some rows of the batch.
struct RowMath
{
    using Source = BatchRows<const float>;
    using Target = BatchRows<float>;
    using Bounds = RecurrentDescriptor::Bounds;

    const Kernels& kernels;
    Size rows;

    /// Null for a function that recurrent layers seldom have.
    static RowKernel UnaryKernels::* FindKernel(const UnaryDescriptor& function)
    {
        switch (function.function)
        {
            case UnaryFunction::Clamp: return &UnaryKernels::clamp;
            case UnaryFunction::LeakyRelu: return &UnaryKernels::leakyRelu;
            case UnaryFunction::Sigmoid: return &UnaryKernels::sigmoid;
            case UnaryFunction::Tanh: return &UnaryKernels::tanh;
            case UnaryFunction::HardSigmoid: return &UnaryKernels::hardSigmoid;
            case UnaryFunction::Elu: return &UnaryKernels::elu;
            case UnaryFunction::Softplus: return &UnaryKernels::softplus;
            default: return nullptr;
        }
    }

    void Unary(const UnaryDescriptor& function, Size length, Source a, Target result) const
    {
        (kernels.unary.*FindKernel(function))({rows, length, result.first, result.stride, a.first, a.stride, nullptr, 0,
                                               false, false, function.alpha, function.beta});
    }
    void Clip(const Bounds& bounds, Size length, Source a, Target result) const
    {
        Unary({UnaryFunction::Clamp, bounds.low, bounds.high}, length, a, result);
    }
    void Copy(Size length, Source a, Target result) const { Clip({}, length, a, result); }
    void Binary(RowKernel kernel, Size length, Source a, Source b, Target result, const Bounds& bounds = {}) const
    {
        kernel({rows, length, result.first, result.stride, a.first, a.stride, b.first, b.stride, false, false,
                bounds.low, bounds.high});
    }
    void WithScalar(RowKernel kernel, Size length, Source a, float b, Target result) const
    {
        const Bounds none;
        kernel({rows, length, result.first, result.stride, a.first, a.stride, &b, 0, false, true, none.low, none.high});
    }
};

} // namespace ulna::cpu
