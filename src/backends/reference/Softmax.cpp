#include "backends/reference/Elements.hpp"
#include "backends/reference/Kernels.hpp"
#include "backends/reference/PortableMath.hpp"

namespace ulna::reference
{
namespace
{

void FloatRow(double beta, bool isLog, const float* x, float* y, std::uint64_t length)
{
    double largest = -std::numeric_limits<double>::infinity();
    for (std::uint64_t i = 0; i < length; ++i)
        largest = Maximum(largest, beta * x[i]);
    // The peaks' terms of 1 are counted apart, since they would swamp the tiny ones that a logarithm needs.
    double peaks = 0;
    double others = 0;
    for (std::uint64_t i = 0; i < length; ++i)
        (beta * x[i] == largest ? peaks : others) += std::exp(beta * x[i] - largest);
    const double logarithm = std::log1p(peaks - 1 + others);
    for (std::uint64_t i = 0; i < length; ++i)
        y[i] = static_cast<float>(isLog ? beta * x[i] - largest - logarithm
                                        : std::exp(beta * x[i] - largest) / (peaks + others));
}

/// The terms are integers so that their sum does not depend on its order.
void QuantizedRow(double beta, bool isLog, const ConstTensor& x, const Tensor& y, std::uint64_t first,
                  std::uint64_t end)
{
    const double rate = beta * x.GetInfo().GetQuantizationScale();
    std::int64_t peak = LoadInteger(x, first);
    for (std::uint64_t i = first; i < end; ++i)
        peak = rate < 0 ? std::min(peak, LoadInteger(x, i)) : std::max(peak, LoadInteger(x, i));
    const auto term = [&](std::uint64_t i) {
        return Saturate<std::int32_t>(
            std::rint(0x1p30 * portable::Exp(rate * static_cast<double>(LoadInteger(x, i) - peak))));
    };
    std::int64_t sum = 0;
    for (std::uint64_t i = first; i < end; ++i)
        sum += term(i);
    const float scale = y.GetInfo().GetQuantizationScale();
    const float factor = 1 / (static_cast<float>(sum) * scale);
    const auto logarithm = static_cast<float>(portable::Log(0x1p-30 * static_cast<double>(sum)));
    for (std::uint64_t i = first; i < end; ++i)
    {
        const float exponent = static_cast<float>(LoadInteger(x, i) - peak) * static_cast<float>(rate);
        StoreQuantized(y, i, isLog ? (exponent - logarithm) / scale : static_cast<float>(term(i)) * factor);
    }
}

void ComputeRows(double beta, bool isLog, Inputs inputs, Outputs outputs)
{
    const std::uint64_t length = inputs[0].GetShape()[inputs[0].GetNumDimensions() - 1];
    CancelCheck cancel;
    for (std::uint64_t row = 0; row < inputs[0].GetNumElements(); row += length)
    {
        cancel.Count(static_cast<std::int64_t>(length));
        if (inputs[0].GetInfo().IsQuantized())
            QuantizedRow(beta, isLog, inputs[0], outputs[0], row, row + length);
        else
            FloatRow(beta, isLog, Data<float>(inputs[0]) + row, Data<float>(outputs[0]) + row, length);
    }
}

} // namespace

void Compute(const SoftmaxDescriptor& layer, Inputs inputs, Outputs outputs)
{
    ComputeRows(layer.beta, false, inputs, outputs);
}

void Compute(const LogSoftmaxDescriptor& layer, Inputs inputs, Outputs outputs)
{
    ComputeRows(layer.beta, true, inputs, outputs);
}

} // namespace ulna::reference
