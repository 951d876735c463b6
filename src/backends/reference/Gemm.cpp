// Convolution, transposed convolution and matrix multiplication. They differ only in which inputs are multiplied by
// which weights.
#include "backends/reference/RowSums.hpp"
#include "backends/reference/Taps.hpp"
#include "base/Budget.hpp"

namespace ulna::reference
{
namespace
{

/// locatorAt(at) gives ForEachTap's `locate` for an output pixel.
template <typename LocatorAt>
void Convolve(Inputs inputs, const Tensor& output, unsigned groups, const LocatorAt& locatorAt)
{
    const TensorShape& kernel = inputs[1].GetShape();
    const TensorShape window(kernel.GetNumDimensions() - 2, kernel.begin() + 1);
    const std::int64_t depth = kernel[kernel.GetNumDimensions() - 1];
    RowSums sums(inputs, output, {depth, 1, depth * static_cast<std::int64_t>(window.GetNumElements()), groups});
    const auto addTap = [&](std::int64_t tap, std::int64_t pixel) { sums.Add(pixel, tap * depth); };
    const auto writePixel = [&](const Index& at) {
        budget::CheckCancelled();
        sums.WriteNextRow([&] {
            // A filter with no channels takes no memory, so its window could be arbitrarily large. Do not walk it.
            if (depth > 0)
                ForEachTap(inputs[0].GetShape(), at[0], window, locatorAt(at), addTap);
        });
    };
    ForEachRow(output.GetShape(), writePixel);
}

/// MatMul in a type whose sums are kept in that type.
template <typename T>
void MultiplyWide(const MatMulDescriptor& layer, Inputs inputs, const Tensor& output)
{
    const TensorShape& shapeA = inputs[0].GetShape();
    const TensorShape& shapeB = inputs[1].GetShape();
    const unsigned last = shapeA.GetNumDimensions() - 1;
    const std::int64_t depth = shapeA[last];
    const std::int64_t columns = output.GetShape()[last];
    T* result = Data<T>(output);
    ForEachRow(output.GetShape(), [&](Index at) {
        budget::CheckCancelled();
        const T* a = Data<T>(inputs[0]) + OffsetOf(shapeA, at);
        at[last - 1] = 0;
        const T* b = Data<T>(inputs[1]) + (shapeB.GetNumDimensions() == 2 ? 0 : OffsetOf(shapeB, at));
        for (std::int64_t column = 0; column < columns; ++column)
        {
            T sum = inputs.size() > 2 ? Data<T>(inputs[2])[column] : 0;
            for (std::int64_t k = 0; k < depth; ++k)
                sum += a[k] * b[layer.transposeB ? column * depth + k : k * columns + column];
            *result++ = sum;
        }
    });
}

} // namespace

void Compute(const ConvolutionDescriptor& layer, Inputs inputs, Outputs outputs)
{
    Convolve(inputs, outputs[0], layer.groups, [&](const Index& at) { return SlidTo(layer.window, at); });
}

void Compute(const TransposedConvolutionDescriptor& layer, Inputs inputs, Outputs outputs)
{
    // Each output gathers from the inputs that would scatter to it. Most taps fall between two inputs.
    const auto locatorAt = [&window = layer.window](const Index& at) {
        return [&window, &at](unsigned axis, std::int64_t k) {
            const std::int64_t spread = at[axis + 1] + window.padBefore[axis] - k * window.dilation[axis];
            return spread % window.stride[axis] == 0 ? spread / window.stride[axis] : -1;
        };
    };
    Convolve(inputs, outputs[0], layer.groups, locatorAt);
}

void Compute(const MatMulDescriptor& layer, Inputs inputs, Outputs outputs)
{
    // Signed sums that wrap around have the bits of unsigned ones.
    switch (inputs[0].GetDataType())
    {
        case DataType::Float64: return MultiplyWide<double>(layer, inputs, outputs[0]);
        case DataType::Signed32:
        case DataType::Unsigned32: return MultiplyWide<std::uint32_t>(layer, inputs, outputs[0]);
        case DataType::Signed64:
        case DataType::Unsigned64: return MultiplyWide<std::uint64_t>(layer, inputs, outputs[0]);
        default: break;
    }
    const TensorShape& shapeA = inputs[0].GetShape();
    const TensorShape& shapeB = inputs[1].GetShape();
    const unsigned last = shapeA.GetNumDimensions() - 1;
    const std::int64_t depth = shapeA[last];
    const std::int64_t columns = outputs[0].GetShape()[last];
    RowSums sums(inputs, outputs[0], {depth, layer.transposeB ? 1 : columns, layer.transposeB ? depth : 1, 1});
    const auto writeRow = [&](Index at) {
        budget::CheckCancelled();
        const std::int64_t row = OffsetOf(shapeA, at);
        at[last - 1] = 0;
        sums.WriteNextRow([&] { sums.Add(row, shapeB.GetNumDimensions() == 2 ? 0 : OffsetOf(shapeB, at)); });
    };
    ForEachRow(outputs[0].GetShape(), writeRow);
}

} // namespace ulna::reference
