// The primitives that combine many elements into each result.
#include "backends/reference/Kernels.hpp"

#include <cmath>
#include <limits>

namespace ulna::reference
{
namespace
{

constexpr double Infinity = std::numeric_limits<double>::infinity();

} // namespace

void Compute(const MatMulDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const TensorShape& shapeA = inputs[0].GetShape();
    const TensorShape& shapeB = inputs[1].GetShape();
    const unsigned last = shapeA.GetNumDimensions() - 1;
    const std::int64_t depth = shapeA[last];
    const std::int64_t columns = outputs[0].GetShape()[last];
    auto* output = Data<float>(outputs[0]);
    const auto dot = [&](Index at) {
        const std::int64_t column = std::exchange(at[last], 0);
        const float* a = Data<float>(inputs[0]) + OffsetOf(shapeA, at);
        at[last - 1] = 0;
        const float* b = Data<float>(inputs[1]) + (shapeB.GetNumDimensions() == 2 ? 0 : OffsetOf(shapeB, at));
        double sum = inputs.size() > 2 ? Data<float>(inputs[2])[column] : 0;
        for (std::int64_t k = 0; k < depth; ++k)
            sum += static_cast<double>(a[k]) * b[layer.transposeB ? column * depth + k : k * columns + column];
        *output++ = static_cast<float>(sum);
    };
    ForEachIndex(outputs[0].GetShape(), dot);
}

void Compute(const SoftmaxDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const std::uint64_t length = inputs[0].GetShape()[inputs[0].GetNumDimensions() - 1];
    const double beta = layer.beta;
    for (std::uint64_t row = 0; row < inputs[0].GetNumElements(); row += length)
    {
        const float* x = Data<float>(inputs[0]) + row;
        double largest = -Infinity;
        for (std::uint64_t i = 0; i < length; ++i)
            largest = Maximum(largest, beta * x[i]);
        double sum = 0;
        for (std::uint64_t i = 0; i < length; ++i)
            sum += std::exp(beta * x[i] - largest);
        for (std::uint64_t i = 0; i < length; ++i)
            Data<float>(outputs[0])[row + i] = static_cast<float>(std::exp(beta * x[i] - largest) / sum);
    }
}

void Compute(const ReduceDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const TensorShape& shape = inputs[0].GetShape();
    TensorShape reduced = shape;
    for (unsigned axis = 0; axis < shape.GetNumDimensions(); ++axis)
        reduced[axis] = layer.axes[axis] ? shape[axis] : 1;
    auto* output = Data<float>(outputs[0]);
    const auto reduce = [&](const Index& at) {
        const float* first = Data<float>(inputs[0]) + OffsetOf(shape, at);
        double sum = 0;
        double largest = -Infinity;
        double smallest = Infinity;
        const auto add = [&](const Index& within) {
            const double x = first[OffsetOf(shape, within)];
            sum += x;
            largest = Maximum(largest, x);
            smallest = Minimum(smallest, x);
        };
        ForEachIndex(reduced, add);
        switch (layer.function)
        {
            case ReduceFunction::Sum: break;
            case ReduceFunction::Mean: sum /= static_cast<double>(reduced.GetNumElements()); break;
            case ReduceFunction::Max: sum = largest; break;
            case ReduceFunction::Min: sum = smallest; break;
        }
        *output++ = static_cast<float>(sum);
    };
    ForEachIndex(outputs[0].GetShape(), reduce);
}

} // namespace ulna::reference
