// The primitives that put elements in order. Each thread keeps its lists, so that a steady run allocates nothing.
#include "backends/reference/Elements.hpp"
#include "backends/reference/Kernels.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <memory>
#include <type_traits>

namespace ulna::reference
{
namespace
{

/// Maps an element of any type to an int64 key that sorts in the same order.
struct Keyed
{
    std::int64_t key;
    std::int32_t index;
};

/// Larger keys come first. Among equal keys, the lower index comes first.
bool Precedes(const Keyed& a, const Keyed& b) { return a.key != b.key ? a.key > b.key : a.index < b.index; }

/// The same order, for a sort that can be cancelled.
auto CancellableOrder(CancelCheck& cancel)
{
    return [&cancel](const Keyed& a, const Keyed& b) {
        cancel.Count();
        return Precedes(a, b);
    };
}

std::int64_t KeyOf(double value)
{
    if (std::isnan(value))
        return std::numeric_limits<std::int64_t>::max();
    const auto magnitude = std::bit_cast<std::int64_t>(std::abs(value));
    return value < 0 ? -magnitude : magnitude;
}

/// The list is good until the next call.
std::vector<Keyed>& LoadKeys(const ConstTensor& tensor, std::int64_t first, unsigned count)
{
    thread_local std::vector<Keyed> kept;
    std::vector<Keyed>& keys = kept;
    keys.resize(count);
    const auto fill = [&](const auto& keyAt) {
        for (unsigned k = 0; k < count; ++k)
            keys[k] = {keyAt(first + k), static_cast<std::int32_t>(k)};
    };
    if (IsFloatType(tensor.GetDataType()))
    {
        fill([&](std::int64_t at) { return KeyOf(LoadReal(tensor, at)); });
        return keys;
    }
    VisitStorage(tensor.GetDataType(), [&]<typename T>(T) {
        if constexpr (std::is_integral_v<T>)
        {
            constexpr std::int64_t flip = std::is_same_v<T, std::uint64_t> ? INT64_MIN : 0;
            fill([&](std::int64_t at) { return static_cast<std::int64_t>(Data<T>(tensor)[at]) ^ flip; });
        }
    });
    return keys;
}

void CopyElement(const ConstTensor& input, std::int64_t from, const Tensor& output, std::int64_t to)
{
    const std::int64_t size = GetDataTypeSize(input.GetDataType());
    std::copy_n(Data<std::byte>(input) + from * size, size, Data<std::byte>(output) + to * size);
}

/// A box with its corners in order. It is computed in float32, as every format does, so that an overlap near its
/// threshold falls on the same side of it.
struct Box
{
    explicit Box(const float* corners)
        : low{std::min(corners[0], corners[2]), std::min(corners[1], corners[3])},
          high{std::max(corners[2], corners[0]), std::max(corners[3], corners[1])},
          area((high[0] - low[0]) * (high[1] - low[1]))
    {}

    float IntersectionOverUnion(const Box& other) const
    {
        const auto shared = [&](int axis) {
            const float from = std::max(low[axis], other.low[axis]);
            return std::max(std::min(high[axis], other.high[axis]), from) - from;
        };
        const float intersection = shared(0) * shared(1);
        return intersection != 0 && area > 0 && other.area > 0 ? intersection / (area + other.area - intersection) : 0;
    }

    std::array<float, 2> low;
    std::array<float, 2> high;
    float area;
};

struct Candidate
{
    /// The score is not NaN.
    Candidate(float itsScore, std::int32_t index, unsigned boxesCompared) : score(itsScore), compared(boxesCompared)
    {
        const std::int64_t magnitude = std::bit_cast<std::int32_t>(std::abs(score));
        rank = (score < 0 ? -magnitude : magnitude) * 0x100000000 + (INT32_MAX - index);
    }

    std::int32_t Index() const { return INT32_MAX - static_cast<std::int32_t>(rank & INT32_MAX); }
    bool operator<(const Candidate& other) const { return rank < other.rank; }

    /// Orders by the score, and then by the lower index, in one comparison that needs no branch.
    std::int64_t rank;
    float score;
    unsigned compared; ///< How many of the taken boxes its score accounts for.
};

/// Takes the boxes of one class, and returns how many.
unsigned Suppress(const NonMaxSuppressionDescriptor& layer, Inputs inputs, const float* scores, std::int32_t* taken,
                  float* takenScores)
{
    const float mostOverlap = *Data<float>(inputs[2]);
    const float leastScore = *Data<float>(inputs[3]);
    const float sigma = *Data<float>(inputs[4]);
    const auto passes = [&](float score) { return layer.keepsEqualScore ? score >= leastScore : score > leastScore; };

    const unsigned boxes = inputs[0].GetShape()[0];
    // Behind a pointer, so that the loops do not look up the thread's storage each time.
    thread_local const auto kept = std::make_unique<std::pair<std::vector<Candidate>, std::vector<Box>>>();
    auto& [heap, takenBoxes] = *kept;
    heap.clear();
    heap.reserve(boxes);
    takenBoxes.clear();
    takenBoxes.reserve(std::min(boxes, layer.limit));
    for (unsigned k = 0; k < boxes; ++k)
    {
        if (passes(scores[k]))
            heap.emplace_back(scores[k], static_cast<std::int32_t>(k), 0);
    }
    std::make_heap(heap.begin(), heap.end());

    // Suppression is lazy: a candidate is compared with the taken boxes only when it reaches the top of the heap. If
    // that lowers its score, it goes back into the heap.
    unsigned count = 0;
    CancelCheck cancel;
    while (count < layer.limit && !heap.empty())
    {
        cancel.Count(1 + count);
        std::pop_heap(heap.begin(), heap.end());
        Candidate best = heap.back();
        heap.pop_back();
        const float before = best.score;
        const Box box(Data<float>(inputs[0]) + 4 * std::int64_t{best.Index()});
        bool stays = true;
        for (; stays && best.compared < count; ++best.compared)
        {
            const float overlap = box.IntersectionOverUnion(takenBoxes[best.compared]);
            if (sigma > 0)
                best.score *= std::exp(-0.5F / sigma * overlap * overlap);
            stays = passes(best.score) && !(layer.keepsEqualOverlap ? overlap > mostOverlap : overlap >= mostOverlap);
        }
        if (stays && best.score == before)
        {
            takenBoxes.push_back(box);
            taken[count] = best.Index();
            takenScores[count++] = best.score;
        }
        else if (stays)
        {
            heap.emplace_back(best.score, best.Index(), best.compared);
            std::push_heap(heap.begin(), heap.end());
        }
    }
    return count;
}

} // namespace

void Compute(const TopKDescriptor& layer, Inputs inputs, Outputs outputs)
{
    const unsigned length = inputs[0].GetShape()[inputs[0].GetNumDimensions() - 1];
    const auto rows = static_cast<std::int64_t>(inputs[0].GetNumElements() / length);
    CancelCheck cancel;
    for (std::int64_t row = 0; row < rows; ++row)
    {
        std::vector<Keyed>& keys = LoadKeys(inputs[0], row * length, length);
        std::partial_sort(keys.begin(), keys.begin() + layer.k, keys.end(), CancellableOrder(cancel));
        for (unsigned k = 0; k < layer.k; ++k)
        {
            CopyElement(inputs[0], row * length + keys[k].index, outputs[0], row * layer.k + k);
            Data<std::int32_t>(outputs[1])[row * layer.k + k] = keys[k].index;
        }
    }
}

void Compute(const UniqueDescriptor& /*layer*/, Inputs inputs, Outputs outputs)
{
    const unsigned length = inputs[0].GetShape()[0];
    std::vector<Keyed>& keys = LoadKeys(inputs[0], 0, length);
    CancelCheck cancel;
    std::sort(keys.begin(), keys.end(), CancellableOrder(cancel));

    // First give each element the index of its earliest equal, and then replace that with the position in the output.
    auto* places = Data<std::int32_t>(outputs[1]);
    for (unsigned k = 0; k < length; ++k)
        places[keys[k].index] = k > 0 && keys[k].key == keys[k - 1].key ? places[keys[k - 1].index] : keys[k].index;
    std::fill_n(Data<std::byte>(outputs[0]), outputs[0].GetNumBytes(), std::byte{0});
    std::int32_t count = 0;
    for (std::int64_t k = 0; k < length; ++k)
    {
        if (places[k] == k)
            CopyElement(inputs[0], k, outputs[0], count);
        places[k] = places[k] == k ? count++ : places[places[k]];
    }
    *Data<std::int64_t>(outputs[2]) = count;
}

void Compute(const NonMaxSuppressionDescriptor& layer, Inputs inputs, Outputs outputs)
{
    std::fill_n(Data<std::int32_t>(outputs[0]), outputs[0].GetNumElements(), -1);
    std::fill_n(Data<float>(outputs[1]), outputs[1].GetNumElements(), 0.0F);
    const TensorShape& shape = inputs[1].GetShape();
    for (std::int64_t k = 0; k < shape[0]; ++k)
    {
        CheckCancelled();
        const unsigned count =
            Suppress(layer, inputs, Data<float>(inputs[1]) + k * shape[1],
                     Data<std::int32_t>(outputs[0]) + k * layer.limit, Data<float>(outputs[1]) + k * layer.limit);
        Data<std::int32_t>(outputs[2])[k] = static_cast<std::int32_t>(count);
    }
}

} // namespace ulna::reference
