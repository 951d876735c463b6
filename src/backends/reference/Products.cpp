#include "backends/reference/Kernels.hpp"

#include <utility>

namespace ulna::reference
{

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

void Compute(const TransposedConvolutionDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const TensorShape& image = inputs[0].GetShape();
    const TensorShape& kernel = inputs[1].GetShape();
    const unsigned last = kernel.GetNumDimensions() - 1;
    const std::int64_t depth = kernel[last];
    const Window& window = layer.window;
    auto* output = Data<float>(outputs[0]);
    const auto gather = [&](const Index& at) {
        const std::int64_t group = at[last] / (kernel[0] / layer.groups);
        const float* next = Data<float>(inputs[1]) + OffsetOf(kernel, {at[last]});
        double sum = inputs.size() > 2 ? Data<float>(inputs[2])[at[last]] : 0;
        const auto addTap = [&](const Index& tap) {
            const float* filter = std::exchange(next, next + depth);
            Index pixel = {at[0]};
            for (unsigned axis = 0; axis + 1 < last; ++axis)
            {
                const std::int64_t spread = at[axis + 1] + window.padBefore[axis] - tap[axis] * window.dilation[axis];
                pixel[axis + 1] = spread / window.stride[axis];
                if (spread < 0 || spread % window.stride[axis] != 0 || pixel[axis + 1] >= image[axis + 1])
                    return;
            }
            const float* x = Data<float>(inputs[0]) + OffsetOf(image, pixel) + group * depth;
            for (std::int64_t c = 0; c < depth; ++c)
                sum += static_cast<double>(x[c]) * filter[c];
        };
        ForEachIndex(TensorShape(last - 1, kernel.begin() + 1), addTap);
        *output++ = static_cast<float>(sum);
    };
    ForEachIndex(outputs[0].GetShape(), gather);
}

} // namespace ulna::reference
