#include "answers/Readers.hpp"

#include "io/Elements.hpp"
#include "report/Text.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::cli
{
namespace
{

/// The positions of the four outputs, which converters put in different orders.
struct DetectorOutputs
{
    std::size_t boxes;
    std::size_t classes;
    std::size_t scores;
    std::size_t count;
};

bool HasDetectorShapes(const std::vector<OwnedTensor>& outputs, const DetectorOutputs& at)
{
    const TensorShape& boxes = outputs[at.boxes].GetShape();
    if (boxes.GetNumDimensions() != 3 || boxes[0] == 0 || boxes[2] != 4)
        return false;
    const TensorShape each = {boxes[0], boxes[1]};
    return outputs[at.classes].GetShape() == each && outputs[at.scores].GetShape() == each &&
           outputs[at.count].GetNumDimensions() == 1 && outputs[at.count].GetNumElements() == boxes[0];
}

/// A quantized output only comes near to whole numbers.
double GetWhole(const Tensor& tensor, std::uint64_t index)
{
    return tensor.GetInfo().IsQuantized() ? std::nearbyint(GetReal(tensor, index)) : GetReal(tensor, index);
}

std::uint64_t CountValid(const std::vector<OwnedTensor>& outputs, const DetectorOutputs& at)
{
    const double count = GetWhole(outputs[at.count], 0);
    return IsClassNumber(count)
               ? std::min<std::uint64_t>(static_cast<std::uint64_t>(count), outputs[at.boxes].GetShape()[1])
               : 0;
}

/// By their roles or, for a model that states none, by their shapes and by which of them holds whole numbers.
std::optional<DetectorOutputs> FindDetectorOutputs(const Evidence& evidence)
{
    const std::vector<OwnedTensor>& outputs = evidence.outputs;
    const auto find = [&](TensorRole role) {
        return static_cast<std::size_t>(std::ranges::find(evidence.metadata, role, &TensorMetadata::role) -
                                        evidence.metadata.begin());
    };
    using enum TensorRole;
    const DetectorOutputs stated = {find(Boxes), find(Classes), find(Scores), find(Count)};
    if (std::max({stated.boxes, stated.classes, stated.scores, stated.count}) < outputs.size())
        return HasDetectorShapes(outputs, stated) ? std::optional(stated) : std::nullopt;

    std::array<std::size_t, 4> order = {0, 1, 2, 3};
    for (bool hasMore = outputs.size() == order.size(); hasMore; hasMore = std::ranges::next_permutation(order).found)
    {
        const DetectorOutputs guess = {order[0], order[1], order[2], order[3]};
        bool fits = HasDetectorShapes(outputs, guess);
        for (std::uint64_t k = 0; fits && k < CountValid(outputs, guess); ++k)
            fits = IsClassNumber(GetReal(outputs[guess.classes], k)) && GetReal(outputs[guess.scores], k) <= 1;
        if (fits)
            return guess;
    }
    return std::nullopt;
}

Box ReadBox(const Tensor& boxes, std::uint64_t index, const BoxFormat& format, const Scene& scene)
{
    Box box;
    for (std::size_t k = 0; k < box.size(); ++k)
    {
        const unsigned side = format.isInPixels ? 1 : k % 2 == 0 ? scene.inputWidth : scene.inputHeight;
        box[k] = static_cast<float>(GetReal(boxes, 4 * index + format.order[k]) * side);
    }
    if (format.kind == BoxFormat::Kind::Corners)
        return box;
    const float back = format.kind == BoxFormat::Kind::Center ? 0.5F : 0;
    const float left = box[0] - back * box[2];
    const float top = box[1] - back * box[3];
    return {left, top, left + box[2], top + box[3]};
}

} // namespace

std::optional<Answer> ReadTfLiteDetections(const Evidence& evidence, const Scene& scene)
{
    const std::optional<DetectorOutputs> at = FindDetectorOutputs(evidence);
    if (!at)
        return std::nullopt;
    const std::vector<OwnedTensor>& outputs = evidence.outputs;
    const float threshold = evidence.threshold.value_or(evidence.metadata[at->scores].scoreThreshold.value_or(0.5F));
    // Some files attach the labels to another of the outputs.
    const auto hasNames = [](const Labels& some) { return some.GetCount() > 0; };
    const auto other = std::ranges::find_if(evidence.labels, hasNames);
    const Labels& own = evidence.labels[at->classes];
    const Labels& labels = hasNames(own) || other == evidence.labels.end() ? own : *other;
    std::vector<Detection> detections;
    for (std::uint64_t k = 0; k < CountValid(outputs, *at); ++k)
    {
        const double index = GetWhole(outputs[at->classes], k);
        if (const double score = GetReal(outputs[at->scores], k); score >= threshold && IsClassNumber(index))
            AddDetection(detections, scene, labels.Name(static_cast<std::size_t>(index), score),
                         ReadBox(outputs[at->boxes], k, evidence.metadata[at->boxes].boxFormat, scene));
    }
    return Answer{.detections = std::move(detections),
                  .threshold = threshold,
                  .reading = Format("outputs {}, {}, {} and {} as boxes, classes, scores and their count", at->boxes,
                                    at->classes, at->scores, at->count)};
}

} // namespace ulna::cli
