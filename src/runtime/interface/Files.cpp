// The part of the internal interface that tells about a model's file.
#include "internal/Interface.hpp"

#include "base/Format.hpp"
#include "readers/armnn/Reader.hpp"
#include "readers/onnx/Reader.hpp"
#include "readers/tflite/Reader.hpp"
#include "readers/tflite/file/ModelFile.hpp"
#include "runtime/ModelState.hpp"

namespace ulna::internal
{
namespace
{

std::vector<SubgraphPort> ListPorts(const Routine& routine, const std::vector<LocalId>& locals)
{
    std::vector<SubgraphPort> ports;
    for (const LocalId local : locals)
    {
        const auto tensor = static_cast<std::size_t>(local);
        ports.push_back({tensor, routine.locals[tensor].name, routine.locals[tensor].info});
    }
    return ports;
}

TfLiteFile::Tensor TakeTensor(tflite::FileTensor& tensor)
{
    return {.name = std::move(tensor.name),
            .info = std::move(tensor.info),
            .constant = std::move(tensor.constant),
            .isNumeric = !tensor.isResource && tensor.unsupportedReason.empty(),
            .isVariable = tensor.isVariable,
            .shapeSignature = std::move(tensor.shapeSignature),
            .scales = std::move(tensor.quantization.scales),
            .zeroPoints = std::move(tensor.quantization.zeroPoints),
            .quantizedAxis = tensor.quantization.axis};
}

} // namespace

FileInfo GetFileInfo(const Model& model)
{
    const ModelState& state = ModelState::Of(model);
    const FileFormat other = GetArmnnLayers(model) ? FileFormat::Armnn : FileFormat::Onnx;
    return {.format = tflite::Recognise(state.file) ? FileFormat::TfLite : other,
            .size = state.file.size,
            .externalDigest = onnx::GetExternalDigest(*state.frontEnd)[0]};
}

void CopyFile(const Model& model, void* to)
{
    const platform::Bytes& file = ModelState::Of(model).file;
    platform::CopyBytes(file, {0, file.size}, to);
}

const armnn::layers::LayerGraph* GetArmnnLayers(const Model& model)
{
    return armnn_file::GetLayers(*ModelState::Of(model).frontEnd);
}

std::vector<SubgraphPorts> ListSubgraphs(const Model& model)
{
    // The TFLite reader gives each routine the index of its subgraph, and each local the index of its tensor.
    std::vector<SubgraphPorts> subgraphs;
    for (const Routine& routine : ModelState::Of(model).frontEnd->GetProgram().routines)
        subgraphs.push_back({ListPorts(routine, routine.inputs), ListPorts(routine, routine.outputs)});
    return subgraphs;
}

TfLiteFile ReadTfLiteFile(const Model& model)
{
    tflite::ModelFile parsed = tflite::ParseFile(ModelState::Of(model).file);
    TfLiteFile file;
    for (tflite::FileSubgraph& subgraph : parsed.subgraphs)
    {
        file.subgraphs.push_back({{}, std::move(subgraph.inputs), std::move(subgraph.outputs)});
        for (tflite::FileTensor& tensor : subgraph.tensors)
            file.subgraphs.back().tensors.push_back(TakeTensor(tensor));
    }
    for (const tflite::FileSignature& signature : parsed.signatures)
        file.signatures.push_back({signature.key, signature.subgraph, signature.inputs, signature.outputs});
    return file;
}

OnnxInputs ListOnnxInputs(const Model& model)
{
    return WithContext([&] { return model.GetName(); },
                       [&] { return onnx::ListOnnxInputs(*ModelState::Of(model).frontEnd); });
}

Model OpenOnnxInputs(const Model& model, const std::vector<std::string>& names)
{
    const ModelState& state = ModelState::Of(model);
    const budget::Scope scope(&state.account);
    const auto open = [&] { return onnx::OpenOnnxInputs(*state.frontEnd, names); };
    return ModelState::Wrap({.name = state.name,
                             .frontEnd = WithContext([&] { return state.name; }, open),
                             .account = state.account,
                             .weights = state.weights,
                             .file = state.file,
                             .cache = state.cache});
}

} // namespace ulna::internal
