#include "compat/armnn/parsers/Parsing.hpp"

#include "base/Format.hpp"
#include "compat/armnn/Network.hpp"
#include "compat/armnn/parsers/Boundary.hpp"

namespace armnn::internal
{
namespace
{

using ulna::Throw;

ulna::Model RequireFormat(ulna::Model model, FileFormat format)
{
    if (const FileFormat found = ulna::internal::GetFileInfo(model).format; found != format)
        Throw<ParseException>("{}: this is {} model: read it with {}", model.GetName(),
                              detail::NameOf(found, {"a TFLite", "an ONNX", "an .armnn"}),
                              detail::NameOf(found, {"armnnTfLiteParser", "armnnOnnxParser", "armnnDeserializer"}));
    return model;
}

} // namespace

ulna::Model ReadModel(const char* path, FileFormat format)
{
    if (!path)
        throw InvalidArgumentException("the name of the model's file is null");
    return RequireFormat(ulna::Model::Load(path), format);
}

ulna::Model ReadModel(const std::vector<std::uint8_t>& bytes, FileFormat format)
{
    // Arm NN's parsers take this for the caller's fault, and its deserializer for the file's.
    if (bytes.empty() && format != FileFormat::Armnn)
        throw InvalidArgumentException("the model has no bytes");
    return RequireFormat(ulna::Model::FromBytes(bytes.data(), bytes.size()), format);
}

ulna::Model AdaptModel(const ulna::Model& model, FileFormat format,
                       const std::map<std::string, TensorShape>& inputShapes)
{
    try
    {
        return ConvertAtBoundary(ulna::internal::FixShapes(model, inputShapes), format);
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

INetworkPtr WrapModel(const ulna::Model& model, FileFormat format, const std::vector<LayerBindingId>& inputIds,
                      const std::vector<LayerBindingId>& outputIds)
{
    INetworkPtr network = INetwork::Create();
    NetworkImpl& impl = NetworkImpl::Of(*network);
    const PreCompiledDescriptor slots(static_cast<unsigned>(inputIds.size()), static_cast<unsigned>(outputIds.size()));
    NetworkLayer& body = impl.AddLayer({LayerType::PreCompiled, slots, model.GetName()});
    // AddInputOrOutput() would refuse a repeated id, but a model may list one tensor twice.
    const auto addInputOrOutput = [&](LayerType type, const ulna::TensorSpec& spec,
                                      LayerBindingId id) -> NetworkLayer& {
        NetworkLayer& layer = impl.AddLayer({type, NullDescriptor(), spec.name});
        layer.binding = id;
        return layer;
    };
    for (InputSlot& slot : body.inputs)
    {
        const ulna::TensorSpec& spec = model.GetInputs().at(slot.index);
        OutputSlot& source = addInputOrOutput(LayerType::Input, spec, inputIds[slot.index]).outputs[0];
        source.info = spec.info;
        source.Connect(slot);
    }
    for (OutputSlot& slot : body.outputs)
    {
        const ulna::TensorSpec& spec = model.GetOutputs().at(slot.index);
        slot.info = spec.info;
        slot.Connect(addInputOrOutput(LayerType::Output, spec, outputIds[slot.index]).inputs[0]);
    }
    impl.parsed = {model, format == FileFormat::Onnx};
    return network;
}

} // namespace armnn::internal
