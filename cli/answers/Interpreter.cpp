#include "answers/Interpreter.hpp"

#include "answers/Readers.hpp"
#include "io/images/Image.hpp"
#include "report/Text.hpp"

#include <algorithm>
#include <utility>

namespace ulna::cli
{
namespace
{

std::vector<TensorInfo> ListInfos(const std::vector<OwnedTensor>& tensors)
{
    std::vector<TensorInfo> infos(tensors.size());
    std::ranges::transform(tensors, infos.begin(), [](const Tensor& tensor) { return tensor.GetInfo(); });
    return infos;
}

/// The labels of each output: the user's, or else the model's own.
std::vector<Labels> ChooseLabels(const Options& options, const Inputs& inputs)
{
    const std::vector<TensorMetadata>& outputs = inputs.GetMetadata().outputs;
    if (!options.labels.empty())
        return std::vector(outputs.size(), Labels::Read(options.labels));
    const std::string source = options.model + ": its metadata";
    if (const std::vector<std::string>& names = inputs.GetUltralyticsInfo().names; !names.empty())
        return std::vector(outputs.size(), Labels(source, names));
    std::vector<Labels> labels;
    for (const TensorMetadata& output : outputs)
        labels.emplace_back(source, output.labels);
    return labels;
}

/// From the first image or, failing that, from the first array that is shaped as one.
std::optional<Scene> FindScene(const Inputs& inputs)
{
    const auto describe = [](std::string_view layout, const TensorShape& shape) {
        const unsigned width = shape[static_cast<unsigned>(layout.find('W'))];
        const unsigned height = shape[static_cast<unsigned>(layout.find('H'))];
        return Scene{width, height, width, height, layout.ends_with("CHW")};
    };
    if (const Picture* picture = inputs.FindPicture())
    {
        Scene scene = describe(picture->layout, picture->shape);
        scene.width = picture->image->GetWidth();
        scene.height = picture->image->GetHeight();
        scene.mapping = picture->mapping;
        return scene;
    }
    for (const TensorInfo& info : inputs.GetInfos())
    {
        const std::string_view layout = FindImageLayout(info.GetShape());
        if (layout.find('C') != layout.npos && info.GetNumElements() > 0)
            return describe(layout, info.GetShape());
    }
    return std::nullopt;
}

/// Without labels, only an output of [batch,classes] can be a classifier's, and only on request.
std::size_t CountClasses(const Evidence& evidence, std::size_t output)
{
    const TensorInfo& info = evidence.outputs[output].GetInfo();
    if (evidence.labels[output].Fits(info))
        return evidence.labels[output].GetCount();
    const bool hasReals = IsFloatType(info.GetDataType()) || info.IsQuantized();
    const bool isUnnamed =
        evidence.isWanted && evidence.outputs.size() == 1 && hasReals && info.GetNumDimensions() == 2;
    return isUnnamed ? info.GetShape()[1] : 0;
}

/// Tries each reader, and ranks the classes if none of them succeeds.
Answer ReadAnswer(const Evidence& evidence)
{
    for (const auto read : {ReadTfLiteDetections, ReadYolo, ReadMask})
    {
        if (std::optional<Answer> answer = evidence.scene ? read(evidence, *evidence.scene) : std::nullopt)
        {
            answer->scene = evidence.scene;
            if (answer->detections)
                std::ranges::stable_sort(*answer->detections, std::greater(),
                                         [](const Detection& found) { return found.scored.score; });
            return std::move(*answer);
        }
    }
    Answer answer = {.scene = evidence.scene};
    for (std::size_t k = 0; k < evidence.outputs.size(); ++k)
    {
        const std::size_t classes = CountClasses(evidence, k);
        for (std::size_t item = 0; classes > 0 && item < evidence.outputs[k].GetNumElements() / classes; ++item)
            answer.rankings.push_back({k, item, evidence.labels[k].Rank(evidence.outputs[k], item, classes)});
    }
    return answer;
}

std::string ExplainFailure(const std::vector<OwnedTensor>& outputs)
{
    std::vector<std::string> found;
    for (const Tensor& output : outputs)
        found.push_back(ToString(output.GetInfo()));
    return Format("found no boxes and no mask in its outputs, which are {}. Ulna looked for:\n"
                  "  TFLite's detection outputs: boxes [1,N,4], classes [1,N], scores [1,N] and a count [1]\n"
                  "  YOLO v8 or 11: boxes and scores as [1,4+classes,N], or after its own NMS as [1,N,6], not rotated\n"
                  "  a segmentation mask in the input's proportions: classes as [1,H,W], or scores as [1,H,W,C] or "
                  "[1,C,H,W]; with 3 channels it needs --labels",
                  JoinFew(found, 8));
}

} // namespace

Interpreter::Interpreter(const Options& options, const Inputs& inputs)
    : m_Options(options), m_Inputs(inputs), m_Labels(ChooseLabels(options, inputs))
{}

void Interpreter::CheckEarly(const std::vector<TensorInfo>& outputs) const
{
    // An output that is too flat to hold boxes or a mask can use labels only for its scores.
    const auto isFlat = [](const TensorInfo& info) {
        return info.GetNumDimensions() < 2 || (info.GetNumDimensions() == 2 && info.GetShape()[0] == 1);
    };
    if (!FindScene(m_Inputs) || std::ranges::all_of(outputs, isFlat))
        RequireLabelsFit(outputs);
}

Answer Interpreter::Interpret(const std::vector<OwnedTensor>& outputs)
{
    const bool draws = !m_Options.drawing.empty();
    Answer answer =
        ReadAnswer({outputs, m_Inputs.GetMetadata().outputs, m_Labels, m_Inputs.GetUltralyticsInfo(),
                    FindScene(m_Inputs), m_Options.threshold, draws || m_Options.json || m_Options.threshold});
    if (!answer.CanBeDrawn())
    {
        if (draws)
            Fail("{}: --draw {}", m_Options.model, ExplainFailure(outputs));
        RequireLabelsFit(ListInfos(outputs));
    }
    if (std::exchange(m_HasExplained, true))
        return answer;
    if (answer.CanBeDrawn())
        Tell("note", "read " + answer.reading);
    else if (m_Options.threshold || (m_Options.json && answer.rankings.empty()))
        Tell("warning", Format("{}: {} {}", m_Options.model, m_Options.threshold ? "--threshold" : "--json",
                               ExplainFailure(outputs)));
    return answer;
}

/// Only the user's labels have to fit. A model's own may be for an output that Ulna cannot read.
void Interpreter::RequireLabelsFit(const std::vector<TensorInfo>& outputs) const
{
    if (!m_Options.labels.empty() && !m_Labels.empty())
        m_Labels.front().RequireFit(m_Options.model, outputs);
}

} // namespace ulna::cli
