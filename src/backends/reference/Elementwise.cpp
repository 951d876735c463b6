#include "backends/reference/Kernels.hpp"

#include <ulna/Exceptions.hpp>

#include <algorithm>
#include <cmath>

namespace ulna::reference
{
namespace
{

double Apply(const UnaryDescriptor& layer, double x)
{
    switch (layer.function)
    {
        case UnaryFunction::Clamp: return std::clamp<double>(x, layer.alpha, layer.beta);
        case UnaryFunction::LeakyRelu: return x < 0 ? layer.alpha * x : x;
        case UnaryFunction::HardSwish: return x * std::clamp(x + 3, 0.0, 6.0) / 6;
        case UnaryFunction::Sigmoid: return 1 / (1 + std::exp(-x));
        case UnaryFunction::Tanh: return std::tanh(x);
        case UnaryFunction::Abs: return std::abs(x);
        case UnaryFunction::Neg: return -x;
        case UnaryFunction::Exp: return std::exp(x);
        case UnaryFunction::Log: return std::log(x);
        case UnaryFunction::Sqrt: return std::sqrt(x);
        case UnaryFunction::Rsqrt: return 1 / std::sqrt(x);
    }
    throw InvalidArgumentException("unknown UnaryFunction");
}

double Apply(const BinaryDescriptor& layer, double a, double b)
{
    switch (layer.function)
    {
        case BinaryFunction::Add: return a + b;
        case BinaryFunction::Sub: return a - b;
        case BinaryFunction::Mul: return a * b;
        case BinaryFunction::Div: return a / b;
        case BinaryFunction::Max: return Maximum(a, b);
        case BinaryFunction::Min: return Minimum(a, b);
        case BinaryFunction::SquaredDifference: return (a - b) * (a - b);
        case BinaryFunction::Prelu: return a < 0 ? a * b : a;
        case BinaryFunction::Pow: return std::pow(a, b);
    }
    throw InvalidArgumentException("unknown BinaryFunction");
}

} // namespace

void Compute(const UnaryDescriptor& layer, Inputs inputs, Outputs outputs)
{
    std::transform(Data<float>(inputs[0]), Data<float>(inputs[0]) + inputs[0].GetNumElements(), Data<float>(outputs[0]),
                   [&](float x) { return static_cast<float>(Apply(layer, x)); });
}

void Compute(const BinaryDescriptor& layer, Inputs inputs, Outputs outputs)
{
    auto* output = Data<float>(outputs[0]);
    const auto combine = [&](const Index& at) {
        const float a = Data<float>(inputs[0])[OffsetOf(inputs[0].GetShape(), at)];
        const float b = Data<float>(inputs[1])[OffsetOf(inputs[1].GetShape(), at)];
        *output++ = static_cast<float>(Apply(layer, a, b));
    };
    ForEachIndex(outputs[0].GetShape(), combine);
}

} // namespace ulna::reference
