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
