// The Normalization and Attention primitives.
#include "backends/reference/Kernels.hpp"

#include <algorithm>

namespace ulna::reference
{
namespace
{

/// The innermost vector of a tensor [batch, length, heads, depth].
const float* HeadOf(const ConstTensor& tensor, std::int64_t batch, std::int64_t position, std::int64_t head)
{
    return Data<float>(tensor) + OffsetOf(tensor.GetShape(), {batch, position, head});
}

/// `at` is [batch, head, query, key].
float Score(const AttentionDescriptor& layer, Inputs inputs, const Index& at, std::int64_t keyHead)
{
    const float* query = HeadOf(inputs[0], at[0], at[2], at[1]);
    const float* key = HeadOf(inputs[1], at[0], at[3], keyHead);
    double sum = 0;
    for (unsigned i = 0; i < inputs[0].GetShape()[3]; ++i)
        sum += double{query[i]} * key[i];
    float score = static_cast<float>(sum * layer.scale);
    for (std::size_t k = 3; k < inputs.size(); ++k)
    {
        const std::int64_t offset = OffsetOf(inputs[k].GetShape(), at);
        if (inputs[k].GetInfo().GetDataType() == DataType::Float32)
            score += Data<float>(inputs[k])[offset];
        else if (Data<std::uint8_t>(inputs[k])[offset] == 0)
            score = layer.fill;
    }
    return score;
}

} // namespace

void Compute(const NormalizationDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const unsigned length = inputs[0].GetShape()[inputs[0].GetNumDimensions() - 1];
    CancelCheck cancel;
    for (std::uint64_t row = 0; row < inputs[0].GetNumElements(); row += length)
    {
        cancel.Count(length);
        const float* x = Data<float>(inputs[0]) + row;
        double sum = 0;
        for (unsigned i = 0; i < length; ++i)
            sum += x[i];
        const double mean = layer.centred ? sum / length : 0;
        double squares = 0;
        for (unsigned i = 0; i < length; ++i)
            squares += (x[i] - mean) * (x[i] - mean);
        const double deviation = std::sqrt(squares / length + layer.epsilon);
        for (unsigned i = 0; i < length; ++i)
        {
            const double gain = inputs.size() > 1 ? Data<float>(inputs[1])[i] : 1;
            const double bias = inputs.size() > 2 ? Data<float>(inputs[2])[i] : 0;
            Data<float>(outputs[0])[row + i] = static_cast<float>((x[i] - mean) / deviation * gain + bias);
        }
    }
}

void Compute(const AttentionDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const TensorShape& shape = outputs[0].GetShape();
    const unsigned keys = inputs[1].GetShape()[1];
    const unsigned group = shape[2] / inputs[1].GetShape()[2];
    // The output is accumulated in blocks of a fixed size, so that a run allocates nothing.
    std::array<double, 128> sums = {};
    ForEachIndex({shape[0], shape[1], shape[2]}, [&](const Index& at) {
        CheckCancelled();
        const std::int64_t keyHead = at[2] / group;
        const auto score = [&](unsigned key) { return Score(layer, inputs, {at[0], at[2], at[1], key}, keyHead); };
        double largest = -std::numeric_limits<double>::infinity();
        for (unsigned key = 0; key < keys; ++key)
            largest = Maximum<double>(largest, score(key));
        const bool zeroed = layer.zeroesNaN && !std::isfinite(largest);

        for (std::size_t first = 0; first < shape[3]; first += sums.size())
        {
            const std::size_t count = std::min(sums.size(), shape[3] - first);
            sums.fill(0);
            double total = 0;
            for (unsigned key = 0; key < keys; ++key)
            {
                const double term = zeroed ? 0 : std::exp(score(key) - largest);
                const float* value = HeadOf(inputs[2], at[0], key, keyHead) + first;
                total += term;
                for (std::size_t i = 0; i < count; ++i)
                    sums[i] += term * value[i];
            }
            float* y = Data<float>(outputs[0]) + OffsetOf(shape, at) + first;
            for (std::size_t i = 0; i < count; ++i)
                y[i] = static_cast<float>(total == 0 ? sums[i] : sums[i] / total);
        }
    });
}

} // namespace ulna::reference
