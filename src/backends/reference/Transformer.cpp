// The primitives of transformers: normalization, attention and rotary embeddings.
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
float Score(const DecoderAttentionDescriptor& layer, Inputs inputs, Inputs masks, const Index& at, std::int64_t keyHead)
{
    const float* query = HeadOf(inputs[0], at[0], at[2], at[1]);
    const float* key = HeadOf(inputs[1], at[0], at[3], keyHead);
    double sum = 0;
    for (unsigned i = 0; i < inputs[0].GetShape()[3]; ++i)
        sum += double{query[i]} * key[i];
    sum *= layer.layer.scale;
    float score = static_cast<float>(layer.softcap > 0 ? layer.softcap * std::tanh(sum / layer.softcap) : sum);
    for (const ConstTensor& mask : masks)
    {
        const std::int64_t offset = OffsetOf(mask.GetShape(), at);
        if (mask.GetInfo().GetDataType() == DataType::Float32)
            score += Data<float>(mask)[offset];
        else if (Data<std::uint8_t>(mask)[offset] == 0)
            score = layer.layer.fill;
    }
    return score;
}

struct KeyRange
{
    std::int64_t begin;
    std::int64_t end;
};

/// Both kinds of attention. `rangeOf(sample, query)` gives the keys that a query sees.
template <typename RangeOf>
void Attend(const DecoderAttentionDescriptor& layer, Inputs inputs, unsigned firstMask, const Tensor& output,
            const RangeOf& rangeOf)
{
    const Inputs masks(inputs.begin() + firstMask, inputs.size() - firstMask);
    const TensorShape& shape = output.GetShape();
    const unsigned group = shape[2] / inputs[1].GetShape()[2];
    // The output is accumulated in blocks of a fixed size, so that a run allocates nothing.
    std::array<double, 128> sums = {};
    ForEachIndex({shape[0], shape[1], shape[2]}, [&](const Index& at) {
        CheckCancelled();
        const std::int64_t keyHead = at[2] / group;
        const auto score = [&](std::int64_t key) {
            return Score(layer, inputs, masks, {at[0], at[2], at[1], key}, keyHead);
        };
        const KeyRange keys = rangeOf(at[0], at[1]);
        const double sink = layer.hasSinks ? Data<float>(inputs[DecoderAttentionInputs::sinks])[at[2]]
                                           : -std::numeric_limits<double>::infinity();
        double largest = sink;
        for (std::int64_t key = keys.begin; key < keys.end; ++key)
            largest = Maximum<double>(largest, score(key));
        const bool zeroed = layer.layer.zeroesNaN && !std::isfinite(largest);

        for (std::size_t first = 0; first < shape[3]; first += sums.size())
        {
            const std::size_t count = std::min(sums.size(), shape[3] - first);
            sums.fill(0);
            double total = layer.hasSinks && !zeroed && keys.begin < keys.end ? std::exp(sink - largest) : 0;
            for (std::int64_t key = keys.begin; key < keys.end; ++key)
            {
                const double term = zeroed ? 0 : std::exp(score(key) - largest);
                const float* value = HeadOf(inputs[2], at[0], key, keyHead) + first;
                total += term;
                for (std::size_t i = 0; i < count; ++i)
                    sums[i] += term * value[i];
            }
            float* y = Data<float>(output) + OffsetOf(shape, at) + first;
            for (std::size_t i = 0; i < count; ++i)
                y[i] = static_cast<float>(total == 0 ? sums[i] : sums[i] / total);
        }
    });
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
    Attend({.layer = layer}, inputs, 3, outputs[0],
           [&](std::int64_t, std::int64_t) { return KeyRange{0, inputs[1].GetShape()[1]}; });
}

void Compute(const DecoderAttentionDescriptor& layer, Inputs inputs, Outputs outputs)
{
    using Slots = DecoderAttentionInputs;
    Attend(layer, inputs, Slots::FirstMask(layer), outputs[0], [&](std::int64_t sample, std::int64_t query) {
        const auto read = [&](unsigned slot) -> std::int64_t {
            return Data<std::int32_t>(inputs[slot])[OffsetOf(inputs[slot].GetShape(), {sample})];
        };
        const std::int64_t next = read(Slots::positions) + query + 1;
        const std::int64_t length = std::min<std::int64_t>(read(Slots::lengths), inputs[1].GetShape()[1]);
        return KeyRange{layer.window > 0 ? std::max<std::int64_t>(next - layer.window, 0) : 0,
                        layer.causal ? std::min(length, next) : length};
    });
}

void Compute(const RotaryDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const TensorShape& shape = inputs[0].GetShape();
    const unsigned last = shape.GetNumDimensions() - 1;
    const unsigned pairs = layer.size / 2;
    const bool sharesAngles = inputs[1].GetShape()[last] == pairs;
    ForEachIndex(TensorShape(last, shape.begin()), [&](const Index& row) {
        const float* x = Data<float>(inputs[0]) + OffsetOf(shape, row);
        const float* cos = Data<float>(inputs[1]) + OffsetOf(inputs[1].GetShape(), row);
        const float* sin = Data<float>(inputs[2]) + OffsetOf(inputs[1].GetShape(), row);
        float* y = Data<float>(outputs[0]) + OffsetOf(shape, row);
        for (unsigned k = 0; k < pairs; ++k)
        {
            const unsigned i = layer.interleaved ? 2 * k : k;
            const unsigned j = layer.interleaved ? i + 1 : i + pairs;
            // Each product is rounded, as in the layers that a model decomposes this one into.
            const float a = x[i];
            const float b = x[j];
            y[i] = a * cos[sharesAngles ? k : i] - b * sin[sharesAngles ? k : i];
            y[j] = b * cos[sharesAngles ? k : j] + a * sin[sharesAngles ? k : j];
        }
        std::copy(x + layer.size, x + shape[last], y + layer.size);
    });
}

} // namespace ulna::reference
