#include "backends/common/Sampling.hpp"
#include "backends/reference/Kernels.hpp"

#include <limits>

namespace ulna::reference
{
namespace
{

/// For the output element at `at`, calls visit(tap, pixel) for each tap of the window that falls inside the image.
/// `tap` counts through the window in memory order, and `pixel` is the offset of the input's channel 0.
template <typename Visit>
void ForEachTap(const TensorShape& image, const Window& window, const unsigned* size, const Index& at,
                const Visit& visit)
{
    const unsigned spatial = image.GetNumDimensions() - 2;
    std::int64_t tap = 0;
    const auto visitIfInside = [&](const Index& within) {
        Index pixel = {at[0]};
        bool inside = true;
        for (unsigned axis = 0; axis < spatial; ++axis)
        {
            const std::int64_t position =
                at[axis + 1] * window.stride[axis] + within[axis] * window.dilation[axis] - window.padBefore[axis];
            inside = inside && position >= 0 && position < image[axis + 1];
            pixel[axis + 1] = position;
        }
        if (inside)
            visit(tap, OffsetOf(image, pixel));
        ++tap;
    };
    ForEachIndex(TensorShape(spatial, size), visitIfInside);
}

} // namespace

void Compute(const ConvolutionDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const TensorShape& kernel = inputs[1].GetShape();
    const unsigned last = kernel.GetNumDimensions() - 1;
    const std::int64_t depth = kernel[last];
    const auto filterSize = static_cast<std::int64_t>(inputs[1].GetNumElements() / kernel[0]);
    auto* output = Data<float>(outputs[0]);
    const auto convolve = [&](const Index& at) {
        const std::int64_t channel = at[last];
        const std::int64_t group = channel / (kernel[0] / layer.groups);
        const float* image = Data<float>(inputs[0]) + group * depth;
        const float* filter = Data<float>(inputs[1]) + channel * filterSize;
        double sum = inputs.size() > 2 ? Data<float>(inputs[2])[channel] : 0;
        const auto addTap = [&](std::int64_t tap, std::int64_t pixel) {
            for (std::int64_t c = 0; c < depth; ++c)
                sum += static_cast<double>(image[pixel + c]) * filter[tap * depth + c];
        };
        ForEachTap(inputs[0].GetShape(), layer.window, kernel.begin() + 1, at, addTap);
        *output++ = static_cast<float>(sum);
    };
    ForEachIndex(outputs[0].GetShape(), convolve);
}

void Compute(const PoolingDescriptor& layer, Inputs inputs, Outputs outputs)
{
    auto* output = Data<float>(outputs[0]);
    const auto pool = [&](const Index& at) {
        const float* image = Data<float>(inputs[0]) + at[inputs[0].GetNumDimensions() - 1];
        float largest = -std::numeric_limits<float>::infinity();
        double sum = 0;
        double count = 0;
        const auto addTap = [&](std::int64_t /*tap*/, std::int64_t pixel) {
            largest = Maximum(largest, image[pixel]);
            sum += image[pixel];
            ++count;
        };
        ForEachTap(inputs[0].GetShape(), layer.window, layer.size.data(), at, addTap);
        *output++ = layer.function == PoolingFunction::Max ? largest : static_cast<float>(sum / std::max(count, 1.0));
    };
    ForEachIndex(outputs[0].GetShape(), pool);
}

void Compute(const ResizeDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const TensorShape& image = inputs[0].GetShape();
    const unsigned spatial = image.GetNumDimensions() - 2;
    auto* output = Data<float>(outputs[0]);
    const auto interpolate = [&](const Index& at) {
        double sum = -0.0; // Adding it changes nothing, not even the sign of a zero.
        for (unsigned corner = 0; corner < 1U << spatial; ++corner)
        {
            Index source = at;
            double weight = 1;
            for (unsigned axis = 0; axis < spatial; ++axis)
            {
                const Sample sample = FindSample(layer, axis, static_cast<unsigned>(at[axis + 1]), image[axis + 1]);
                const bool high = (corner >> axis & 1) != 0;
                source[axis + 1] = high ? sample.high : sample.low;
                weight *= high ? sample.weight : 1.0 - sample.weight;
            }
            if (weight != 0)
                sum += weight * Data<float>(inputs[0])[OffsetOf(image, source)];
        }
        *output++ = static_cast<float>(sum);
    };
    ForEachIndex(outputs[0].GetShape(), interpolate);
}

} // namespace ulna::reference
