#include "backends/reference/Kernels.hpp"

#include <limits>

namespace ulna::reference
{

void Compute(const SoftmaxDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const std::uint64_t length = inputs[0].GetShape()[inputs[0].GetNumDimensions() - 1];
    const double beta = layer.beta;
    for (std::uint64_t row = 0; row < inputs[0].GetNumElements(); row += length)
    {
        const float* x = Data<float>(inputs[0]) + row;
        double largest = -std::numeric_limits<double>::infinity();
        for (std::uint64_t i = 0; i < length; ++i)
            largest = Maximum(largest, beta * x[i]);
        double sum = 0;
        for (std::uint64_t i = 0; i < length; ++i)
            sum += std::exp(beta * x[i] - largest);
        for (std::uint64_t i = 0; i < length; ++i)
            Data<float>(outputs[0])[row + i] = static_cast<float>(std::exp(beta * x[i] - largest) / sum);
    }
}

} // namespace ulna::reference
