#include <armnnOnnxParser/IOnnxParser.hpp>

#include "base/Format.hpp"
#include "compat/armnn/parsers/Parsing.hpp"

#include <armnnOnnxParser/Version.hpp>

#include <numeric>

namespace armnnOnnxParser
{
namespace
{

using namespace armnn::internal;
using Specs = std::vector<ulna::TensorSpec>;

std::vector<armnn::LayerBindingId> Enumerate(const Specs& specs)
{
    std::vector<armnn::LayerBindingId> ids(specs.size());
    std::iota(ids.begin(), ids.end(), 0);
    return ids;
}

BindingPointInfo FindBinding(const Specs& specs, const std::string& name, bool isInput)
{
    std::vector<std::string> others;
    for (const ulna::TensorSpec& spec : specs)
    {
        if (spec.name == name)
            return MakeBinding(static_cast<armnn::LayerBindingId>(others.size()), spec.info, isInput);
        others.push_back(spec.name);
    }
    ulna::Throw<armnn::InvalidArgumentException>("the model has no {} '{}'; it has '{}'", isInput ? "input" : "output",
                                                 name, ulna::Join(others, "', '"));
}

[[noreturn]] void RefuseText()
{
    throw armnn::ParseException("Ulna does not read protobuf's text format: convert the model to a binary .onnx file");
}

class OnnxParser final : public IOnnxParser
{
public:
    armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* graphFile, const InputShapes& inputShapes) override
    {
        return Wrap(ReadModel(graphFile, FileFormat::Onnx), inputShapes);
    }
    armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<std::uint8_t>& binaryContent,
                                               const InputShapes& inputShapes) override
    {
        return Wrap(ReadModel(binaryContent, FileFormat::Onnx), inputShapes);
    }

    BindingPointInfo GetNetworkInputBindingInfo(const std::string& name) const override
    {
        return FindBinding(m_Inputs, name, true);
    }
    BindingPointInfo GetNetworkOutputBindingInfo(const std::string& name) const override
    {
        return FindBinding(m_Outputs, name, false);
    }

private:
    armnn::INetworkPtr Wrap(const ulna::Model& parsed, const InputShapes& inputShapes)
    {
        const ulna::Model model = AdaptModel(parsed, FileFormat::Onnx, inputShapes);
        m_Inputs = model.GetInputs();
        m_Outputs = model.GetOutputs();
        m_Outputs.resize(parsed.GetOutputs().size()); // The range checks are not the program's to bind.
        return WrapModel(model, FileFormat::Onnx, Enumerate(m_Inputs), Enumerate(m_Outputs));
    }

    Specs m_Inputs;
    Specs m_Outputs;
};

} // namespace

IOnnxParser* IOnnxParser::CreateRaw() { return new OnnxParser; }
void IOnnxParser::Destroy(IOnnxParser* parser) { delete parser; }
std::string IOnnxParser::GetVersion() { return ONNX_PARSER_VERSION; }

armnn::INetworkPtr IOnnxParser::CreateNetworkFromTextFile(const char* /*graphFile*/, const InputShapes& /*inputShapes*/)
{
    RefuseText();
}

armnn::INetworkPtr IOnnxParser::CreateNetworkFromString(const std::string& /*protoText*/,
                                                        const InputShapes& /*inputShapes*/)
{
    RefuseText();
}

} // namespace armnnOnnxParser
