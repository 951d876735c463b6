#include "compat/armnn/parsers/Parsing.hpp"

#include "backends/reference/RefBackend.hpp"
#include "base/Format.hpp"
#include "compat/armnn/parsers/Boundary.hpp"
#include "graph/program/Stage.hpp"
#include "readers/tflite/Reader.hpp"
#include "runtime/ModelState.hpp"
#include "runtime/State.hpp"

#include <algorithm>

namespace armnn
{
namespace
{

using ulna::Throw;

ulna::Model RequireFormat(ulna::Model model, FileFormat format)
{
    const bool isTfLite = ulna::tflite::Recognise(model.GetState().file);
    if (isTfLite != (format == FileFormat::TfLite))
        Throw<ParseException>("{}: this is {} model: read it with {}", model.GetName(),
                              isTfLite ? "a TFLite" : "an ONNX", isTfLite ? "armnnTfLiteParser" : "armnnOnnxParser");
    return model;
}

void Declare(ulna::TensorSpec& spec, const TensorInfo& info)
{
    // The file's own info has the scale of an int32 tensor, which lowering does not follow.
    if (spec.info.IsTypeSpaceMatch(info))
        spec.info.SetShape(info.GetShape());
    else
        spec.info = info;
    spec.dimensionNames.clear();
    spec.hasRank = true;
}

/// Another model's program, with other declarations for its main graph.
class StaticFrontEnd final : public ulna::FrontEnd
{
public:
    StaticFrontEnd(const ulna::Model& model, FileFormat format, const std::map<std::string, TensorShape>& inputShapes)
        : m_Original(model)
    {
        m_Program = model.GetState().frontEnd->GetProgram();
        for (const auto& [name, shape] : inputShapes)
            SetInputShape(name, shape);
        if (const std::string advice = AdviseOnOpenSizes(); advice.empty())
            InferOutputs();
        else
            ulna::WithContext([&] { return advice; }, [&] { InferOutputs(); });
        ConvertAtBoundary(m_Program, format);
    }

private:
    std::string AdviseOnOpenSizes() const
    {
        std::vector<std::string> open;
        for (const ulna::TensorSpec& input : m_Program.entries.front().inputs)
        {
            if (!input.hasRank || !input.dimensionNames.empty())
                open.push_back(ulna::Format("'{}' as {}", input.name, input.info.GetShape()));
        }
        return open.empty() ? "" : ulna::Format("taking {}, since no input shapes say otherwise", ulna::Join(open));
    }

    void SetInputShape(const std::string& name, const TensorShape& shape)
    {
        std::vector<ulna::TensorSpec>& inputs = m_Program.entries.front().inputs;
        const auto input = std::ranges::find(inputs, name, &ulna::TensorSpec::name);
        if (input == inputs.end())
            Throw<ParseException>("a shape is given for '{}', which is not one of its inputs", name);
        if (input->hasRank && shape.GetNumDimensions() != input->info.GetNumDimensions())
            Throw<ParseException>("input '{}' is {}, and cannot have the shape {}", name, input->info, shape);
        TensorInfo info = input->info;
        info.SetShape(shape);
        Declare(*input, info);
    }

    /// What a file declares of its outputs is often stale or missing.
    void InferOutputs()
    {
        ulna::Entry& entry = m_Program.entries.front();
        std::vector<TensorShape> shapes;
        for (const ulna::TensorSpec& input : entry.inputs)
            shapes.push_back(input.info.GetShape());
        const ulna::State state(m_Program.variables);
        const ulna::Stage stage =
            LowerStage(m_Program, ulna::Cursor::AtStart(m_Program, entry, shapes, state.GetInfos()), nullptr,
                       ulna::reference::Evaluate);
        for (std::size_t k = 0; !stage.handover.graphBreak && k < entry.outputs.size(); ++k)
            Declare(entry.outputs[k], stage.graph.values[stage.graph.outputs[k]].info);
    }

    ulna::Model m_Original; ///< The instructions refer to its file.
};

} // namespace

ulna::Model ReadModel(const char* path, FileFormat format)
{
    if (!path)
        throw InvalidArgumentException("the name of the model's file is null");
    return RequireFormat(ulna::Model::Load(path), format);
}

ulna::Model ReadModel(const std::vector<std::uint8_t>& bytes, FileFormat format)
{
    if (bytes.empty())
        throw InvalidArgumentException("the model has no bytes");
    return RequireFormat(ulna::Model::FromBytes(bytes.data(), bytes.size()), format);
}

ulna::Model FixShapes(const ulna::Model& model, FileFormat format,
                      const std::map<std::string, TensorShape>& inputShapes)
{
    try
    {
        RequireSupported(model);
        auto frontEnd = ulna::WithContext([&] { return model.GetName(); },
                                          [&] { return std::make_unique<StaticFrontEnd>(model, format, inputShapes); });
        return ulna::Model(std::make_shared<ulna::ModelState>(ulna::ModelState{model.GetName(), std::move(frontEnd)}));
    }
    catch (const Exception& error)
    {
        throw ParseException(error.what());
    }
}

BindingPointInfo MakeBinding(LayerBindingId id, TensorInfo info, bool isInput)
{
    info.SetConstant(isInput);
    if (info.GetNumDimensions() == 0)
        info.SetShape({1});
    return {id, std::move(info)};
}

} // namespace armnn
