// Ultralytics' YOLO v8 and 11 give a candidate for each cell of their feature maps. Its *fields* are:
//
//     as exported by default:  [1,fields,N]  centre x, centre y, width, height, a score for each class, extras
//     with the NMS built in:   [1,N,fields]  left, top, right, bottom, score, class, extras
//
// ONNX exports give pixels, and TFLite ones fractions of the input. The extras are a pose's keypoints, or the weights
// with which a segmenter's *prototypes*, its other output, add up to the candidate's mask.
#include "answers/Readers.hpp"

#include "io/Elements.hpp"
#include "report/Text.hpp"

#include <algorithm>
#include <cmath>

namespace ulna::cli
{
namespace
{

constexpr std::size_t BoxFields = 4;
constexpr std::size_t NmsFields = 6;
constexpr float MostOverlap = 0.45F;
constexpr std::size_t MostDetections = 300;

/// The first batch item of an output of rank 3.
struct CandidateTable
{
    const Tensor& tensor;
    bool isFieldsFirst;

    std::size_t CountFields() const { return tensor.GetShape()[isFieldsFirst ? 1 : 2]; }
    std::size_t CountCandidates() const { return tensor.GetShape()[isFieldsFirst ? 2 : 1]; }

    float Get(std::size_t candidate, std::size_t field) const
    {
        return static_cast<float>(
            GetReal(tensor, isFieldsFirst ? field * CountCandidates() + candidate : candidate * CountFields() + field));
    }

    /// Whether `holds` is true of the fields [first, last) of every candidate.
    template <typename Predicate>
    bool All(std::size_t first, std::size_t last, const Predicate& holds) const
    {
        for (std::size_t field = first; field < last; ++field)
        {
            for (std::size_t candidate = 0; candidate < CountCandidates(); ++candidate)
            {
                if (!holds(Get(candidate, field)))
                    return false;
            }
        }
        return true;
    }

    /// A box may reach a little past the input, so a fraction may exceed 1.
    bool HasFractions() const
    {
        return All(0, 2, [](float place) { return !(place > 2); });
    }
};

struct Candidate
{
    std::size_t row;
    std::size_t index;
    float score;
    Box box; ///< In the input's pixels.
};

/// Quantization may round a score to just outside its range.
bool IsScore(float value) { return value >= -0.05F && value <= 1.05F; }

/// Whether there is one candidate for each cell of maps at strides of 8, 16 and 32, and perhaps of 4 or 64.
bool HasOneForEachCell(std::size_t candidates, const Scene& scene)
{
    const auto count = [&](std::size_t stride) {
        return (scene.inputWidth + stride - 1) / stride * ((scene.inputHeight + stride - 1) / stride);
    };
    const std::size_t usual = count(8) + count(16) + count(32);
    return candidates == usual || candidates == usual + count(4) || candidates == usual + count(64);
}

float GetOverlap(const Box& a, const Box& b)
{
    const auto area = [](const Box& box) { return std::max(box[2] - box[0], 0.0F) * std::max(box[3] - box[1], 0.0F); };
    const float shared = area({std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
    return shared / (area(a) + area(b) - shared);
}

/// Non-maximum suppression: drops each candidate that overlaps a better one of its class. They come best first.
std::vector<Candidate> Suppress(const std::vector<Candidate>& candidates)
{
    std::vector<Candidate> kept;
    for (const Candidate& next : candidates)
    {
        const auto hides = [&](const Candidate& better) {
            return better.index == next.index && GetOverlap(better.box, next.box) > MostOverlap;
        };
        if (kept.size() < MostDetections && std::ranges::none_of(kept, hides))
            kept.push_back(next);
    }
    return kept;
}

/// `classes` is 0 if the NMS is built in. The result has the best first.
std::vector<Candidate> ListCandidates(const CandidateTable& table, std::size_t classes, float threshold,
                                      const Scene& scene)
{
    const bool hasFractions = table.HasFractions();
    const auto across = static_cast<float>(hasFractions ? scene.inputWidth : 1);
    const auto down = static_cast<float>(hasFractions ? scene.inputHeight : 1);
    std::vector<Candidate> candidates;
    for (std::size_t row = 0; row < table.CountCandidates(); ++row)
    {
        std::size_t best = 0;
        for (std::size_t k = 1; k < classes; ++k)
            best = table.Get(row, BoxFields + k) > table.Get(row, BoxFields + best) ? k : best;
        const float score = table.Get(row, BoxFields + best);
        if (score < threshold)
            continue;
        Box box = {table.Get(row, 0) * across, table.Get(row, 1) * down, table.Get(row, 2) * across,
                   table.Get(row, 3) * down};
        if (classes > 0)
            box = {box[0] - box[2] / 2, box[1] - box[3] / 2, box[0] + box[2] / 2, box[1] + box[3] / 2};
        else
            best = static_cast<std::size_t>(table.Get(row, NmsFields - 1));
        candidates.push_back({row, best, score, box});
    }
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);
    return classes > 0 ? Suppress(candidates) : candidates;
}

/// An output of [1,count,height,width] or [1,height,width,count], as the input's layout is.
struct Prototypes
{
    const Tensor* tensor = nullptr;
    bool isChannelsFirst = false;

    unsigned GetSize(unsigned first, unsigned last) const
    {
        return tensor ? tensor->GetShape()[isChannelsFirst ? first : last] : 0;
    }
    unsigned GetCount() const { return GetSize(1, 3); }
    unsigned GetHeight() const { return GetSize(2, 1); }
    unsigned GetWidth() const { return GetSize(3, 2); }
};

/// Each cell gets the class of the best candidate whose box holds it, and whose weighted prototypes are positive there.
Mask PaintInstances(const CandidateTable& table, const std::vector<Candidate>& candidates, const Prototypes& prototypes,
                    const Scene& scene)
{
    const std::size_t cells = std::size_t{prototypes.GetWidth()} * prototypes.GetHeight();
    const std::size_t count = prototypes.GetCount();
    Mask mask = {prototypes.GetWidth(), prototypes.GetHeight(), std::vector(cells, Mask::NoClass)};
    for (const Candidate& candidate : candidates)
    {
        for (std::size_t cell = 0; cell < cells; ++cell)
        {
            const auto [x, y] = mask.Locate(cell, scene);
            const Box& box = candidate.box;
            if (mask.classes[cell] != Mask::NoClass || !(x >= box[0] && y >= box[1] && x < box[2] && y < box[3]))
                continue;
            double sum = 0;
            for (std::size_t k = 0; k < count; ++k)
                sum += table.Get(candidate.row, table.CountFields() - count + k) *
                       GetReal(*prototypes.tensor, prototypes.isChannelsFirst ? k * cells + cell : cell * count + k);
            if (sum > 0)
                mask.classes[cell] = static_cast<std::int32_t>(candidate.index);
        }
    }
    return mask;
}

/// How many classes the table has scores for, or 0 if it is not in the default form.
std::size_t CountScoredClasses(const CandidateTable& table, std::size_t extras, const Evidence& evidence,
                               const Labels& labels, const Scene& scene)
{
    if (table.CountFields() <= BoxFields + extras)
        return 0;
    const std::size_t rest = table.CountFields() - BoxFields - extras;
    const std::size_t classes = evidence.yolo.task == "pose" ? std::min(evidence.yolo.names.size(), rest) : rest;
    const bool isNamed = labels.GetCount() == classes;
    // Other detectors have a table whose fields come last, and mean other things. A recognizer of text has a table too,
    // but all of it is scores.
    const bool isLikely = table.isFieldsFirst && (HasOneForEachCell(table.CountCandidates(), scene) ||
                                                  (evidence.isWanted && !table.HasFractions()));
    return (isNamed || isLikely) && table.All(BoxFields, BoxFields + classes, IsScore) ? classes : 0;
}

bool HasNmsForm(const CandidateTable& table, std::size_t extras, const Evidence& evidence)
{
    const std::size_t fields = table.CountFields();
    const bool hasKeypoints = evidence.yolo.task == "pose" && fields > NmsFields && fields < table.CountCandidates();
    const bool hasFields = hasKeypoints || fields == NmsFields + extras;
    return hasFields && (evidence.isWanted || !evidence.yolo.task.empty()) &&
           table.All(BoxFields, BoxFields + 1, IsScore) && table.All(BoxFields + 1, NmsFields, IsClassNumber);
}

struct Form
{
    CandidateTable table;
    std::size_t classes; ///< 0 if the NMS is built in.
};

std::optional<Form> FindForm(const Tensor& output, std::size_t extras, const Evidence& evidence, const Labels& labels,
                             const Scene& scene)
{
    const CandidateTable byField = {output, true};
    const CandidateTable byCandidate = {output, false};
    // A model of two classes has six fields without the NMS too, but its scores are not whole numbers.
    if (HasNmsForm(byCandidate, extras, evidence))
        return Form{byCandidate, 0};
    for (const CandidateTable& table : {byField, byCandidate})
    {
        if (const std::size_t classes = CountScoredClasses(table, extras, evidence, labels, scene); classes > 0)
            return Form{table, classes};
    }
    return std::nullopt;
}

} // namespace

std::optional<Answer> ReadYolo(const Evidence& evidence, const Scene& scene)
{
    const std::vector<OwnedTensor>& outputs = evidence.outputs;
    const auto hasRank = [&](std::size_t k, unsigned rank) {
        return outputs[k].GetNumDimensions() == rank && outputs[k].GetNumElements() > 0;
    };
    if (outputs.empty() || outputs.size() > 2 || evidence.yolo.task == "obb")
        return std::nullopt;
    const std::size_t main = hasRank(0, 3) ? 0 : outputs.size() - 1;
    if (!hasRank(main, 3) || (outputs.size() == 2 && !hasRank(1 - main, 4)))
        return std::nullopt;
    const Prototypes prototypes = {outputs.size() == 2 ? &outputs[1 - main] : nullptr, scene.isChannelsFirst};
    const Labels& labels = evidence.labels[main];

    const std::optional<Form> form = FindForm(outputs[main], prototypes.GetCount(), evidence, labels, scene);
    if (!form)
        return std::nullopt;
    const auto& [table, classes] = *form;
    if (classes > 0)
        labels.RequireCount(classes);

    Answer answer = {.threshold = evidence.threshold.value_or(0.25F),
                     .reading = Format("output {} as YOLO's boxes and scores", main)};
    const std::vector<Candidate> candidates = ListCandidates(table, classes, answer.threshold, scene);
    std::vector<Detection>& detections = answer.detections.emplace();
    for (const Candidate& candidate : candidates)
        AddDetection(detections, scene, labels.Name(candidate.index, candidate.score), candidate.box);
    if (prototypes.tensor && evidence.isWanted)
        answer.mask = PaintInstances(table, candidates, prototypes, scene);
    return answer;
}

} // namespace ulna::cli
