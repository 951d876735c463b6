// Pooling and resizing.
#include "backends/common/Sampling.hpp"
#include "backends/reference/Elements.hpp"
#include "backends/reference/Taps.hpp"

namespace ulna::reference
{
namespace
{

/// Calls visit(T{}) for float32, for float64, or for an integer of 8 or 16 bits.
template <typename Visit>
void VisitPixelType(DataType type, const Visit& visit)
{
    const auto narrow = [&]<typename T>(T) {
        if constexpr (std::is_floating_point_v<T> || sizeof(T) <= 2)
            visit(T{});
    };
    VisitStorage(type, narrow);
}

template <typename T>
void Pool(const PoolingDescriptor& layer, const ConstTensor& input, const Tensor& output)
{
    const bool isMax = layer.function == PoolingFunction::Max;
    const bool quantized = input.GetInfo().IsQuantized();
    const double zero = quantized ? input.GetInfo().GetQuantizationOffset() : 0;
    const float ratio = input.GetInfo().GetQuantizationScale() / output.GetInfo().GetQuantizationScale();
    std::uint64_t written = 0;
    const auto pool = [&](const Index& at) {
        const T* image = Data<T>(input) + at[input.GetNumDimensions() - 1];
        // A double holds any sum of 16-bit integers exactly.
        double result = isMax ? -std::numeric_limits<double>::infinity() : 0;
        double count = 0;
        const auto addTap = [&](std::int64_t /*tap*/, std::int64_t pixel) {
            result = isMax ? Maximum(result, image[pixel] - zero) : result + (image[pixel] - zero);
            ++count;
        };
        // A pooling window may be far larger than the image, because no weights bound its size. So only the taps that
        // can fall inside the image are visited.
        const auto slid = SlidTo(layer.window, at);
        Index skipped = {};
        TensorShape window;
        for (unsigned axis = 0; axis + 2 < input.GetNumDimensions(); ++axis)
        {
            skipped[axis] = std::max<std::int64_t>(-slid(axis, 0), 0) / layer.window.dilation[axis];
            window.Append(
                std::clamp<std::int64_t>(layer.size[axis] - skipped[axis], 0, input.GetShape()[axis + 1] + 1));
        }
        const auto locate = [&](unsigned axis, std::int64_t k) { return slid(axis, skipped[axis] + k); };
        ForEachTap(input.GetShape(), at[0], window, locate, addTap);
        count = isMax ? 1 : std::max(count, 1.0);
        if (quantized)
            StoreQuantized(output, written++, static_cast<float>(result) * (ratio / static_cast<float>(count)));
        else
            StoreReal(output, written++, result / count);
    };
    ForEachIndex(output.GetShape(), pool);
}

/// The neighbours of one output pixel along each spatial axis.
struct Neighbours
{
    Neighbours(const ResizeDescriptor& layer, const TensorShape& image, const Index& at)
        : axes(image.GetNumDimensions() - 2)
    {
        std::int64_t stride = image[axes + 1];
        for (unsigned axis = axes; axis-- > 0;)
        {
            const Sample sample = FindSample(layer, axis, static_cast<unsigned>(at[axis + 1]), image[axis + 1]);
            lowest += sample.low * stride;
            toHigh[axis] = (sample.high - sample.low) * stride;
            weight[axis] = sample.weight;
            stride *= image[axis + 1];
        }
        lowest += at[0] * stride;
    }

    /// Integers are interpolated in float32, so that other backends can match them exactly. Floats are interpolated in
    /// double, with a formula that preserves infinities.
    template <typename T, typename Real = std::conditional_t<std::is_integral_v<T>, float, double>>
    Real Blend(const T* corner, unsigned axis = 0) const
    {
        if (axis == axes || axis == toHigh.size())
            return static_cast<Real>(*corner);
        const Real low = Blend(corner, axis + 1);
        if (weight[axis] == 0)
            return low;
        const Real high = Blend(corner + toHigh[axis], axis + 1);
        const Real share = weight[axis];
        return std::is_integral_v<T> ? low + share * (high - low) : (1 - share) * low + share * high;
    }

    unsigned axes;
    std::int64_t lowest = 0; ///< The offset of the pixel that is low along every axis.
    std::array<std::int64_t, 3> toHigh = {};
    std::array<float, 3> weight = {};
};

} // namespace

void Compute(const PoolingDescriptor& layer, Inputs inputs, Outputs outputs)
{
    VisitPixelType(inputs[0].GetDataType(), [&]<typename T>(T) { Pool<T>(layer, inputs[0], outputs[0]); });
}

void Compute(const ResizeDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const TensorShape& image = inputs[0].GetShape();
    const std::int64_t channels = image[image.GetNumDimensions() - 1];
    const std::int64_t size = GetDataTypeSize(inputs[0].GetDataType());
    std::int64_t written = 0;
    const auto writePixel = [&](const Index& at) {
        const Neighbours neighbours(layer, image, at);
        const auto blend = [&]<typename T>(T) {
            for (std::int64_t c = 0; c < channels; ++c)
            {
                const auto value = neighbours.Blend(Data<T>(inputs[0]) + neighbours.lowest + c);
                Data<T>(outputs[0])[written + c] = static_cast<T>(std::is_integral_v<T> ? std::rint(value) : value);
            }
        };
        if (layer.method == ResizeMethod::Nearest)
            std::copy_n(Data<std::byte>(inputs[0]) + neighbours.lowest * size, channels * size,
                        Data<std::byte>(outputs[0]) + written * size);
        else
            VisitPixelType(inputs[0].GetDataType(), blend);
        written += channels;
    };
    ForEachRow(outputs[0].GetShape(), writePixel);
}

} // namespace ulna::reference
